package api

import (
	"math/bits"
	"time"
)

// Traffic counts the reads and writes that a node has answered since it started.
type Traffic struct {
	Reads, Writes Counts
	// Conflicts counts the validations and commits that found a transaction's reads changed.
	Conflicts uint64
	// LockWaits counts the attempts that waited for another transaction, for LockWaitTime in all.
	LockWaits    uint64
	LockWaitTime time.Duration
}

// Counts counts answers to one kind of request.
type Counts struct {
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

// Add counts one time.
func (l *Latencies) Add(d time.Duration) {
	l.Counts[min(bits.Len64(uint64(d/LatencyBound(0))), len(l.Counts)-1)]++
	l.Sum += d
}
