package idmint

import "time"

var started = time.Now()

// monotonicNow is the time since the program started. Unlike time.Now, it reads only one clock.
func monotonicNow() time.Duration { return time.Since(started) }
