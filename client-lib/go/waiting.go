package idmint

import (
	"context"
	"net"
	"time"
)

// interruptWhenDone makes the socket's reads and writes fail once the context is done. After stop has returned,
// the context has no more effect on the socket.
func interruptWhenDone(ctx context.Context, socket net.Conn) (stop func()) {
	stopping := make(chan struct{})
	go func() {
		select {
		case <-stopping:
			return
		case <-ctx.Done():
			_ = socket.SetDeadline(time.Unix(1, 0)) // It fails only if the socket is closed.
			<-stopping
		}
	}()
	return func() {
		stopping <- struct{}{}
		_ = socket.SetDeadline(time.Time{})
	}
}

func sleep(ctx context.Context, pause time.Duration) {
	timer := time.NewTimer(pause)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}

// timeLeft is for a context from withTurn, which always has a deadline.
func timeLeft(ctx context.Context) time.Duration {
	deadline, _ := ctx.Deadline()
	return time.Until(deadline)
}
