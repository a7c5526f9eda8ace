package store

import (
	"testing"
	"time"
)

// A writer that could fill ten memtables a second meets compactions of every slower pace.
func TestThrottleMatchesWritesToCompactionsWithoutStopping(t *testing.T) {
	const batch, memtable, unthrottled = 256 << 10, 16 << 20, 160 << 20
	for _, compacted := range []float64{2 << 20, 10 << 20, 50 << 20, 2 * unthrottled} { // bytes a second
		backlog, lastMinute := 0.0, 0.0
		b := writeThrottle{measure: func() int32 { return int32(backlog / memtable) }}
		for now := time.Duration(0); now < time.Hour; {
			delay := b.delay(batch)
			took := delay + batch*time.Second/unthrottled
			backlog = max(0, backlog+batch-compacted*took.Seconds())
			now += took
			if now > time.Hour-time.Minute {
				lastMinute += batch
			}
			if b.measure() >= stopSublevels || delay > 0 && compacted > unthrottled {
				t.Fatalf("compacting %.0f bytes a second: a delay of %v at %d sublevels", compacted, delay, b.measure())
			}
		}
		if share := lastMinute / 60 / min(compacted, unthrottled); share < 0.9 || share > 1.1 {
			t.Errorf("compacting %.0f bytes a second: writes level off at %.2f of what is possible", compacted, share)
		}
	}
}
