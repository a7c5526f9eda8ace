package ranges

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
)

// An async commit, as in TiKV, is for a small transaction that writes every key that it has read.
// It has committed once each of its keys has an async lock, and its commit timestamp is the
// highest of those locks' timestamps. So its caller is answered after the prewrites, and the Commit
// at the primary only records what has happened.
//
// The primary's lock lists all the keys. Whoever finds the transaction abandoned sends PinLocks for
// them. If each has an async lock, it sends the Commit. If one has not, that range sees to it that
// the key never will, and the resolver sends AbortTxn to the primary.
//
// A coordinator that has no answer to some prewrite may not simply roll back. It first sends
// DemoteLock for one key, which makes that lock an ordinary one unless it has been pinned.
//
// A leader demotes the prewrites that it proposes behind a barrier, since their commit needs a
// timestamp from the oracle. A transaction with any ordinary lock goes on as in txn.go.

// asyncPrewrite applies an AsyncPrewrite or a DemotedPrewrite. The body of an OK result is the least
// timestamp at which the transaction may commit, or empty if it has an ordinary lock here.
func (w txnWrite) asyncPrewrite(kind mvcc.LockKind) Result {
	allLocked := true
	for _, m := range w.step.Mutations {
		if w.ownLock(m.Key) != nil {
			continue
		}
		allLocked = false
		if !w.Retry {
			break
		}
		// A resolver may have finished the commit. Its timestamp is above StartTS.
		if result, found := w.earlierAttempt(m.Key, w.step.StartTS.Timestamp()); found {
			return result
		}
	}
	if !allLocked {
		if result := w.prewrite(kind); result.Code != api.OK {
			return result
		}
	}
	var highest kv.Timestamp
	for _, m := range w.step.Mutations {
		lock := w.ownLock(m.Key)
		if !lock.IsAsync() {
			return Result{}
		}
		highest = highest.Max(lock.TS)
	}
	return Result{Body: highest.Append(nil)}
}

// pinLocks answers with the highest timestamp of the async locks on the step's keys, which can no
// longer be demoted. If a key has none, it answers Aborted.
func (w txnWrite) pinLocks() Result {
	if !w.step.Spans.Inside(w.state.Desc.Span) {
		return Result{Code: api.NotOneRange}
	}
	var highest kv.Timestamp
	for _, point := range w.step.Spans {
		lock := w.ownLock(point.Start)
		if !lock.IsAsync() {
			w.refuseLatePrewrites()
			return Result{Code: api.Aborted}
		}
		highest = highest.Max(lock.TS)
		w.changeKind(lock, mvcc.PinnedLock)
	}
	return Result{Body: highest.Append(nil)}
}

// demoteLock answers OK if the transaction has an ordinary lock on w.Key from now on.
func (w txnWrite) demoteLock() Result {
	lock := w.ownLock(w.Key)
	if lock == nil || lock.Kind == mvcc.PinnedLock {
		return keyResult(api.Blocked, w.Key)
	}
	w.changeKind(lock, mvcc.OrdinaryLock)
	return Result{}
}

// changeKind replaces a lock, since other goroutines may be reading it.
func (w txnWrite) changeKind(lock *mvcc.Lock, kind mvcc.LockKind) {
	changed := *lock
	changed.Kind = kind
	w.batch.dropLock(w.state, lock)
	w.batch.addLock(w.state, &changed)
}
