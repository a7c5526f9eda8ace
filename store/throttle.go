package store

import (
	"sync/atomic"
	"time"
)

const (
	// throttleSublevels is the most sublevels in level 0 at which writes are not slowed.
	throttleSublevels = 16
	// Each further sublevel makes a MiB of writes wait this much longer.
	throttlePerMiB = 8 * time.Millisecond
	// maxThrottleDelay is far below the delay at which a disk counts as stalled.
	maxThrottleDelay = time.Second
	// stopSublevels is the number of sublevels at which Pebble stops writes entirely.
	stopSublevels = 200
)

// writeThrottle slows writes gradually, until they arrive no faster than they are compacted.
// Without it, when compactions fall behind, Pebble accepts writes at full speed and then stalls
// for so long that the node loses leadership of its ranges. It is safe for concurrent use.
type writeThrottle struct {
	measure   func() (sublevels int32)
	sublevels atomic.Int32 // measured anew with each MiB written
	written   atomic.Int64
}

// delay returns how long a batch of some size must wait.
func (t *writeThrottle) delay(size int) time.Duration {
	after := t.written.Add(int64(size))
	before := after - int64(size)
	if after>>20 != before>>20 {
		t.sublevels.Store(t.measure())
	}
	excess := max(0, t.sublevels.Load()-throttleSublevels)
	return min(time.Duration(excess)*throttlePerMiB*time.Duration(size)>>20, maxThrottleDelay)
}
