// Cell times one round of one cell of the grid, in turns with the peer. grid.py says what the arguments mean.
//
//	cell NAME integer|uuid|text KEYS PACE_MS COUNT
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"sort"
	"strconv"
	"time"

	"github.com/bwmarrin/snowflake"

	"idmint"
)

type figures struct {
	Nanoseconds     float64 `json:"ns"`
	PeerNanoseconds float64 `json:"peer_ns"`
	Cost            float64 `json:"cost"`
}

type cell struct {
	keys  []string
	pace  time.Duration
	count int
}

func main() {
	ctx := context.Background()
	generator := must(idmint.Open(os.Args[1]))
	c := cell{pace: must(time.ParseDuration(os.Args[4] + "ms")), count: must(strconv.Atoi(os.Args[5]))}
	for i := 0; i < must(strconv.Atoi(os.Args[3])); i++ {
		c.keys = append(c.keys, strconv.Itoa(100_000+37*i))
	}
	index := 0
	nextKey := func() string {
		if index++; index == len(c.keys) {
			index = 0
		}
		return c.keys[index]
	}

	var result figures
	switch gives, hasKeys := os.Args[2], len(c.keys) > 0; {
	case gives == "uuid":
		result = measure(c, func() idmint.UUID { return must(generator.NextUUID(ctx)) })
	case gives == "text" && hasKeys:
		result = measure(c, func() [32]byte { return copyOf(must(generator.NextTextFor(ctx, nextKey()))) })
	case gives == "text":
		result = measure(c, func() [32]byte { return copyOf(must(generator.NextText(ctx))) })
	case hasKeys:
		result = measure(c, func() [2]int64 {
			id := must(generator.NextFor(ctx, nextKey()))
			return [2]int64{id, int64(index)}
		})
	default:
		result = measure(c, func() int64 { return must(generator.Next(ctx)) })
	}
	must(os.Stdout.Write(must(json.Marshal(result))))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// copyOf lets a text become garbage, as it does in a service.
func copyOf(text string) (kept [32]byte) {
	copy(kept[:], text)
	return kept
}

// measure gives the medians of many short turns, and of their ratios, since the machine's speed drifts.
func measure[ID comparable](c cell, take func() ID) figures {
	// As wide as the grid's snowflake, so that the peer never waits for the next millisecond.
	snowflake.NodeBits, snowflake.StepBits = 1, 21
	node := must(snowflake.NewNode(1))
	ours, peer := newContender(take, c.count), newContender(func() snowflake.ID { return node.Generate() }, c.count)

	// The handle connects, borrows, and learns each key's place. Flat out, the keys' segments grow to fit too.
	turns, warmUp := 10, 1000*len(c.keys)+100_000
	if c.pace > 0 {
		turns, warmUp = c.count, 2*len(c.keys)+3
	}
	for i := 0; i < warmUp; i++ {
		take()
	}

	var times, peerTimes, costs []float64
	for turn := 0; turn < turns; turn++ {
		times = append(times, ours.timeTurn(c.pace, c.count/turns))
		peerTimes = append(peerTimes, peer.timeTurn(c.pace, c.count/turns))
		costs = append(costs, times[turn]/peerTimes[turn])
	}
	ours.requireDistinct()
	peer.requireDistinct()
	return figures{median(times), median(peerTimes), median(costs)}
}

type contender[ID comparable] struct {
	take func() ID
	ids  []ID
}

func newContender[ID comparable](take func() ID, count int) *contender[ID] {
	// The copy touches each page before the timing starts.
	ids := make([]ID, count)
	copy(ids, make([]ID, count))
	return &contender[ID]{take, ids[:0]}
}

// timeTurn gives the nanoseconds of a call.
func (c *contender[ID]) timeTurn(pace time.Duration, calls int) float64 {
	if pace > 0 {
		c.take() // so that the timed call comes one sleep after the last, and not two
		time.Sleep(pace)
		asked := time.Now()
		id := c.take()
		took := time.Since(asked)
		c.ids = append(c.ids, id)
		return float64(took)
	}
	asked := time.Now()
	for i := 0; i < calls; i++ {
		c.ids = append(c.ids, c.take())
	}
	return float64(time.Since(asked)) / float64(calls)
}

func (c *contender[ID]) requireDistinct() {
	seen := make(map[ID]struct{}, len(c.ids))
	for _, id := range c.ids {
		seen[id] = struct{}{}
	}
	if len(seen) != len(c.ids) {
		log.Fatalf("only %d of %d IDs are distinct", len(seen), len(c.ids))
	}
}

func median(values []float64) float64 {
	sort.Float64s(values)
	return values[len(values)/2]
}
