package expiry

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/base/kv"
)

const (
	// entryOverhead is about the memory of an entry, beyond its key.
	entryOverhead = 64
	// unknown is the bound on deadlines that have not been read yet.
	unknown kv.WallTime = 1
)

// agenda is what a leader knows of its range's deadlines. They are stored in key order, so
// finding the earliest takes a scan. An agenda keeps what one scan has found of the near
// future, and of the rest only a bound.
//
// The invariant is that every stored deadline is in soon, or is not before later. An entry
// may be out of date, which the log finds out. It is safe for concurrent use.
type agenda struct {
	mu sync.Mutex
	// soon is ordered by deadline. It takes those before horizon, and at most maxBytes.
	soon            *btree.BTreeG[kv.KeyDeadline]
	bytes, maxBytes int
	horizon         kv.WallTime
	// later is zero if soon has all deadlines.
	later kv.WallTime
}

func newAgenda() *agenda {
	byDeadline := func(a, b kv.KeyDeadline) bool {
		return a.Deadline < b.Deadline || (a.Deadline == b.Deadline && bytes.Compare(a.Key, b.Key) < 0)
	}
	return &agenda{soon: btree.NewBTreeGOptions(byDeadline, btree.Options{NoLocks: true}), later: unknown}
}

// earlier returns the earlier of two deadlines, of which zero is never.
func earlier(a, b kv.WallTime) kv.WallTime { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// add takes in deadlines, and copies the keys that it keeps. It returns the bound on those that it does not list.
func (a *agenda) add(deadlines ...kv.KeyDeadline) (later kv.WallTime) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, d := range deadlines {
		if d.Deadline >= a.horizon {
			a.later = earlier(a.later, d.Deadline)
			continue
		}
		if _, listed := a.soon.Set(kv.KeyDeadline{Key: bytes.Clone(d.Key), Deadline: d.Deadline}); !listed {
			a.bytes += len(d.Key) + entryOverhead
		}
		for a.bytes > a.maxBytes && a.soon.Len() > 1 {
			last, _ := a.soon.PopMax()
			a.bytes -= len(last.Key) + entryOverhead
			a.horizon = last.Deadline
			a.later = earlier(a.later, last.Deadline)
		}
	}
	return a.later
}

// beginScan empties the agenda. The caller must then open a view, and add all of its deadlines or call forget.
func (a *agenda) beginScan(horizon kv.WallTime, maxBytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.soon.Clear()
	a.bytes, a.maxBytes = 0, maxBytes
	a.horizon, a.later = horizon, 0
}

// forget notes that some deadlines are neither listed nor bounded, so that a scan is due.
func (a *agenda) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.later = unknown
}

// next returns the earliest time at which there may be work, or zero if there are no deadlines.
func (a *agenda) next() kv.WallTime {
	a.mu.Lock()
	defer a.mu.Unlock()
	first, _ := a.soon.Min()
	return earlier(first.Deadline, a.later)
}

// unread reports whether nothing is known, not even that the range has deadlines.
func (a *agenda) unread() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.later == unknown && a.soon.Len() == 0
}

// takeDue removes a batch of the earliest keys that are due, and returns them in key order.
// It reports whether the batch is full.
func (a *agenda) takeDue(now kv.WallTime) (keys [][]byte, full bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	first, _ := a.soon.Min()
	maxKeys := batchKeys << min(max(first.Deadline.Until(now)/backlogStep, 0), maxDoublings)
	for size := 0; !full; full = len(keys) == maxKeys || size >= batchBytes {
		first, ok := a.soon.Min()
		if !ok || first.Deadline > now {
			break
		}
		a.soon.PopMin()
		a.bytes -= len(first.Key) + entryOverhead
		size += len(first.Key)
		keys = append(keys, first.Key)
	}
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal), full
}
