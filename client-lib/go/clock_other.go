//go:build !(linux && amd64)

package idmint

import "time"

// An expiry is a time by monotonicNow.
type expiry struct {
	at time.Duration
}

func (e *expiry) hasPassed() bool { return monotonicNow() >= e.at }

// A wallClock gives the Unix time.
type wallClock struct{}

func (wallClock) millis() int64 { return time.Now().UnixMilli() }
