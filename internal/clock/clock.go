// Package clock gives monotonic time in one word, cheap to read, store and compare.
package clock

import (
	"math"
	"time"
)

// Instant is a moment on the monotonic clock. The zero Instant lies before every real one.
type Instant int64

// Never lies after every real Instant.
const Never = Instant(math.MaxInt64)

var epoch = time.Now().Add(-time.Second)

// Now reads the clock.
func Now() Instant { return Instant(time.Since(epoch)) }

// Add returns the moment d after i.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Sub returns the time from earlier to i.
func (i Instant) Sub(earlier Instant) time.Duration { return time.Duration(i - earlier) }
