package bench

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// schedule says when the calls of a phase are due, in time since its warm-up began.
//
// At a fixed rate, the n'th call is due at n/rate regardless of the other calls, and its latency
// counts from then. This avoids coordinated omission: a store that stalls is charged for every
// call that it delayed, and not only for those already sent. The callers' goroutines share one
// schedule.
type schedule struct {
	start time.Time
	end   time.Duration
	rate  int // zero for a closed loop
	taken atomic.Int64
}

func (s *schedule) now() time.Duration { return time.Since(s.start) }

// next waits until a call is due, for a caller that has been free since now. It returns false
// once the phase is over.
func (s *schedule) next(running context.Context, now time.Duration) (due time.Duration, ok bool) {
	if now >= s.end || running.Err() != nil {
		return 0, false
	}
	if s.rate == 0 {
		return now, true
	}
	due = s.due(s.taken.Add(1) - 1)
	if due > now && due < s.end {
		select {
		case <-time.After(due - now):
		case <-running.Done():
		}
	}
	return due, due < s.end
}

func (s *schedule) due(n int64) time.Duration {
	return time.Duration(math.Round(float64(n) * float64(time.Second) / float64(s.rate)))
}

// unsent reports the calls that fell due but were never made. It passes them to group in at most
// a thousand groups, each with the due time of its last call.
func (s *schedule) unsent(group func(calls int64, due time.Duration)) {
	n := s.taken.Load()
	total := int64(math.Ceil(s.end.Seconds() * float64(s.rate)))
	for size := (total-n)/1000 + 1; n < total; n += size {
		size = min(size, total-n)
		group(size, s.due(n+size-1))
	}
}
