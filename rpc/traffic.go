package rpc

import (
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
)

// trafficCounter counts the reads and writes that a node answers. Each stream's sender task
// calls it for whole frames, so a request costs it no clock reading and no lock.
type trafficCounter struct {
	began time.Time
	mu    sync.Mutex
	total api.Traffic
}

func (c *trafficCounter) count(frame replies, now time.Time) {
	sent := now.Sub(c.began)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, from := range frame.origins {
		if from.waited {
			c.total.LockWaits++
			c.total.LockWaitTime += max(sent-from.arrived, 0)
		}
		if frame.responses[i].Code == api.Conflict {
			c.total.Conflicts++
		}
		var counts *api.Counts
		switch from.op.Info().Kind {
		case api.KindRead:
			counts = &c.total.Reads
		case api.KindWrite:
			counts = &c.total.Writes
		case api.KindMethod, api.KindWitness, api.KindUnknown: // the transport's own notices are among these
			continue
		}
		switch frame.responses[i].Code.Info().Outcome {
		case api.Served:
			counts.Served.Add(max(sent-from.arrived, 0))
		case api.Retryable:
			counts.Redirected++
		case api.Failed:
			counts.Refused++
		}
	}
}

func (c *trafficCounter) totals() api.Traffic {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.total
}
