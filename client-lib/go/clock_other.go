//go:build !(linux && amd64)

package idmint

import "time"

// An expiry is a time by monotonicNow.
type expiry struct {
	at time.Duration
}

func (e *expiry) hasPassed() bool { return monotonicNow() >= e.at }

// wallMillis gives the Unix time.
func wallMillis() int64 { return time.Now().UnixMilli() }
