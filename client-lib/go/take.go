package idmint

import (
	"context"
	"strings"
)

// A kind is what a caller wants its IDs as.
type kind uint8

const (
	integers kind = iota
	uuids
	texts
)

// A call is what a caller wants.
type call struct {
	kind     kind
	namesKey bool // Otherwise key is the handle's own, or empty.
	key      string
	count    uint64
}

// take gives from 1 to c.count numbers, with any @field filled in, and the style that makes them IDs.
func (g *Generator) take(ctx context.Context, c *call) (run, *style, error) {
	if err := g.checkUsable(); err != nil {
		return run{}, nil, err
	}
	if g.makesUUID4.Load() {
		return g.takeUUID4(c)
	}
	// A short cut for a busy caller, which needs no lock.
	if batch := g.own.batch.Load(); batch != nil && batch.suits(c) {
		if numbers := batch.take(c.count); numbers.count > 0 {
			return numbers, batch.style, nil
		}
	}
	if numbers, style := g.takeAtHand(c); numbers.count > 0 {
		return numbers, style, nil
	}
	name, err := g.nameFor(c)
	if err != nil {
		return run{}, nil, err
	}
	if g.isFake {
		return takeFake(c), fakeStyle(c.kind), nil
	}
	return g.fetch(ctx, *c, name)
}

// takeAtHand takes from a batch or the loan. It gives no numbers if only the daemon can serve the call, or say
// why not.
func (g *Generator) takeAtHand(c *call) (run, *style) {
	g.mu.Lock()
	defer g.mu.Unlock()
	style := g.style
	if style == nil || !style.gives(c.kind) || c.namesKey && g.ownKey != "" {
		return run{}, nil
	}
	fieldBits, ok := style.fieldBitsOf(c.key)
	supply := g.supplyFor(c)
	// Numbers are written only in the style that they came with, and so never with another period's date.
	if !ok || supply == nil || supply.style != style {
		return run{}, nil
	}
	numbers := supply.take(&g.loan, c.count)
	numbers.first |= fieldBits
	return numbers, style
}

func (g *Generator) checkUsable() error {
	if g.self != g {
		return errNotOpened
	}
	if g.isClosed.Load() {
		return ErrClosed
	}
	return nil
}

// supplyFor gives nil for a key that the handle doesn't know. It needs the lock.
func (g *Generator) supplyFor(c *call) *supply {
	// All values of an @field share one counter.
	if !c.namesKey || g.style != nil && g.style.fieldMask != 0 {
		return &g.own
	}
	return g.keys[c.key]
}

// addKey makes room by dropping any one key, whose next ID then costs a round trip. It needs the lock.
func (g *Generator) addKey(key string) *supply {
	if g.keys == nil {
		g.keys = map[string]*supply{}
	}
	if len(g.keys) >= mostPlaces {
		for other := range g.keys {
			delete(g.keys, other)
			break
		}
	}
	added := &supply{}
	g.keys[strings.Clone(key)] = added // The key may be a slice of something large.
	return added
}

// adopt makes a style the latest. Equal styles share a pointer, so that calls can compare them quickly. It
// needs the lock.
func (g *Generator) adopt(told *style) {
	if g.style == nil || *g.style != *told {
		g.style = told
	}
}

// forget drops all that the handle has had from the daemon. It needs the lock.
func (g *Generator) forget() {
	g.own.dropBatch()
	g.own.supplyState = supplyState{}
	g.style, g.keys = nil, nil
	g.replaceLoan(loan{})
}

// replaceLoan needs the lock, as does every use of a loan, so nobody is reading the pages that it unmaps.
func (g *Generator) replaceLoan(next loan) {
	g.loan.mappings.unmap()
	g.loan = next
	// A place is known by its tenancy, and so may outlast its mapping. The own word has no tenancy, and one
	// that has started again would be taken for one that fell, and be closed.
	g.own.hasOwnWord = false
}

func (g *Generator) nameFor(c *call) (string, error) {
	if !c.namesKey {
		return g.name, nil
	}
	if g.ownKey != "" {
		generator, _, _ := strings.Cut(g.name, ":")
		return "", newError(ErrInvalid, "the handle for %s has a key already; open %s to name a key in each call",
			quote(g.name), quote(generator))
	}
	name := g.name + ":" + c.key
	return name, checkName(name)
}

func (g *Generator) takeUUID4(c *call) (run, *style, error) {
	if err := g.checkKind(uuid4Style, c.kind); err != nil {
		return run{}, nil, err
	}
	if c.namesKey {
		return run{}, nil, newError(ErrInvalid, "%s makes random UUIDs, which have no key; use NextText", quote(g.name))
	}
	return run{count: 1}, uuid4Style, nil
}

func (g *Generator) checkKind(style *style, kind kind) error {
	switch {
	case style.gives(kind):
		return nil
	case style.writing == serial:
		return newError(ErrWrongKind, "%s is a serial, which has only text; use NextText", quote(g.name))
	case style.form == formInteger:
		return newError(ErrWrongKind, "%s makes integers; use Next, ToText or FromText", quote(g.name))
	}
	return newError(ErrWrongKind, "%s makes UUIDs; use NextUUID, UUIDToText or UUIDFromText", quote(g.name))
}
