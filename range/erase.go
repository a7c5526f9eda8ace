package ranges

import (
	"bytes"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/rpc"
)

// An Erase of a few keys writes their tombstones. One of many only notes its span
// and stamp in the range's shape, which hides what lies beneath until that is
// collected. Either way the tombstone of its first key says how far it reached,
// for a retry to find.

const (
	maxTombstones = 4096
	// erasureBytes bounds what every read must look through, and a snapshot's header
	// must hold. Past it an Erase waits, and so does a merge, which may double it.
	erasureBytes    = 64 << 10
	erasureOverhead = 32
)

// Erasure hides the versions in Span that are stamped below Stamp.
type Erasure struct {
	Span  kv.Span
	Stamp kv.Timestamp
}

// Erasures is never changed in place.
type Erasures []Erasure

func (es Erasures) crowded() bool {
	size := 0
	for _, e := range es {
		size += len(e.Span.Start) + len(e.Span.End) + erasureOverhead
	}
	return size >= erasureBytes
}

// last returns when key was last erased, up to a timestamp, or zero.
func (es Erasures) last(key []byte, at kv.Timestamp) (stamp kv.Timestamp) {
	for i := range es {
		if e := &es[i]; !at.Less(e.Stamp) && e.Span.Contains(key) {
			stamp = stamp.Max(e.Stamp)
		}
	}
	return stamp
}

// between returns a key of span that was erased in (after, through], if any was.
func (es Erasures) between(span kv.Span, after, through kv.Timestamp) []byte {
	for _, e := range es {
		if after.Less(e.Stamp) && !through.Less(e.Stamp) && e.Span.Overlaps(span) {
			return e.Span.Intersect(span).Start
		}
	}
	return nil
}

// keep returns the parts of the erasures that lie in span and are above a timestamp.
func (es Erasures) keep(span kv.Span, above kv.Timestamp) (kept Erasures) {
	for _, e := range es {
		if above.Less(e.Stamp) && e.Span.Overlaps(span) {
			kept = append(kept, Erasure{e.Span.Intersect(span), e.Stamp})
		}
	}
	return kept
}

// erase answers with the bound that it reached.
func (w *write) erase() Result {
	s := w.s
	span := kv.Span{Start: w.Key, End: w.Value}.Intersect(s.Desc.Span)
	span = kv.Span{Start: bytes.Clone(span.Start), End: bytes.Clone(span.End)}
	done := Result{Body: span.End}
	if lock := s.Locks.First(span, kv.Newest, false); lock != nil {
		return about(rpc.Busy, lock.Key)
	}
	keys, few := map[string]bool{}, int(min(w.Delta, maxTombstones))
	for key := range w.b.within(span) {
		if keys[string(key)] = true; len(keys) > few {
			break
		}
	}
	switch {
	case len(keys) == 0:
		return done
	case len(keys) <= few:
		delete(keys, string(w.Key))
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			if _, exists := w.b.current(s, []byte(key)); exists {
				w.b.put(s, []byte(key), w.version(nil))
			}
		}
	case s.Erasures.crowded():
		return Result{Code: rpc.Busy}
	default:
		s.Erasures, w.e.Reshaped = append(slices.Clip(s.Erasures), Erasure{span, w.stamp}), true
	}
	record := w.version(nil)
	record.Value = span.End
	w.b.put(s, w.Key, record)
	return done
}
