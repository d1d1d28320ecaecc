package idmint

import (
	"math"
	"sync/atomic"
	"time"
)

const mostInRun = 1 << 20

// A run is the numbers first + i*stride, for i < count.
type run struct {
	first, stride, count uint64
}

func (r run) at(index uint64) uint64 { return r.first + index*r.stride }
func (r run) last() uint64           { return r.at(r.count - 1) }
func (r run) after(n uint64) run     { return run{r.at(n), r.stride, r.count - n} }

// A batch is a run that any goroutine may take from until it expires. It is never refilled, so a goroutine
// that was paused while it held an old one finds that one empty.
type batch struct {
	taken   atomic.Uint64 // It goes past the count when callers find it empty.
	numbers run
	style   *style // what they came with
	expiry  expiry
}

// suits tells whether the numbers of the handle's own batch serve that call as they are.
func (b *batch) suits(c *call) bool {
	return !c.namesKey && b.style.gives(c.kind) && b.style.fieldMask == 0
}

// take gives from 1 to wanted numbers, or none.
func (b *batch) take(wanted uint64) run {
	if b.expiry.hasPassed() {
		return run{}
	}
	index := b.taken.Add(wanted) - wanted
	if index >= b.numbers.count {
		return run{}
	}
	return run{b.numbers.at(index), b.numbers.stride, lesser(wanted, b.numbers.count-index)}
}

// close empties the batch, and gives how many numbers were left.
func (b *batch) close() uint64 {
	return b.numbers.count - lesser(b.taken.Swap(b.numbers.count), b.numbers.count)
}

// A pace is how many numbers have been used since the last batch was asked for, and how long that one could be
// kept.
type pace struct {
	used   uint64
	since  time.Duration
	window time.Duration
}

// batchSize gives as many as would last four fifths of a window at this pace, since what is left at its end is
// wasted, and at most twice as many as were used.
func (p pace) batchSize(now time.Duration) uint64 {
	used, elapsed := float64(p.used), math.Max(float64(now-p.since), 1)
	enough := used * 0.8 * (float64(p.window) / elapsed)
	return uint64(math.Max(math.Min(math.Min(enough, 2*used), mostInRun), 1))
}

// Go 1.19 has no min and max.

func lesser(a, b uint64) uint64 {
	if a < b {
		return a
	}
	return b
}

func greater(a, b uint64) uint64 {
	if a > b {
		return a
	}
	return b
}
