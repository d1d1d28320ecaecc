package idmint

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A ledger checks the numbers that goroutines take of one name, through any number of handles.
type ledger struct {
	mu      sync.Mutex
	seen    map[int64]bool
	highest map[*Generator]int64
}

// check fails unless take gives new numbers, above all that its handle had given when it was called.
func (l *ledger) check(g *Generator, take func() ([]int64, error)) error {
	l.mu.Lock()
	floor := l.highest[g]
	l.mu.Unlock()
	ids, err := take()

	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		if l.seen[id] || id <= floor {
			return fmt.Errorf("%s gave %d after %d; a duplicate: %v", g.name, id, floor, l.seen[id])
		}
		l.seen[id], floor = true, id
	}
	if floor > l.highest[g] {
		l.highest[g] = floor
	}
	return err
}

func one(id int64, err error) ([]int64, error) {
	if err != nil {
		return nil, err
	}
	return []int64{id}, nil
}

type way func(context.Context, *Generator) ([]int64, error)

func singlyOrInBatches(ctx context.Context, g *Generator) ([]int64, error) {
	if time.Now().UnixMicro()%8 == 0 {
		return g.NextN(ctx, 20)
	}
	return one(g.Next(ctx))
}

func forKey(ctx context.Context, g *Generator) ([]int64, error) { return one(g.NextFor(ctx, "21")) }

func asText(ctx context.Context, g *Generator) ([]int64, error) {
	text, err := g.NextText(ctx)
	if err != nil {
		return nil, err
	}
	return one(strconv.ParseInt(text, 10, 64))
}

// Each goroutine makes at least so many calls between one event and the next.
const callsInStep = 100

// A crowd is goroutines that take IDs until their handles are closed.
type crowd struct {
	*testing.T
	running sync.WaitGroup
	counts  []*atomic.Int64
}

// add starts a goroutine. An impatient one gives up on many calls in the middle of a round trip.
func (c *crowd) add(g *Generator, take way, ledger *ledger, isImpatient bool) {
	count := new(atomic.Int64)
	c.counts = append(c.counts, count)
	c.running.Add(1)
	go func() {
		defer c.running.Done()
		for calls := 0; ; calls++ {
			ctx, cancel := context.WithCancel(background)
			if isImpatient {
				time.AfterFunc(time.Duration(calls%300)*time.Microsecond, cancel)
			}
			err := ledger.check(g, func() ([]int64, error) { return take(ctx, g) })
			cancel()
			if err != nil && !(isImpatient && errors.Is(err, context.Canceled)) {
				if !errors.Is(err, ErrClosed) {
					c.Error(err)
				}
				return
			}
			// One that is ahead leaves the cores to the others, and to the daemon.
			if count.Add(1) > callsInStep && calls%4 == 0 {
				time.Sleep(10 * time.Millisecond)
			}
		}
	}()
}

func (c *crowd) awaitProgress() {
	for _, count := range c.counts {
		count.Store(0)
	}
	for _, count := range c.counts {
		waitFor(c.T, "each goroutine to go on", func() bool { return count.Load() >= callsInStep || c.Failed() })
	}
}

func TestManyGoroutinesThroughReloadsKillsAndClose(t *testing.T) {
	d := startDaemon(t)
	c := crowd{T: t}
	var handles []*Generator
	for _, each := range []struct {
		name string
		take way
	}{
		{"snowflake", singlyOrInBatches},
		{"exact", singlyOrInBatches},
		{"buffered", singlyOrInBatches},
		{"unlent", singlyOrInBatches},
		{"exact", forKey},
		{"sharded", forKey},
		{"numbered", asText},
	} {
		ledger := &ledger{seen: map[int64]bool{}, highest: map[*Generator]int64{}}
		busy, other := d.open(each.name), d.open(each.name)
		handles = append(handles, busy, other)
		for i := 0; i < 5; i++ {
			c.add(busy, each.take, ledger, i == 0)
		}
		c.add(other, each.take, ledger, false)
	}
	defer c.running.Wait()
	for _, g := range handles {
		defer g.Close()
	}

	for round := 0; round < 4; round++ {
		c.awaitProgress()
		d.reload()
		c.awaitProgress()
		runtime.GC()
		d.kill()
		d.start()
	}
	c.awaitProgress()
	equal(t, mappedLoans(t) > 0, true)
}
