package store

import (
	"sync/atomic"
	"time"
)

// When compactions fall behind, Pebble takes writes at full speed and then none at all,
// for long enough that the node loses its ranges. The brake slows them by degrees, until
// they come no faster than they are compacted.

const (
	// brakeDepth is the most sublevels in level 0 at which writes are not slowed.
	brakeDepth = 16
	// Each further one makes a MiB of writes wait this much longer.
	brakePerMiB = 8 * time.Millisecond
	// longestBrake is far short of what makes a disk count as stalled.
	longestBrake = time.Second
	// stopDepth is where Pebble stops writes after all.
	stopDepth = 200
)

type brake struct {
	measure func() (sublevels int32)
	depth   atomic.Int32 // measured anew with each MiB written
	written atomic.Int64
}

// delay returns how long a batch of some size must wait.
func (b *brake) delay(size int) time.Duration {
	if total := b.written.Add(int64(size)); total>>20 != (total-int64(size))>>20 {
		b.depth.Store(b.measure())
	}
	excess := max(0, b.depth.Load()-brakeDepth)
	return min(time.Duration(excess)*brakePerMiB*time.Duration(size)>>20, longestBrake)
}
