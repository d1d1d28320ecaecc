package idmint

import (
	"sync/atomic"
	"time"
)

// Reading a clock would be most of a busy caller's cost, and Go can't reach the kernel's coarse one. So a clock
// is read only if the processor's cycle counter has moved some way since the last time. A timer would be cheaper
// still, but fires late in a process that is starved or has been stopped.

func cycles() uint64

// areClose allows under 0.2 ms on any processor, which is less than the lag of the kernel's coarse clock. A
// counter that has gone back, as another core's may have, makes the difference huge.
func areClose(cyclesBefore, cyclesNow uint64) bool { return cyclesNow-cyclesBefore < 1<<16 }

// An expiry is a time by monotonicNow.
type expiry struct {
	at             time.Duration
	cyclesWhenGood atomic.Uint64
}

func (e *expiry) hasPassed() bool {
	now := cycles()
	if areClose(e.cyclesWhenGood.Load(), now) {
		return false
	}
	if monotonicNow() >= e.at {
		return true
	}
	e.cyclesWhenGood.Store(now)
	return false
}

// A wallClock gives the Unix time to one goroutine at a time.
type wallClock struct {
	cyclesWhenRead uint64
	lastMillis     int64
}

func (c *wallClock) millis() int64 {
	if now := cycles(); !areClose(c.cyclesWhenRead, now) {
		c.cyclesWhenRead, c.lastMillis = now, time.Now().UnixMilli()
	}
	return c.lastMillis
}
