package sim

import (
	"bytes"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// ledger watches the network and the disks to learn which writes took effect,
// whatever their callers were told. A version that reaches any disk is committed.
type ledger struct {
	w *world
	// open holds the operations whose writes may be sent.
	open    map[intent][]*operation
	byID    map[kv.RequestID]sending
	applied map[application]kv.Timestamp
}

// intent tells one client process's writes apart. Only its deletes can be alike.
type intent struct {
	p     *process
	kind  kv.WriteKind
	key   string
	value string
	delta int64
}

// sending is what a request ID stands for: one operation, or an erasure's many.
type sending struct {
	ops        []*operation
	erasesFrom []byte
}

type application struct {
	id  kv.RequestID
	key string
}

func newLedger(w *world) *ledger {
	return &ledger{w, map[intent][]*operation{}, map[kv.RequestID]sending{}, map[application]kv.Timestamp{}}
}

func (l *ledger) sent(p *process, w *kv.Write) {
	if w.Retry {
		l.w.reached["write retried in doubt"]++
	}
	var s sending
	switch {
	case w.Kind == kv.DeleteRange:
		s = sending{l.open[intent{p: p, kind: kv.DeleteRange}], w.Key}
	case w.Kind.IsTxnStep():
		step, _ := kv.DecodeTxnStep(w)
		for _, m := range step.Mutations {
			s.ops = append(s.ops, l.open[intent{p: p, kind: kv.OnePhaseCommit, value: string(m.Value)}]...)
		}
	default:
		s.ops = l.open[intent{p, w.Kind, string(w.Key), string(w.Value), w.Delta}]
	}
	if s.ops != nil && l.byID[w.ID].ops == nil {
		l.byID[w.ID] = s
	}
}

func (l *ledger) written(batch store.Engine) {
	v := store.NewView(batch)
	for key, ver := range v.History(kv.Span{}) {
		a := application{ver.Writer, string(key)}
		first, again := l.applied[a]
		if again && first != ver.TS {
			l.w.failf("request %v wrote key %q twice, at %v and at %v", ver.Writer, key, first, ver.TS)
		}
		l.applied[a] = ver.TS
		s := l.byID[ver.Writer]
		erased := kv.Span{Start: key, End: ver.Value} // as the first tombstone of an erasure says
		for _, op := range s.ops {
			if s.erasesFrom == nil {
				op.landed |= 1 << keyIndex(key)
			}
			if op.appliedAt == 0 && (s.erasesFrom == nil || bytes.Equal(key, s.erasesFrom) && erased.Contains([]byte(keys[op.accesses[0].key]))) {
				op.appliedAt, op.stamp = max(l.w.now, time.Nanosecond), ver.TS
			}
		}
	}
	if err := v.Close(); err != nil {
		l.w.failf("a batch holds an unreadable version: %v", err)
	}
}
