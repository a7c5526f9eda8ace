package rpc

import (
	"math/bits"
	"sync"
	"time"
)

// Traffic counts the reads and writes that a node has answered since it started.
type Traffic struct {
	Reads, Writes Tally
}

// Tally counts answers to one kind of request.
type Tally struct {
	// Served requests got their result, be it an absent key or a conflict.
	Served Latencies
	// Redirected ones are to be tried again, here or elsewhere.
	Redirected uint64
	// Refused ones ended in an error.
	Refused uint64
}

// Latencies is a histogram of the time from a request's arrival until its answer is sent.
type Latencies struct {
	// Counts[i] is of times under LatencyBound(i), and in no earlier count. The last has no bound.
	Counts [18]uint64
	Sum    time.Duration
}

// LatencyBound doubles from 125 µs to about 8 s.
func LatencyBound(i int) time.Duration { return 125 * time.Microsecond << i }

// Total returns how many times there are.
func (l *Latencies) Total() (n uint64) {
	for _, count := range l.Counts {
		n += count
	}
	return n
}

func (l *Latencies) add(d time.Duration) {
	l.Counts[min(bits.Len64(uint64(d/LatencyBound(0))), len(l.Counts)-1)]++
	l.Sum += d
}

// origin is what a response remembers of its request, and does not send.
type origin struct {
	op      Op
	arrived time.Duration // since the counter began
}

// trafficCounter works on whole frames, so a request costs it no clock reading and no lock.
type trafficCounter struct {
	began time.Time
	mu    sync.Mutex
	total Traffic
}

func (c *trafficCounter) count(responses []Response, now time.Time) {
	sent := now.Sub(c.began)
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range responses {
		r, tally := &responses[i], &c.total.Reads
		if r.origin.op == OpWrite {
			tally = &c.total.Writes
		} else if r.origin.op > OpWrite || r.Code >= waiting {
			continue
		}
		switch r.Code {
		case Redirect, Unknown, Busy:
			tally.Redirected++
		case Invalid, TooLarge, Refused, TooOld, Forgotten, DiskFull:
			tally.Refused++
		default:
			tally.Served.add(max(sent-r.origin.arrived, 0))
		}
	}
}

// Traffic returns what has been answered so far.
func (s *Sessions) Traffic() Traffic {
	s.traffic.mu.Lock()
	defer s.traffic.mu.Unlock()
	return s.traffic.total
}
