package ranges

import (
	"bytes"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
)

// A DeleteRange of a few keys writes a tombstone for each. One of many keys stores only a
// range tombstone, which hides the older versions until GC deletes them. Either way it also
// writes a tombstone at its first key, whose value says how far it reached, for a retry
// to find.

const (
	// maxPointTombstones is the most keys that a DeleteRange deletes one by one.
	maxPointTombstones = 4096
	// rangeTombstoneLimit is the size of range tombstones from which a range does not merge,
	// and from which a DeleteRange that storage format 1 logged does nothing. The outcome of
	// logged entries depends on it, so it must never change.
	rangeTombstoneLimit = 64 << 10
)

func tooMany(tombstones mvcc.RangeTombstones) bool { return tombstones.Bytes() >= rangeTombstoneLimit }

// deleteRange deletes the part of w's span that lies in this range. The body of its result
// is the end of that part.
func (w *write) deleteRange() Result {
	s := w.state
	span := kv.Span{Start: w.Key, End: w.Value}.Intersect(s.Desc.Span)
	// A range tombstone outlives the entry, and must not keep all of it in memory.
	span = kv.Span{Start: bytes.Clone(span.Start), End: bytes.Clone(span.End)}
	if lock := s.Locks.First(span, kv.MaxTimestamp, false); lock != nil {
		return keyResult(api.Busy, lock.Key)
	}

	limit := int(min(w.Delta, maxPointTombstones))
	keys := map[string]bool{}
	for key := range w.batch.data.Within(span) {
		keys[string(key)] = true
		if len(keys) > limit {
			break
		}
	}
	switch {
	case len(keys) == 0:
		return Result{Body: span.End}
	case len(keys) <= limit:
		delete(keys, string(w.Key)) // its tombstone is written below
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			if _, exists := w.batch.get(s, []byte(key)); exists {
				w.batch.put(s, []byte(key), w.newVersion(nil))
			}
		}
	case w.format1 && tooMany(s.RangeTombstones):
		return Result{} // the leader that proposed it is gone, so nobody waits for an answer
	default:
		tombstone := mvcc.RangeTombstone{Span: span, TS: w.ts}
		tombstone.Save(w.batch.Writer())
		s.RangeTombstones = s.RangeTombstones.With(tombstone)
		w.outcome.Recording = Recording{}
	}

	first := w.newVersion(nil)
	first.Value = span.End
	w.batch.put(s, w.Key, first)
	return Result{Body: span.End}
}
