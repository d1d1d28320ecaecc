package idmint

import (
	"sync/atomic"
	"time"
)

// InMemory makes a fake for unit tests, which needs no daemon and knows no config. Under any name but "uuid4",
// it gives rising snowflakes and version 7 UUIDs that are unique within one process only. They are as large as
// real ones, so tests meet the same pitfalls. It panics on a name that [Open] would refuse.
func InMemory(name string) *Generator {
	if err := checkName(name); err != nil {
		panic(err)
	}
	g := newGenerator(name)
	g.isFake = true
	return g
}

const (
	twitterEpochMillis = 1288834974657
	twitterTimeShift   = 22
)

// All fakes count together, since tests that each make their own often share one database.
var lastFakeID, lastFakeUUIDNumber atomic.Uint64

var fakeIntegerStyle, fakeUUIDStyle = &style{form: formInteger}, &style{form: formUUID7}

func fakeStyle(kind kind) *style {
	if kind == uuids {
		return fakeUUIDStyle
	}
	return fakeIntegerStyle
}

func takeFake(c *call) run {
	nowMillis := uint64(time.Now().UnixMilli())
	last, floor := &lastFakeID, (nowMillis-lesser(twitterEpochMillis, nowMillis))<<twitterTimeShift
	if c.kind == uuids {
		last, floor = &lastFakeUUIDNumber, nowMillis<<uuid7CounterBits
	}
	for {
		before := last.Load()
		numbers := run{greater(before+1, floor), 1, c.count}
		if last.CompareAndSwap(before, numbers.last()) {
			return numbers
		}
	}
}
