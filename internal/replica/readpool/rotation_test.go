package readpool

import (
	"testing"
	"time"
)

func TestSlowerReadsAreSpreadOverMoreWorkers(t *testing.T) {
	var r rotation
	for _, c := range []struct {
		readTime time.Duration
		workers  int
	}{
		{time.Microsecond, 1},
		{35 * time.Microsecond, 5},
		{5 * time.Millisecond, workers},
		{time.Microsecond, 1},
	} {
		for range 20 * smoothing {
			r.observe(10, 10*c.readTime)
		}
		r.dealt = 0
		used := map[int]bool{}
		for range maxRun {
			used[r.next()] = true
		}
		if len(used) != c.workers {
			t.Errorf("%d reads of %v each went to %d workers, want %d", maxRun, c.readTime, len(used), c.workers)
		}
	}
}
