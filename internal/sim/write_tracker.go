package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// writeTracker watches the network and the disks to learn which writes took effect,
// whatever their callers were told. A version that reaches any disk is committed.
type writeTracker struct {
	w *world
	// open holds the operations whose writes may be sent.
	open    map[writeIdentity][]*operation
	byID    map[kv.RequestID]sentRequest
	applied map[appliedWrite]kv.Timestamp
	// committed is what watchers are checked against.
	committed *committedWrites
	expiries  expiryTracker
}

// writeIdentity tells one client process's writes apart. Only its deletes can be alike.
type writeIdentity struct {
	p     *process
	kind  kv.WriteKind
	key   string
	value string
	delta int64
}

// sentRequest is what a request ID stands for: one operation, or one for each key of a
// DeleteRange or of a batch of PutMany.
type sentRequest struct {
	ops         []*operation
	deletesFrom []byte
}

type appliedWrite struct {
	id  kv.RequestID
	key string
}

func newWriteTracker(w *world) *writeTracker {
	return &writeTracker{w, map[writeIdentity][]*operation{}, map[kv.RequestID]sentRequest{}, map[appliedWrite]kv.Timestamp{}, newCommittedWrites(), newExpiryTracker(w)}
}

func (l *writeTracker) sent(p *process, w *kv.Write) {
	if w.Retry {
		l.w.reached["write retried in doubt"]++
	}
	l.committed.sent(w)
	l.expiries.sent(w)
	var s sentRequest
	switch {
	case w.Kind == kv.DeleteRange:
		s = sentRequest{l.open[writeIdentity{p: p, kind: kv.DeleteRange}], w.Key}
	case w.Kind.IsTxnStep():
		step, _ := kv.DecodeTxnStep(w)
		for _, m := range step.Mutations {
			s.ops = append(s.ops, l.open[writeIdentity{p: p, kind: kv.OnePhaseCommit, value: string(m.Value)}]...)
		}
		s.ops = slices.Compact(s.ops) // a transaction may be known by several of its values
	default:
		s.ops = l.open[writeIdentity{p, w.Kind, string(w.Key), string(w.Value), w.Delta}]
	}
	if s.ops != nil && l.byID[w.ID].ops == nil {
		l.byID[w.ID] = s
	}
}

// written takes a batch's versions in the order in which they took effect. The engine
// holds those of a key newest first.
func (l *writeTracker) written(batch store.Engine) {
	type keyVersion struct {
		key []byte
		ver store.Version
	}
	var versions []keyVersion
	v := store.NewView(batch)
	for key, ver := range v.History(kv.Span{}) {
		ver.Value = bytes.Clone(ver.Value)
		versions = append(versions, keyVersion{bytes.Clone(key), ver})
	}
	if err := v.Close(); err != nil {
		l.w.failf("a batch holds an unreadable version: %v", err)
	}
	slices.SortStableFunc(versions, func(a, b keyVersion) int { return a.ver.TS.Compare(b.ver.TS) })
	for _, next := range versions {
		l.versionWritten(next.key, &next.ver)
	}
}

func (l *writeTracker) versionWritten(key []byte, ver *store.Version) {
	a := appliedWrite{ver.Writer, string(key)}
	first, again := l.applied[a]
	if again && first != ver.TS {
		l.w.failf("request %v wrote key %q twice, at %v and at %v", ver.Writer, key, first, ver.TS)
	}
	l.applied[a] = ver.TS
	l.committed.written(key, ver)
	if !again {
		l.expiries.written(key, ver)
	}
	s := l.byID[ver.Writer]
	deleted := kv.Span{Start: key, End: ver.Value} // as the first tombstone of a DeleteRange says
	for _, op := range s.ops {
		if s.deletesFrom == nil && len(s.ops) > 1 && op.accesses[0].key != keyIndex(key) {
			continue // it is another key of the batch
		}
		if s.deletesFrom == nil {
			op.appliedKeys |= 1 << keyIndex(key)
		}
		if op.appliedAt == 0 && (s.deletesFrom == nil || bytes.Equal(key, s.deletesFrom) && deleted.Contains([]byte(keys[op.accesses[0].key]))) {
			op.appliedAt = max(l.w.now, time.Nanosecond)
			op.commitTS = ver.TS
		}
	}
}
