package idmint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unsafe"
)

func TestOpenRefusesBadArguments(t *testing.T) {
	is(t, errorOf(Open("")), ErrInvalid)
	for _, option := range []Option{
		WithTimeout(0),
		WithSocket(strings.Repeat("x", 108)),
		WithSocket("a\x00b"),
		WithSocket("tcp://127.0.0.1:0"),
		WithSocket("tcp://::1:7390"),
		WithSocket("unix:///absent"),
	} {
		is(t, errorOf(Open("orders", option)), ErrInvalid)
	}
	is(t, errorOf(new(Generator).Next(background)), ErrInvalid)
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]address{
		"tcp://[::1]:7390/": {"tcp", "[::1]:7390"},
		"ids.sock":          {"unix", "ids.sock"},
		"@ids":              {"unix", "./@ids"},
	} {
		got, err := parseAddress(text)
		must(t, err)
		equal(t, got, want)
	}
}

func TestFakesCountTogether(t *testing.T) {
	one, other := InMemory("orders"), InMemory("users")
	batch, err := one.NextN(background, 5000)
	must(t, err)
	text, err := other.NextText(background)
	must(t, err)
	fromText, err := one.FromText(background, text)
	must(t, err)
	ids := append(batch, fromText, next(t, other), nextFor(t, one, "acme"))
	equal(t, len(ids), 5003)
	equal(t, ids[0] > 1<<53, true)
	for i := 1; i < len(ids); i++ {
		equal(t, ids[i-1] < ids[i], true)
	}

	var last UUID
	for i := 0; i < 1000; i++ {
		id, err := InMemory("events").NextUUID(background)
		must(t, err)
		equal(t, id[6]>>4, 7)
		equal(t, bytes.Compare(last[:], id[:]), -1)
		last = id
	}
}

func TestAFakeRefusesWhatARealHandleWould(t *testing.T) {
	fake := InMemory("orders")
	is(t, errorOf(fake.NextFor(background, "")), ErrInvalid)
	is(t, errorOf(fake.NextN(background, -1)), ErrInvalid)
	is(t, errorOf(fake.ToText(background, -1)), ErrInvalid)
	is(t, errorOf(InMemory("orders:a").NextFor(background, "b")), ErrInvalid)
	is(t, errorOf(InMemory("uuid4").Next(background)), ErrWrongKind)
	is(t, errorOf(InMemory("uuid4").NextTextFor(background, "a")), ErrInvalid)
	must(t, fake.Close())
	is(t, errorOf(fake.Next(background)), ErrClosed)
	is(t, errorOf(fake.ToText(background, 1)), ErrClosed)

	defer func() { is(t, recover().(error), ErrInvalid) }()
	InMemory("orders:")
}

func TestOnlyBadTextIsBlamedOnTheText(t *testing.T) {
	g := InMemory("uuid4")
	is(t, errorOf(InMemory("orders").FromText(background, "tea")), ErrBadText, ErrInvalid)
	is(t, errorOf(g.UUIDFromText(background, "tea")), ErrBadText, ErrInvalid)
	equal(t, errors.Is(errorOf(new(Generator).FromText(background, "1")), ErrBadText), false)
	must(t, g.Close())
	is(t, errorOf(g.NextUUID(background)), ErrClosed)
	equal(t, errors.Is(ErrClosed, ErrInvalid), false)
}

func TestTheWallClockKeepsUp(t *testing.T) {
	var clock wallClock
	first := clock.millis()
	time.Sleep(2 * time.Millisecond)
	equal(t, clock.millis() > first, true)
}

const exampleUUID = "017f22e2-79b0-7cc3-98c4-dc0c0c07398f"

func TestAUUIDGoesToJSONAndBack(t *testing.T) {
	text := fmt.Sprintf(`{%q:%[1]q}`, exampleUUID)
	var ids map[UUID]UUID
	must(t, json.Unmarshal([]byte(text), &ids))
	written, err := json.Marshal(ids)
	must(t, err)
	equal(t, string(written), text)
	is(t, json.Unmarshal([]byte(`"42"`), new(UUID)), ErrInvalid)
}

func TestAUUIDGoesToSQLAndBack(t *testing.T) {
	want, err := ParseUUID(exampleUUID)
	must(t, err)
	value, err := want.Value()
	must(t, err)
	for _, stored := range []any{value, []byte(exampleUUID), want[:]} {
		var id UUID
		must(t, id.Scan(stored))
		equal(t, id, want)
	}
	for _, stored := range []any{nil, int64(42), "sixteen letters!", want[:15]} {
		id := want
		is(t, id.Scan(stored), ErrInvalid)
		equal(t, id, want)
	}
}

func TestRandomBitsAreNotKeptThroughAStepOfTheClock(t *testing.T) {
	for _, step := range []int64{-3_600_000, 3_600_000} {
		pool := randomPool{left: make([]byte, 16), filledAtMillis: time.Now().UnixMilli() + step}
		words := make([]uint64, 2)
		must(t, pool.draw(words))
		equal(t, words[0]|words[1] != 0, true)
	}
}

func TestThePagesAreLaidOutAsTheDaemonHasThem(t *testing.T) {
	var terms *termsFile
	equal(t, unsafe.Offsetof(terms.writtenAtMillis), 8)
	equal(t, unsafe.Offsetof(terms.shape)+unsafe.Offsetof(terms.shape.countBits), 88)
	equal(t, unsafe.Offsetof(terms.places), 128)
	equal(t, unsafe.Sizeof(*terms), 786_560)
	equal(t, unsafe.Offsetof(cursorFile{}.words), 32_768)
	equal(t, unsafe.Sizeof(cursorFile{}), 163_840)
}

func TestAClosedBatchGivesNothingToThoseWhoStillHoldIt(t *testing.T) {
	var s supply
	equal(t, s.keep(run{10, 2, 5}, 1, 1<<62), run{10, 2, 1})
	held := s.batch.Load()
	equal(t, held.take(2), run{12, 2, 2})
	s.dropBatch()
	equal(t, held.take(1), run{})
}
