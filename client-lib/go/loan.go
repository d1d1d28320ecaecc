package idmint

import (
	"math"
	"sync/atomic"
	"time"
)

// This is a port of protocol/wire/loan.hpp, which defines the pages and says why each step is safe.

const (
	mostPlaces    = 16384
	mostBorrowers = 2047

	wordClosed = 0
	wordBusy   = math.MaxUint64 // The daemon is taking from it, for a moment.

	lenderThreadMask = 0x3FFF_FFFF
	termMillis       = 3000 // Terms hold for this long either side of the time at which they were written.
	mostTries        = 1000
)

// A shape says how a word becomes a number. It is fixed for the life of a loan. Its shifts are below 64, and
// saying so with &63 saves a check at each use.
type shape struct {
	increment      uint64
	epochMillis    int64
	tickMillis     uint64 // 0 for a sequence or a serial, which don't follow the clock
	maxLeadMillis  uint64
	seed           uint64
	countBits      uint8
	tickShift      uint8
	countShift     uint8
	countsEachTick bool
	_              [4]byte
}

// limits say how far one word may go.
type limits struct {
	floor, tickLimit, countLimit, nodeBits atomic.Uint64
}

type place struct {
	limits        limits
	bias, tenancy atomic.Uint64
}

// Only the daemon can write a termsFile.
type termsFile struct {
	lender          atomic.Uint32
	writtenAtMillis atomic.Int64
	limits          limits // of the loan's own word
	shape           shape
	_               [32]byte
	places          [mostPlaces]place
}

type cursorFile struct {
	word    atomic.Uint64
	takenBy [2*mostBorrowers + 1]atomic.Uint64
	words   [mostPlaces]atomic.Uint64
}

// A placeNote says where a name is in a loan's table. Its tenancy is 0 if the name has no place.
type placeNote struct {
	index   uint16
	tenancy uint64
}

// A loan is shared memory from which a handle takes numbers without a round trip. The zero value is none.
type loan struct {
	terms    *termsFile
	cursors  *cursorFile
	borrower uint16        // its index in takenBy
	window   time.Duration // how long a batch from it may be kept
	mappings *mappings     // It owns the pages.
	clock    wallClock
}

func (l *loan) isMapped() bool { return l.terms != nil }

func (l *loan) hasPlace(note placeNote) bool {
	return l.isMapped() && note.tenancy != 0 && note.index < mostPlaces && l.terms.hasLender() &&
		l.terms.places[note.index].tenancy.Load() == note.tenancy
}

// take gives from 1 to wanted numbers from that place, or with no place from the loan's own word. It gives none
// if anything is unusual, and then the daemon must be asked. highest is the highest number that the handle has
// had of that word, and nowMillis the Unix time.
func (l *loan) take(note placeNote, highest, wanted uint64, nowMillis int64) run {
	terms, shape := l.terms, &l.terms.shape
	word, limits, place := &l.cursors.word, &terms.limits, (*place)(nil)
	if note.tenancy != 0 {
		place = &terms.places[note.index]
		word, limits = &l.cursors.words[note.index], &place.limits
	}

	for tries := 0; tries < mostTries; tries++ {
		seen := word.Load()
		if seen == wordBusy {
			continue
		}
		if seen == wordClosed || !terms.holdAt(nowMillis) {
			return run{}
		}
		var bias uint64
		if place != nil {
			if place.tenancy.Load() != note.tenancy {
				return run{}
			}
			bias = place.bias.Load()
		}

		cursor, floor := seen-bias, limits.floor.Load()
		start := cursor
		if shape.tickMillis != 0 {
			start = shape.followClock(cursor, nowMillis)
		}
		tick, count, countLimit := shape.tickOf(start), shape.countOf(start), limits.countLimit.Load()
		if cursor < floor || start < cursor || tick >= limits.tickLimit.Load() || count >= countLimit ||
			!shape.isInStep(floor, count) {
			return run{}
		}

		numbers := run{
			first:  tick<<(shape.tickShift&63) | limits.nodeBits.Load() | count<<(shape.countShift&63),
			stride: shape.increment << (shape.countShift & 63),
			count:  1,
		}
		if wanted > 1 {
			numbers.count = lesser(wanted, (countLimit-1-count)/shape.increment+1)
		}
		if numbers.first <= highest {
			// The word has gone back. Closing it makes the daemon skip all that it lent.
			if word.CompareAndSwap(seen, wordClosed) {
				return run{}
			}
		} else if word.CompareAndSwap(seen, start+numbers.count*shape.increment+bias) {
			l.cursors.takenBy[l.borrower].Add(numbers.count)
			return numbers
		}
	}
	return run{}
}

// The kernel clears the lender's number when the daemon dies.
func (t *termsFile) hasLender() bool { return t.lender.Load()&lenderThreadMask != 0 }

func (t *termsFile) holdAt(nowMillis int64) bool {
	age := nowMillis - t.writtenAtMillis.Load()
	return t.hasLender() && -termMillis < age && age < termMillis
}

func (s *shape) countMask() uint64          { return 1<<(s.countBits&63) - 1 }
func (s *shape) tickOf(word uint64) uint64  { return word >> (s.countBits & 63) }
func (s *shape) countOf(word uint64) uint64 { return word & s.countMask() }

// followClock gives where the next number is at that time: at the cursor, unless the clock has passed it. It
// gives 0 if the cursor is too far ahead of the clock.
func (s *shape) followClock(cursor uint64, nowMillis int64) uint64 {
	var elapsed uint64
	if nowMillis > s.epochMillis {
		elapsed = uint64(nowMillis - s.epochMillis)
	}
	if elapsed >= (s.tickOf(cursor-1)+1)*s.tickMillis {
		tick, count := elapsed/s.tickMillis, s.countOf(cursor)
		if s.countsEachTick {
			count = s.firstCount(tick)
		}
		return tick<<(s.countBits&63) + count
	}
	if s.tickOf(cursor)*s.tickMillis > elapsed+s.maxLeadMillis {
		return 0
	}
	return cursor
}

// firstCount is a random start in the tick's lower half, which spreads id % shards.
func (s *shape) firstCount(tick uint64) uint64 {
	bits := (s.seed + tick) * 0x9E37_79B9_7F4A_7C15
	bits = (bits ^ bits>>32) * 0xD6E8_FEB8_6659_FD93
	return (bits ^ bits>>32) & (s.countMask() >> 1)
}

// isInStep keeps a stray write from leading a borrower into the values of a host with another offset.
func (s *shape) isInStep(floor, count uint64) bool {
	first := s.countOf(floor)
	return s.increment <= 1 || count >= first && (count-first)%s.increment == 0
}
