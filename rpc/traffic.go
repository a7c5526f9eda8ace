package rpc

import (
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
)

// trafficCounter works on whole frames, so a request costs it no clock reading and no lock.
type trafficCounter struct {
	began time.Time
	mu    sync.Mutex
	total api.Traffic
}

func (c *trafficCounter) count(responses []api.Response, now time.Time) {
	sent := now.Sub(c.began)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range responses {
		r, tally := &responses[i], &c.total.Reads
		if r.Origin.Op == api.OpWrite {
			tally = &c.total.Writes
		} else if r.Origin.Op > api.OpWrite || r.Code >= api.Waiting {
			continue
		}
		switch r.Code {
		case api.Redirect, api.Unknown, api.Busy:
			tally.Redirected++
		case api.Invalid, api.TooLarge, api.Refused, api.TooOld, api.OutcomeCollected, api.DiskFull:
			tally.Refused++
		default:
			tally.Served.Add(max(sent-r.Origin.Arrived, 0))
		}
	}
}

// Traffic returns what has been answered so far.
func (s *Sessions) Traffic() api.Traffic {
	s.traffic.mu.Lock()
	defer s.traffic.mu.Unlock()
	return s.traffic.total
}
