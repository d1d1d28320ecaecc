package idmint

import (
	"sync/atomic"
	"syscall"
	"time"
)

// So many cycles take under 0.2 ms on any processor, which is less than the lag of the kernel's coarse clock.
const cyclesBetweenClockReads = 1 << 16

// An expiry is a time by monotonicNow.
//
// Reading the clock would be most of a busy caller's cost, and Go can't reach the kernel's coarse one. So the
// clock is read only if the processor's cycle counter has moved some way since the last time. A timer would be
// cheaper still, but fires late in a process that is starved or has been stopped.
type expiry struct {
	at             time.Duration
	cyclesWhenGood atomic.Uint64
}

func (e *expiry) hasPassed() bool {
	// A counter that has gone back, as another core's may have, makes the difference huge.
	now := cycles()
	if now-e.cyclesWhenGood.Load() < cyclesBetweenClockReads {
		return false
	}
	if monotonicNow() >= e.at {
		return true
	}
	e.cyclesWhenGood.Store(now)
	return false
}

func cycles() uint64

// wallMillis gives the Unix time. On this platform Gettimeofday is no system call, and reads one clock where
// time.Now reads two.
func wallMillis() int64 {
	var now syscall.Timeval
	_ = syscall.Gettimeofday(&now) // Only a bad pointer fails.
	return now.Sec*1000 + now.Usec/1000
}
