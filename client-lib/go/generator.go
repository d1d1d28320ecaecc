// Package idmint takes unique database keys from idmintd.
//
//	orders, err := idmint.Open("orders") // once
//	id, err := orders.Next(ctx)          // from any goroutine
//
// On Linux, a handle on the Unix socket takes most IDs from shared memory, with no round trip.
//
// A context matters only when a call has to wait: an ID that is at hand is given even if the context is done.
// A call waits until its context is done or the handle's timeout has passed, and reconnects meanwhile. The
// handle is still usable after any error.
package idmint

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	defaultSocket  = "/run/idmint/idmint.sock"
	defaultTimeout = 5 * time.Second
)

// A Generator is a handle for one of the daemon's generators. Get one from [Open] or [InMemory], keep it, and
// share the pointer among goroutines; a copy refuses to work. It has one connection, which carries one request at
// a time.
type Generator struct {
	self       *Generator // A copy would go on using pages that the original has unmapped.
	name       string
	ownKey     string // the part of name after its colon
	timeout    time.Duration
	isFake     bool
	makesUUID4 atomic.Bool
	isClosed   atomic.Bool // It is set with mu held.

	// mu guards this group of fields, and is never held while waiting for the daemon. A slow caller finds the
	// caches cold, so they are not behind pointers.
	mu         sync.Mutex
	loan       loan
	own        supply             // for calls that name no counter key
	style      *style             // the latest that the daemon has told; nil if it has told none
	keys       map[string]*supply // for those that do
	cancelTurn context.CancelFunc // ends the wait of the call that has the turn

	// Whoever has put a token in turn may use the rest. A channel serves its waiters in order.
	turn       chan struct{}
	connection *connection
	hasAsked   bool
}

// An Option changes how [Open] makes a handle.
type Option func(*options)

type options struct {
	socket  string
	timeout time.Duration
}

// WithSocket sets the daemon's address: a path, or tcp://HOST:PORT. If it is empty or left out, the address is
// $IDMINT_SOCKET, or else /run/idmint/idmint.sock. Over TCP, each connection reads the password from the file
// that $IDMINT_PASSWORD_FILE names.
func WithSocket(address string) Option {
	return func(o *options) { o.socket = address }
}

// WithTimeout sets the longest that a call waits for the daemon. The default is 5 s.
func WithTimeout(timeout time.Duration) Option {
	return func(o *options) { o.timeout = timeout }
}

// Open makes a handle for "generator" or "generator:key". It does not block: the first ID connects, so a
// program may start before the daemon does, and an unknown name shows only then.
func Open(name string, opts ...Option) (*Generator, error) {
	chosen := options{timeout: defaultTimeout}
	for _, apply := range opts {
		apply(&chosen)
	}
	if chosen.socket == "" {
		chosen.socket = os.Getenv("IDMINT_SOCKET")
	}
	if chosen.socket == "" {
		chosen.socket = defaultSocket
	}
	if chosen.timeout <= 0 {
		return nil, newError(ErrInvalid, "the timeout must be positive, unlike %v", chosen.timeout)
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	address, err := parseAddress(chosen.socket)
	if err != nil {
		return nil, err
	}
	g := newGenerator(name)
	g.timeout = chosen.timeout
	g.connection = newConnection(address)
	return g, nil
}

func newGenerator(name string) *Generator {
	g := &Generator{name: name, ownKey: keyIn(name), turn: make(chan struct{}, 1)}
	g.self = g
	g.makesUUID4.Store(name == "uuid4")
	return g
}

// Next gives an integer ID that is greater than all that this handle gave before.
func (g *Generator) Next(ctx context.Context) (int64, error) {
	// A short cut for a slow caller, which finds the caches cold and pays for each line of code that it runs.
	if g.self == g && g.own.batch.Load() == nil {
		var ids run
		g.mu.Lock()
		if g.own.lendsPlainIntegersSingly() {
			ids = g.own.countTaken(g.loan.take(placeNote{}, g.own.highest, 1, time.Now().UnixMilli()))
		}
		g.mu.Unlock()
		if ids.count > 0 {
			return int64(ids.first), nil
		}
	}
	ids, _, err := g.take(ctx, &call{kind: integers, key: g.ownKey, count: 1})
	return int64(ids.first), err
}

// NextFor is [Generator.Next] for "generator:key", on a handle that was opened without a key. The key names a
// counter, or is the number for a layout's @field. IDs rise for each key.
func (g *Generator) NextFor(ctx context.Context, key string) (int64, error) {
	ids, _, err := g.take(ctx, &call{kind: integers, key: key, namesKey: true, count: 1})
	return int64(ids.first), err
}

// NextN gives n rising IDs, which need not be consecutive. The handle's timeout applies to each round trip.
// With an error it gives the IDs that it did get, and those are good.
func (g *Generator) NextN(ctx context.Context, n int) ([]int64, error) {
	if n < 0 {
		return nil, newError(ErrInvalid, "the number of IDs must be 0 or more, unlike %d", n)
	}
	all := make([]int64, 0, lesser(uint64(n), mostInRun))
	for len(all) < n {
		wanted := lesser(uint64(n-len(all)), mostInRun)
		ids, _, err := g.take(ctx, &call{kind: integers, key: g.ownKey, count: wanted})
		if err != nil {
			return all, err
		}
		for i := uint64(0); i < ids.count; i++ {
			all = append(all, int64(ids.at(i)))
		}
	}
	return all, nil
}

// NextUUID is [Generator.Next] for a UUID generator. The generator "uuid4" needs no daemon.
func (g *Generator) NextUUID(ctx context.Context) (UUID, error) {
	numbers, style, err := g.take(ctx, &call{kind: uuids, key: g.ownKey, count: 1})
	if err != nil {
		return UUID{}, err
	}
	return completeUUID(style.form, numbers.first)
}

// NextText gives an ID of any generator as text, and is the only way to take a serial. It is a TypeID, a ULID
// or base32 if the generator is so configured, and otherwise decimal digits or a UUID.
func (g *Generator) NextText(ctx context.Context) (string, error) {
	return g.takeText(ctx, &call{kind: texts, key: g.ownKey, count: 1})
}

// NextTextFor is [Generator.NextText] for a key, as in [Generator.NextFor].
func (g *Generator) NextTextFor(ctx context.Context, key string) (string, error) {
	return g.takeText(ctx, &call{kind: texts, key: key, namesKey: true, count: 1})
}

func (g *Generator) takeText(ctx context.Context, c *call) (string, error) {
	numbers, style, err := g.take(ctx, c)
	if err != nil {
		return "", err
	}
	if style.form == formInteger {
		return style.writeNumber(numbers.first, c.key), nil
	}
	id, err := completeUUID(style.form, numbers.first)
	if err != nil {
		return "", err
	}
	return style.writeUUID(id), nil
}

// Close releases the connection and the shared memory. Calls that are waiting, and all later ones, give
// [ErrClosed]. It may be called more than once.
func (g *Generator) Close() error {
	if g.self != g {
		return errNotOpened
	}
	g.mu.Lock()
	g.isClosed.Store(true)
	g.forget()
	if g.cancelTurn != nil {
		g.cancelTurn()
	}
	g.mu.Unlock()

	if g.connection != nil {
		g.turn <- struct{}{}
		g.connection.close()
		<-g.turn
	}
	return nil
}
