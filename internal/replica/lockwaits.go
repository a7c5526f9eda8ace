package replica

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
)

// waiter is a call that can be kept waiting: an *rpc.Call.
type waiter interface {
	// Waiting tells the client what the call waits for, in case its deadline comes first.
	Waiting(reason string)
	Reply(api.Response)
	Client() kv.ClientID
}

// nobody is the waiter of a request that has a timeout of its own, and needs no answer before that.
type nobody struct{}

func (nobody) Waiting(string)      {}
func (nobody) Reply(api.Response)  {}
func (nobody) Client() kv.ClientID { return 0 }

// lockLookup returns the lock on a key, or nil. It is mvcc.Locks.On.
type lockLookup func(key []byte) *mvcc.Lock

// lockWaits holds the requests that have met a transaction's lock, until that lock is gone.
type lockWaits struct{ waits []lockWait }

type lockWait struct {
	call waiter
	lock *mvcc.Lock
	// resume goes on with a read. A write has none: it is told to try again.
	resume func()
}

func (w *lockWait) reason() string {
	return fmt.Sprintf("key %s is locked by a transaction", kv.Quote(w.lock.Key))
}

func (w *lockWait) tellToRetry() {
	w.call.Reply(api.Delay{Reason: w.reason(), Contended: true}.Response())
}

func (ws *lockWaits) empty() bool { return len(ws.waits) == 0 }

// addRead calls resume once the lock is gone.
func (ws *lockWaits) addRead(call waiter, lock *mvcc.Lock, resume func()) {
	ws.add(lockWait{call, lock, resume})
}

// addWrite holds back the answer to a write that found key locked as it applied.
func (ws *lockWaits) addWrite(call waiter, lockOn lockLookup, key []byte) {
	lock := lockOn(key)
	if lock == nil { // a later write of the same entry has removed it
		lock = &mvcc.Lock{Key: key}
	}
	ws.add(lockWait{call: call, lock: lock})
}

func (ws *lockWaits) add(w lockWait) {
	w.call.Waiting(w.reason())
	ws.waits = append(ws.waits, w)
}

// release ends the waits whose locks are gone. It runs after each entry, before a later
// one can lock the keys again.
func (ws *lockWaits) release(lockOn lockLookup) {
	var freed []lockWait
	ws.waits = slices.DeleteFunc(ws.waits, func(w lockWait) bool {
		if current := lockOn(w.lock.Key); current != nil && current.Txn == w.lock.Txn {
			return false
		}
		freed = append(freed, w)
		return true
	})
	for _, w := range freed {
		if w.resume != nil {
			w.resume()
		} else {
			w.tellToRetry()
		}
	}
}

// answerAll tells every request to try again. Each scan does so, so that no client takes
// a long wait for a failure.
func (ws *lockWaits) answerAll() {
	for _, w := range ws.waits {
		w.tellToRetry()
	}
	ws.waits = nil
}
