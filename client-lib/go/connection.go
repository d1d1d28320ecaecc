package idmint

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	mostReplyBytes = 1 << 20

	longestPause    = 20 * time.Millisecond
	longestTCPPause = 100 * time.Millisecond // Each try may ask a name server.
	permissionGrace = 50 * time.Millisecond  // A starting daemon sets its socket's group a moment after it makes it.

	// The daemon gives up a little before the call does, so that its reason arrives in time.
	mostTimeForRefusal = 100 * time.Millisecond
)

// address.explain turns these into errors for callers.
var (
	errSilence           = errors.New("the time ran out with no other cause")
	errDevelopmentDaemon = errors.New("a development daemon has taken a real one's place")
)

// A connection is the way to the daemon, through any number of sockets. It serves one caller at a time.
type connection struct {
	address       address
	passwordFile  string
	socket        net.Conn // nil until it is needed
	hasHadRealIDs bool

	lastFailure atomic.Pointer[failedTry] // Callers that wait for their turn read it too.
}

// A failedTry says why the last try failed.
type failedTry struct {
	why      *Error
	isAnswer bool          // A daemon gave it, so a new socket is no sign that it is over.
	until    time.Duration // the time of the next try, by monotonicNow
}

// explainWait gives the error of a call that began then, and has run out of time. The cause is the same whether
// it made the tries itself or waited behind those who did.
func (c *connection) explainWait(began time.Duration) error {
	why := *c.address.explain(errSilence)
	if last := c.lastFailure.Load(); last != nil && last.until >= began {
		why = *last.why
	}
	why.alsoMatches = context.DeadlineExceeded
	return &why
}

func newConnection(address address) *connection {
	c := &connection{address: address}
	if address.isTCP() {
		c.passwordFile = os.Getenv("IDMINT_PASSWORD_FILE")
	}
	return c
}

type reply struct {
	code            Code
	mayTryAgain     bool
	isOfDevelopment bool
	body            []byte
	files           []*os.File
	askedAt         time.Duration // by monotonicNow
}

func (r *reply) closeFiles() {
	for _, file := range r.files {
		file.Close()
	}
}

// exchange gives the daemon's reply if that is a success, and then the caller must close its files. While the
// daemon is away, it tries again on new sockets, which is always safe. In the end it gives the context's error.
func (c *connection) exchange(ctx context.Context, request request) (*reply, error) {
	var pause, deniedFor time.Duration
	for ctx.Err() == nil {
		reply, err := c.tryOnce(ctx, request)
		if err == nil {
			c.lastFailure.Store(nil)
			return reply, nil
		}
		if final := (*Error)(nil); errors.As(err, &final) {
			if why := *final; IsTransient(final) {
				c.lastFailure.Store(&failedTry{why: &why, isAnswer: true, until: monotonicNow()})
			}
			return nil, final
		}
		c.close() // or a late reply would be taken for the next one

		// The last try has little time, and its running out must not hide the cause.
		if ctx.Err() != nil || timeLeft(ctx) <= 0 {
			<-ctx.Done()
			break
		}
		why := c.address.explain(err)
		if why.Code == ErrNoPermission && deniedFor < permissionGrace {
			deniedFor += pause
		} else if !why.Code.isTransient() {
			return nil, why
		}
		c.lastFailure.Store(&failedTry{why, errors.Is(err, errDevelopmentDaemon), monotonicNow() + pause})
		sleep(ctx, pause)
		pause = c.pauseAfter(pause)
	}
	return nil, ctx.Err()
}

func (c *connection) pauseAfter(last time.Duration) time.Duration {
	longest := longestPause
	if c.address.isTCP() {
		longest = longestTCPPause
	}
	if next := 2*last + time.Millisecond; next < longest {
		return next
	}
	return longest
}

// tryOnce gives an *Error if there is no use in trying again at once.
func (c *connection) tryOnce(ctx context.Context, request request) (*reply, error) {
	if c.socket == nil {
		if err := c.connect(ctx); err != nil {
			c.close()
			return nil, err
		}
	}
	reply, err := c.roundTrip(ctx, request.frame(timeForDaemon(timeLeft(ctx))))
	if _, isForIDs := request.(nextRequest); isForIDs && err == nil && !reply.isOfDevelopment {
		c.hasHadRealIDs = true
	}
	return reply, err
}

func timeForDaemon(left time.Duration) time.Duration {
	switch {
	case left < 2*time.Millisecond:
		return time.Millisecond // 0 would mean the default.
	case left/5 < mostTimeForRefusal:
		return left - left/5
	}
	return left - mostTimeForRefusal
}

func (c *connection) connect(ctx context.Context) error {
	socket, err := c.address.dial(ctx)
	if err != nil {
		return err
	}
	c.socket = socket
	if last := c.lastFailure.Load(); last != nil && !last.isAnswer {
		c.lastFailure.Store(nil)
	}
	if c.passwordFile == "" {
		return nil
	}
	password, err := readPassword(c.passwordFile)
	if err != nil {
		return err
	}
	// A daemon with no password says so. Going on lets a fleet give its clients the password first.
	if _, err := c.roundTrip(ctx, newFrame(opLogIn, []byte(password))); !errors.Is(err, ErrUnsupported) {
		return err
	}
	return nil
}

func (c *connection) roundTrip(ctx context.Context, frame []byte) (*reply, error) {
	defer interruptWhenDone(ctx, c.socket)()
	reply := &reply{askedAt: monotonicNow()}
	// A daemon that turns a connection away says why and hangs up, so a failed write may still have a reply.
	// If it has none, the read fails too.
	_, _ = c.socket.Write(frame)
	err := c.read(reply)
	if err == nil {
		err = c.judge(reply)
	}
	if err != nil {
		reply.closeFiles()
		return nil, err
	}
	return reply, nil
}

func (c *connection) read(reply *reply) error {
	var received []byte
	buffer := make([]byte, 512)
	for size := headerBytes; len(received) < size; {
		n, files, err := readWithFiles(c.socket, buffer)
		reply.files = append(reply.files, files...)
		if err != nil {
			return err
		}
		if n == 0 {
			return io.EOF
		}
		received = append(received, buffer[:n]...)
		if received[0] != frameMagic {
			return c.badReply()
		}
		if len(received) >= headerBytes {
			bodyBytes := littleEndian.Uint32(received[4:])
			if size = headerBytes + int(bodyBytes); bodyBytes > mostReplyBytes || len(received) > size {
				return c.badReply()
			}
		}
	}
	flags := littleEndian.Uint16(received[2:])
	reply.code, reply.body = Code(received[1]), received[headerBytes:]
	reply.mayTryAgain, reply.isOfDevelopment = flags&flagTryAgain != 0, flags&flagDevelopment != 0
	return nil
}

func (c *connection) judge(reply *reply) error {
	if reply.isOfDevelopment && c.hasHadRealIDs {
		return errDevelopmentDaemon
	}
	if reply.code == codeOK {
		return nil
	}
	if reply.code == ErrBusy || reply.code == ErrUnauthorized {
		c.close()
	}
	return &Error{Code: reply.code, Message: printable(string(reply.body)), mayTryAgain: reply.mayTryAgain}
}

func (c *connection) badReply() error {
	c.close()
	return newError(ErrBadReply, "the reply from %s is not idmint's; check that this is idmintd's socket", c.address)
}

func (c *connection) close() {
	if c.socket != nil {
		c.socket.Close()
		c.socket = nil
	}
}
