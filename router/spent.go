package router

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/base/kv"
)

// maxSpent bounds the verdicts that wait, and so those that one step carries.
const maxSpent = 256

// spent is verdicts that are waiting for a step to their range, which saves each
// a write of its own. Leaders find any that are lost on the way.
type spent struct {
	mu       sync.Mutex
	verdicts []kv.TxnRecordID // in order of anchor
}

func byAnchor(verdicts []kv.TxnRecordID) sorted[kv.TxnRecordID] {
	return sorted[kv.TxnRecordID]{verdicts, func(v kv.TxnRecordID) []byte { return v.Primary }}
}

// add reports whether there was room.
func (s *spent) add(v kv.TxnRecordID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.verdicts) == maxSpent {
		return false
	}
	i, _ := slices.BinarySearchFunc(s.verdicts, v, func(a, b kv.TxnRecordID) int { return bytes.Compare(a.Primary, b.Primary) })
	s.verdicts = slices.Insert(s.verdicts, i, v)
	return true
}

func (s *spent) take(span kv.Span) []kv.TxnRecordID {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := byAnchor(s.verdicts)
	first := len(s.verdicts) - len(all.from(span.Start))
	taken, _ := all.within(span, func(kv.TxnRecordID) int { return 0 })
	taken = slices.Clone(taken)
	s.verdicts = slices.Delete(s.verdicts, first, first+len(taken))
	return taken
}

// forgetSpent sends the verdicts that no step has taken.
func (db *DB) forgetSpent() {
	if verdicts := db.spent.take(kv.Span{}); len(verdicts) > 0 {
		db.tasks.Go(func() {
			ctx, cancel := db.tasks.WithTimeout(db.tasks.Context(), chorePatience)
			defer cancel()
			_ = db.forget(ctx, verdicts)
		})
	}
}

func (db *DB) forget(ctx context.Context, verdicts []kv.TxnRecordID) error {
	all := byAnchor(verdicts)
	return db.spread(ctx, all.seek, func(part kv.Span) (end []byte, err error) {
		w := kv.Write{Kind: kv.DropTxnRecords, ID: db.newID(), Key: part.Start}
		_, err = db.sendWrite(ctx, &w, func(span kv.Span) {
			var step kv.TxnStep
			step.ResolvedRecords, end = all.within(part.Intersect(span), func(kv.TxnRecordID) int { return 0 })
			w.Value = step.Encode()
		})
		return end, err
	})
}
