package sim

import (
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// ledger watches the network and the disks to learn which writes took effect,
// whatever their callers were told. A version that reaches any disk is committed.
type ledger struct {
	w *world
	// open holds the operations that have not yet been seen to send a write.
	open    map[intent]*operation
	byID    map[kv.RequestID]*operation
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

type application struct {
	id  kv.RequestID
	key string
}

func newLedger(w *world) *ledger {
	return &ledger{w, map[intent]*operation{}, map[kv.RequestID]*operation{}, map[application]kv.Timestamp{}}
}

func (l *ledger) sent(p *process, m rpc.Message) {
	frame, ok := m.(*rpc.RequestFrame)
	if !ok {
		return
	}
	for _, q := range frame.Requests {
		if q.Op != rpc.OpWrite {
			continue
		}
		w := kv.ReadWrite(wire.NewReader(q.Body))
		if w.Retry {
			l.w.reached["write retried in doubt"]++
		}
		if op := l.open[intent{p, w.Kind, string(w.Key), string(w.Value), w.Delta}]; op != nil && l.byID[w.ID] == nil {
			l.byID[w.ID] = op
		}
	}
}

func (l *ledger) written(batch store.Engine) {
	v := store.NewView(batch)
	for key, ver := range v.History(kv.Span{}) {
		a := application{ver.Writer, string(key)}
		first, again := l.applied[a]
		if again && first != ver.Stamp {
			l.w.failf("request %v wrote key %q twice, at %v and at %v", ver.Writer, key, first, ver.Stamp)
		}
		l.applied[a] = ver.Stamp
		if op := l.byID[ver.Writer]; op != nil && op.appliedAt == 0 {
			op.appliedAt = max(l.w.now, time.Nanosecond)
		}
	}
	if err := v.Close(); err != nil {
		l.w.failf("a batch holds an unreadable version: %v", err)
	}
}
