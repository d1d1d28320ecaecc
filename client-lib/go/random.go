package idmint

import (
	"crypto/rand"
	"sync"
)

// Every restore of a checkpoint starts with the same pool, and only the wall clock shows that time has passed.
const poolLifetimeMillis = 10

// A randomPool lets one read of the system's random source serve many UUIDs.
type randomPool struct {
	mu             sync.Mutex
	clock          wallClock
	left           []byte
	filledAtMillis int64
	bytes          [4096]byte
}

var randomBits randomPool

func (p *randomPool) draw(words []uint64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	nowMillis, needed := p.clock.millis(), 8*len(words)
	age := nowMillis - p.filledAtMillis
	isFresh := -poolLifetimeMillis < age && age < poolLifetimeMillis
	if !isFresh || len(p.left) < needed {
		p.left = nil
		fill := p.bytes[:]
		if !isFresh {
			fill = fill[:needed] // A slow caller would pay for the rest, and never use it.
		}
		if _, err := rand.Read(fill); err != nil {
			return newError(ErrSystem, "the system gives no random bits: %s; check the sandbox", causeOf(err))
		}
		p.left, p.filledAtMillis = fill, nowMillis
	}
	for i := range words {
		words[i], p.left = littleEndian.Uint64(p.left), p.left[8:]
	}
	return nil
}
