package idmint

import (
	"context"
	"errors"
)

// What is left of a batch is wasted, and people see a serial's gaps.
const mostSerialsInBatch = 64

// withTurn waits for the connection, and then runs use. The context that use gets is also ended by the handle's
// timeout, which counts the wait, and by Close.
func (g *Generator) withTurn(ctx context.Context, use func(context.Context) error) (err error) {
	began := monotonicNow()
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	defer func() {
		if err == context.DeadlineExceeded {
			err = g.connection.explainWait(began)
		}
	}()
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}

	if !g.setCancelTurn(cancel) {
		return ErrClosed
	}
	err = use(ctx)
	if !g.setCancelTurn(nil) && err != nil {
		return ErrClosed
	}
	return err
}

func (g *Generator) setCancelTurn(cancel context.CancelFunc) (isOpen bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancelTurn = cancel
	return !g.isClosed.Load()
}

// fetch is take for a call that needs the daemon. It has its own copy of the call, so that the caller's stays
// off the heap.
func (g *Generator) fetch(ctx context.Context, c call, name string) (numbers run, style *style, err error) {
	err = g.withTurn(ctx, func(ctx context.Context) error {
		// The call before this one may have fetched enough for both.
		if numbers, style = g.takeAtHand(&c); numbers.count == 0 {
			numbers, style, err = g.askForNumbers(ctx, &c, name)
		}
		return err
	})
	if errors.Is(err, codeMadeByClient) {
		g.makesUUID4.Store(true)
		return g.takeUUID4(&c)
	}
	if errors.Is(err, codeTextOnly) {
		err = g.checkKind(anySerialStyle, c.kind)
	}
	return numbers, style, err
}

func (g *Generator) askForNumbers(ctx context.Context, c *call, name string) (run, *style, error) {
	request := nextRequest{
		name:      name,
		count:     g.startFetch(c),
		wantsText: c.kind == texts,
		hasAnyKey: c.namesKey,
		// A program that asks only once would pay for a loan's pages and gain nothing.
		borrows: canBorrow && g.hasAsked && !g.connection.address.isTCP(),
	}
	g.hasAsked = true
	for {
		grant, err := g.askForGrant(ctx, request)
		if err != nil {
			return run{}, nil, err
		}
		if grant.style.writing == verbatim {
			return run{count: 1}, grant.style, nil
		}
		numbers, style, behind, err := g.accept(c, grant)
		if behind == 0 {
			return numbers, style, err
		}
		// These are dropped, so that no other client gets them again either.
		request.count = lesser(behind, mostInRun)
	}
}

// startFetch gives the number to ask for. Until the reply is accepted, or a later one, nobody takes from the
// call's supply: that would give a higher ID than those that are on their way.
func (g *Generator) startFetch(c *call) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	supply := g.supplyFor(c)
	if supply == nil {
		return c.count
	}
	size := supply.shut()
	if g.style == nil || !g.style.gives(c.kind) {
		return c.count
	}
	if g.style.writing == serial {
		size = lesser(size, mostSerialsInBatch)
	}
	return greater(size, c.count)
}

func (g *Generator) askForGrant(ctx context.Context, request nextRequest) (*grant, error) {
	reply, err := g.connection.exchange(ctx, request)
	if err != nil {
		return nil, err
	}
	defer reply.closeFiles()
	grant := readGrant(reply.body, request.wantsText)
	if grant == nil || grant.run.count > request.count {
		return nil, g.connection.badReply()
	}
	grant.askedAt = reply.askedAt
	grant.style.isOfDevelopment = reply.isOfDevelopment
	if grant.hasNewLoan && request.borrows {
		grant.loan = mapLoan(reply.files, grant.borrower, grant.loanWindow)
	}
	return grant, nil
}

// accept gives the caller its share of a grant, and keeps the rest. But if the grant repeats numbers that the
// handle has had, it gives only how many more are to be dropped, which is at least 1.
func (g *Generator) accept(c *call, grant *grant) (numbers run, style *style, behind uint64, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.style != nil && g.style.isOfDevelopment && !grant.style.isOfDevelopment {
		g.forget() // The development daemon may still be running, and its loan open.
	}
	if grant.hasNewLoan {
		g.replaceLoan(grant.loan)
	}
	if g.isClosed.Load() {
		g.forget()
		return run{}, nil, 0, ErrClosed
	}
	g.adopt(grant.style)

	supply := g.supplyFor(c)
	if supply == nil {
		supply = g.addKey(c.key)
	}
	if behind := supply.checkOrder(grant.run, g.style); behind > 0 {
		return run{}, nil, behind, nil
	}
	supply.open(g.style, &g.loan, grant, supply == &g.own)

	// The caller's share is good whatever the window, so a late reply is never wasted on it. A caller that
	// wanted another kind has no share.
	if err := g.checkKind(g.style, c.kind); err != nil {
		supply.keep(grant.run, 0, grant.askedAt+grant.window)
		return run{}, nil, 0, err
	}
	numbers = supply.keep(grant.run, c.count, grant.askedAt+grant.window)
	fieldBits, _ := g.style.fieldBitsOf(c.key) // The daemon has checked the key.
	numbers.first |= fieldBits
	return numbers, g.style, 0, nil
}
