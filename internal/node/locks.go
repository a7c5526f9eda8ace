package node

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	txncommit "github.com/shardd/shardd/internal/commit"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/rpc"
)

// lockWaits is the requests that have met a lock.
type lockWaits []lockWait

type lockWait struct {
	call *rpc.Call
	lock *mvcc.Lock
	// resume goes on with a read. A write is answered instead, and its router sends it again.
	resume func()
}

func (w *lockWait) reason() string {
	return fmt.Sprintf("key %s is locked by a transaction", kv.Quote(w.lock.Key))
}

func (w *lockWait) answer() { w.call.Reply(api.Delay{Reason: w.reason()}.Response()) }

func (ws *lockWaits) add(w lockWait) {
	w.call.Waiting(w.reason())
	*ws = append(*ws, w)
}

// delay holds back the answer to a write that found key locked.
func (ws *lockWaits) delay(call *rpc.Call, locks mvcc.Locks, key []byte) {
	w := lockWait{call: call, lock: locks.On(key)}
	if w.lock == nil { // it went later in the same entry
		w.lock = &mvcc.Lock{Key: key}
	}
	ws.add(w)
}

// release runs after each entry, before any later one can lock the keys again.
func (ws *lockWaits) release(locks mvcc.Locks) {
	var free []lockWait
	*ws = slices.DeleteFunc(*ws, func(w lockWait) bool {
		if now := locks.On(w.lock.Key); now != nil && now.Txn == w.lock.Txn {
			return false
		}
		free = append(free, w)
		return true
	})
	for _, w := range free {
		if w.resume != nil {
			w.resume()
		} else {
			w.answer()
		}
	}
}

// end answers all. The janitor does so too, so that no router takes a wait for a failure.
func (ws *lockWaits) end() {
	for _, w := range *ws {
		w.answer()
	}
	*ws = nil
}

// lockRounds is how many of the janitor's rounds a transaction may last without a
// sign of life, before leaders finish it for its router.
const lockRounds = 4

// settler finishes the transactions whose routers have gone. Each has a task of its
// own, so one that is large, or whose anchor is away, holds up no other.
type settler struct {
	touched  map[kv.RequestID]int // the round of the last Touch, of those anchored here
	seen     map[kv.RequestID]int // the round that first found each one's locks
	settling map[kv.RequestID]bool
	round    int
	busy     bool // then seen belongs to a task
}

func (s *settler) alive(txn kv.RequestID) bool {
	_, ok := s.touched[txn]
	return ok
}

func (l *leader) touch(_ context.Context, txn kv.RequestID) (api.None, error) {
	return whileLeading(l, func() api.None {
		if l.settler.touched == nil {
			l.settler.touched = map[kv.RequestID]int{}
		}
		l.settler.touched[txn] = l.settler.round
		return api.None{}
	})
}

func (s *settler) tend(l *leader) {
	s.round++
	maps.DeleteFunc(s.touched, func(_ kv.RequestID, round int) bool { return s.round-round > lockRounds })
	switch state := &l.replica.state; {
	case s.busy:
	case !state.Locked:
		s.seen = nil
		if len(s.settling) == 0 {
			s.settling = nil
		}
	default:
		s.busy = true
		locks, round := state.Locks, s.round
		l.tasks.Go(func() {
			orphans := s.orphans(locks, round)
			l.host.Do(func() {
				s.busy = false
				for _, o := range orphans {
					s.settle(l.env, o)
				}
			})
		})
	}
}

// orphans returns the transactions that have been here for too long.
func (s *settler) orphans(locks mvcc.Locks, round int) (orphans []*txncommit.UnresolvedTxn) {
	var (
		byTxn = map[kv.RequestID]*txncommit.UnresolvedTxn{}
		seen  = map[kv.RequestID]int{}
		txn   kv.RequestID          // of the last lock: a large transaction's come in runs
		o     *txncommit.UnresolvedTxn // its own, or nil while it is young
	)
	for lock := range locks.Within(kv.Span{}) {
		if lock.Txn != txn {
			first, known := s.seen[lock.Txn]
			if !known {
				first = round
			}
			txn, o, seen[lock.Txn] = lock.Txn, byTxn[lock.Txn], first
			if o == nil && round-first >= lockRounds {
				o = &txncommit.UnresolvedTxn{Txn: txn, Primary: lock.Primary, StartTS: lock.StartTS, Spans: kv.Spans{kv.Point(lock.Key)}}
				orphans, byTxn[txn] = append(orphans, o), o
			}
		}
		switch {
		case o == nil || o.CommitTS != 0:
		case lock.IsTxnRecord(): // its spans hold the locks here too
			*o = txncommit.UnresolvedTxn{Txn: txn, Primary: lock.Key, CommitTS: lock.CommitTS, Spans: lock.Spans}
		default:
			o.Spans[0].End = lock.Key
		}
	}
	for _, o := range orphans {
		if o.CommitTS == 0 {
			o.Spans[0].End = kv.After(o.Spans[0].End)
		}
	}
	s.seen = seen
	return orphans
}

// settle runs on the loop. A later round finds whatever its task leaves.
func (s *settler) settle(e *env, o *txncommit.UnresolvedTxn) {
	if s.settling[o.Txn] {
		return
	}
	if s.settling == nil {
		s.settling = map[kv.RequestID]bool{}
	}
	s.settling[o.Txn] = true
	e.tasks.Go(func() {
		if committed, err := e.resolver.Resolve(e.tasks.Context(), o); err == nil && committed {
			e.log.Debug("abandoned transaction finished")
		} else if err == nil {
			e.log.Debug("abandoned transaction undone")
		}
		e.host.Do(func() { delete(s.settling, o.Txn) })
	})
}
