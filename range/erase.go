package ranges

import (
	"bytes"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// An Erase of a few keys writes their tombstones. One of many only stores an Erasure,
// which hides what lies beneath until that is collected. Either way the tombstone of
// its first key says how far it reached, for a retry to find.

const (
	maxTombstones = 4096
	// crowdedBytes is the size of erasures from which a range does not merge, and from
	// which an Erase that format 1 logged does nothing. Logs depend on it, so it is fixed.
	crowdedBytes = 64 << 10
)

func (es RangeTombstones) crowded() bool { return es.bytes >= crowdedBytes }

// erase answers with the bound that it reached.
func (w *write) erase() Result {
	s := w.s
	span := kv.Span{Start: w.Key, End: w.Value}.Intersect(s.Desc.Span)
	span = kv.Span{Start: bytes.Clone(span.Start), End: bytes.Clone(span.End)}
	done := Result{Body: span.End}
	if lock := s.Locks.First(span, kv.MaxTimestamp, false); lock != nil {
		return about(api.Busy, lock.Key)
	}
	keys, few := map[string]bool{}, int(min(w.Delta, maxTombstones))
	for key := range w.b.within(span) {
		keys[string(key)] = true
		if len(keys) > few {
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
	case w.format1 && s.RangeTombstones.crowded():
		return Result{} // the leader that proposed it is gone, so nobody waits for an answer
	default:
		erasure := RangeTombstone{span, w.stamp}
		erasure.save(w.b.writer())
		s.RangeTombstones = s.RangeTombstones.with(erasure)
	}
	record := w.version(nil)
	record.Value = span.End
	w.b.put(s, w.Key, record)
	return done
}
