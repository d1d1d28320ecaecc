package idmint

import (
	"context"
	"errors"
	"net"
	"os"
	"testing"
	"time"
)

const moment = 30 * time.Millisecond

func inBackground(ctx context.Context, g *Generator, key string) <-chan error {
	done := make(chan error, 1)
	go func() { done <- errorOf(g.NextFor(ctx, key)) }()
	return done
}

// stall has a call take the turn and wait for a paused daemon's reply.
func stall(ctx context.Context, d *daemon, g *Generator, key string) <-chan error {
	d.pause()
	done := inBackground(ctx, g, key)
	waitFor(d.T, "the call to take its turn", func() bool { return len(g.turn) == 1 })
	time.Sleep(moment) // for it to send its request
	return done
}

func within(t *testing.T, timeout time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(background, timeout)
	t.Cleanup(cancel)
	return ctx
}

func TestTheReplyToACancelledCallIsNotTakenForTheNext(t *testing.T) {
	d := startDaemon(t)
	must(t, errorOf(d.open("unlent:high").NextN(background, 1000)))
	g := d.open("unlent")
	nextFor(t, g, "low")

	ctx, cancel := context.WithCancel(background)
	waiting := stall(ctx, d, g, "low")
	cancel()
	is(t, <-waiting, context.Canceled)
	d.resume()
	equal(t, nextFor(t, g, "high"), 1001)
}

func TestADeadlineEndsTheWaitForAReply(t *testing.T) {
	d := startDaemon(t)
	d.pause()
	for _, err := range []error{
		errorOf(d.open("unlent").Next(within(t, moment))),
		errorOf(d.open("unlent").ToText(within(t, moment), 1)),
		errorOf(d.open("unlent", WithTimeout(moment)).Next(background)),
	} {
		is(t, err, context.DeadlineExceeded, ErrTimeout)
		equal(t, IsTransient(err), true)
	}
}

func TestADeadlineDoesNotHideThatThereIsNoDaemon(t *testing.T) {
	g := newDaemon(t, config).open("unlent")
	waitFor(t, "a call that has time to try", func() bool {
		err := errorOf(g.Next(within(t, moment)))
		is(t, err, context.DeadlineExceeded)
		return errors.Is(err, ErrNoDaemon)
	})
}

func TestCallsInTheQueueAreToldWhyTheOneAheadWaits(t *testing.T) {
	d := startDaemon(t)
	d.kill()
	g := d.open("unlent")
	ahead := inBackground(background, g, "a")
	waitFor(t, "the call to take its turn", func() bool { return len(g.turn) == 1 })

	var behind []<-chan error
	for i := 0; i < 50; i++ {
		behind = append(behind, inBackground(within(t, 10*moment), g, "b"))
	}
	for _, done := range behind {
		is(t, <-done, ErrNoDaemon, context.DeadlineExceeded)
	}
	d.start()
	must(t, <-ahead)
}

func TestCallsInTheQueueAreToldOfTheDaemonsRefusal(t *testing.T) {
	d := newDaemon(t, `{scope: host, stores: {db: {type: redis, socket: /dev/null/absent}},
		generators: {stored: {type: sequence, store: db}}}`)
	d.succeed(d.idmintd("--init"))
	g := d.start().open("stored")

	// The test holds the turn, so that its own request is refused while the call still waits.
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	waitFor(t, "a refusal during a wait", func() bool {
		behind := inBackground(within(t, 10*moment), g, "a")
		time.Sleep(moment)
		_, _ = g.connection.exchange(within(t, 5*moment), nextRequest{name: "stored", count: 1})
		return errors.Is(<-behind, ErrUnavailable)
	})
}

func TestAnOutageThatIsOverIsNotBlamed(t *testing.T) {
	d := startDaemon(t)
	d.kill()
	g := d.open("unlent")
	is(t, errorOf(g.Next(within(t, moment))), context.DeadlineExceeded)
	time.Sleep(longestPause)
	is(t, errorOf(g.Next(within(t, -1))), ErrTimeout)

	ctx, cancel := context.WithCancel(background)
	defer cancel()
	inBackground(ctx, g, "a")
	began := monotonicNow()
	awaitCause := func(code Code) {
		waitFor(t, code.Error(), func() bool { return errors.Is(g.connection.explainWait(began), code) })
	}
	awaitCause(ErrNoDaemon)

	// Something listens now, and says nothing.
	must(t, os.Remove(d.path("s")))
	listener, err := net.Listen("unix", d.path("s"))
	must(t, err)
	defer listener.Close()
	awaitCause(ErrTimeout)
}

func TestACallInTheQueueEndsWithoutHarmToTheOneAhead(t *testing.T) {
	d := startDaemon(t)
	g := d.open("unlent")
	ahead := stall(background, d, g, "a")

	is(t, errorOf(g.NextFor(within(t, moment), "b")), context.DeadlineExceeded, ErrTimeout)
	ctx, cancel := context.WithCancel(background)
	time.AfterFunc(moment, cancel)
	is(t, errorOf(g.NextFor(ctx, "b")), context.Canceled)

	d.resume()
	must(t, <-ahead)
	equal(t, nextFor(t, g, "a"), 2)
	equal(t, nextFor(t, g, "b"), 1)
}

func TestAContextThatIsDoneSendsNoRequest(t *testing.T) {
	g := startDaemon(t).open("unlent")
	equal(t, next(t, g), 1)
	ctx, cancel := context.WithCancel(background)
	cancel()
	for i := 0; i < 20; i++ {
		is(t, errorOf(g.Next(ctx)), context.Canceled)
		is(t, errorOf(g.Next(within(t, -1))), context.DeadlineExceeded)
	}
	equal(t, next(t, g), 2)
}

func TestALentKeyDoesNotWaitBehindAnother(t *testing.T) {
	d := startDaemon(t)
	g := d.open("exact")
	waitFor(t, "the key to be served while another waits", func() bool {
		nextFor(t, g, "lent")
		nextFor(t, g, "lent")
		g.turn <- struct{}{}
		defer func() { <-g.turn }()
		return errorOf(g.NextFor(within(t, moment), "lent")) == nil
	})
}

func TestCloseEndsCallsThatAreWaiting(t *testing.T) {
	d := startDaemon(t)
	g := d.open("unlent", WithTimeout(time.Hour))
	ahead, behind := stall(background, d, g, "a"), inBackground(background, g, "b")
	time.Sleep(moment)
	must(t, g.Close())
	is(t, <-ahead, ErrClosed)
	is(t, <-behind, ErrClosed)
	is(t, errorOf(g.Next(background)), ErrClosed)
}
