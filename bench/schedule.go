package bench

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// schedule says when the calls of a phase are due, in time since its warm-up began.
//
// At a fixed rate the n'th call is due at n/rate whatever became of the others, and
// its latency counts from then. A store that stalls is thus charged for every call
// that it held up, and not only for those that it had been sent.
type schedule struct {
	start time.Time
	end   time.Duration
	rate  int // zero for a closed loop
	taken atomic.Int64
}

func (s *schedule) now() time.Duration { return time.Since(s.start) }

// next waits until a call is due, for a caller that has been free since now. It
// fails once running has ended with the phase.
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

// unsent tells of the calls that were due and that no caller came to, in at most a
// thousand groups, each with the time at which its last was due.
func (s *schedule) unsent(group func(calls int64, due time.Duration)) {
	n, total := s.taken.Load(), int64(math.Ceil(s.end.Seconds()*float64(s.rate)))
	for size := (total-n)/1000 + 1; n < total; n += size {
		size = min(size, total-n)
		group(size, s.due(n+size-1))
	}
}
