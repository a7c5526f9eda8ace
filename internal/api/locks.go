package api

import (
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// OpLock takes the waiting locks of the LockRequest in Body. The answer is Locked while it has
// yet to get one: with that key if the wait has timed out, and empty if it is to ask again. Otherwise:
//
//   - To a request that does not wait, it has a packed bool for each key, set if that was granted.
//   - To a LockAndRead it is as to OpGetMany, or Conflict if a key is newer than Request.ReadTS.
const OpLock Op = 14

// Methods of waiting locks.
var (
	// RenewLocks keeps an owner's locks from lapsing. It returns the end of the range.
	RenewLocks = newMethod[kv.LockOwner, []byte](72, OpInfo{Name: "RenewLocks", Scope: ScopeUserRange, ServedWhileFrozen: true})
	// ReleaseLocks releases an owner's locks, other than the named ones. It returns the end of the range.
	ReleaseLocks = newMethod[kv.LockOwner, []byte](73, OpInfo{Name: "ReleaseLocks", Scope: ScopeUserRange})
	// Unlock releases an owner's lock on the request's key, or ends its wait for that.
	Unlock = newMethod[kv.LockOwner, None](74, OpInfo{Name: "Unlock", Scope: ScopeUserRange})
	// InspectLock says who holds and awaits the request's key.
	InspectLock = newMethod[None, LockState](75, OpInfo{Name: "InspectLock", Scope: ScopeUserRange})
	// TakeLocks has a node that used to lead some keys give up a page of their locks.
	TakeLocks = newMethod[TakeLocksRequest, LockHandover](76, OpInfo{Name: "TakeLocks", Scope: ScopeNode, NodeOnly: true})
	// ListLocks describes a node's lock table.
	ListLocks = newMethod[None, LockReport](77, OpInfo{Name: "ListLocks", Scope: ScopeNode})
	// ReportWaits gives the deadlock detector all of a node's long waits. It returns those
	// of the waiters that must give up.
	ReportWaits = newMethod[WaitReport, []kv.LockOwner](78, OpInfo{Name: "ReportWaits", Scope: ScopeSystemRange, NodeOnly: true})
)

// Limits on a LockRequest.
const (
	MaxLockKeys  = 1024
	MaxLockLabel = 200
)

// LockKind says what a lock is for.
type LockKind uint8

// The kinds of request.
const (
	// LockForTxn lasts until ReleaseLocks.
	LockForTxn LockKind = iota
	// LockAndRead is LockForTxn, followed by a read of the keys at Request.ReadTS.
	LockAndRead
	// LockNamed lasts until Unlock. No validation stands behind it, so a leader that may not
	// know all of its predecessor's locks grants none for a while.
	LockNamed
	// LockReclaim renews a LockNamed, or restores it at such a leader.
	LockReclaim
	lockKinds
)

// LockRequest asks for locks on keys of one range, in order, for Request.Owner.
type LockRequest struct {
	Kind LockKind
	Mode kv.LockMode
	// Wait is how long the owner may stay in a queue. With zero, it passes over the keys that are taken.
	Wait  time.Duration
	Label string
	Keys  [][]byte
}

// Encode returns q as a request's body.
func (q LockRequest) Encode() []byte {
	b := append(make([]byte, 0, 96), byte(q.Kind), byte(q.Mode))
	b = wire.AppendUint(b, uint64(q.Wait))
	b = wire.AppendBytes(b, []byte(q.Label))
	b = wire.AppendUint(b, uint64(len(q.Keys)))
	for _, key := range q.Keys {
		b = wire.AppendBytes(b, key)
	}
	return b
}

// DecodeLockRequest undoes Encode, and checks the request. Its keys alias body.
func DecodeLockRequest(body []byte) (LockRequest, error) {
	r := wire.NewReader(body)
	q := LockRequest{Kind: LockKind(r.Byte()), Mode: kv.LockMode(r.Byte()), Wait: time.Duration(r.Uint()), Label: string(r.Bytes())}
	q.Keys = make([][]byte, min(r.Count(2), MaxLockKeys))
	for i := range q.Keys {
		q.Keys[i] = r.Bytes()
		if err := kv.CheckKey(q.Keys[i]); err != nil {
			return q, err
		}
	}
	sound := q.Kind < lockKinds && q.Mode.Known() && q.Wait >= 0 && len(q.Label) <= MaxLockLabel && len(q.Keys) > 0
	if r.Err() != nil || !sound || (q.Kind == LockAndRead && q.Wait == 0) {
		return q, fmt.Errorf("%w: a request for locks is malformed", kv.ErrInvalid)
	}
	return q, nil
}

// LockParty is one owner's hold on a key, or its wait for one.
type LockParty struct {
	Owner  kv.LockOwner
	Client kv.ClientID
	Label  string
	// Age is how long the owner has had locks on the node. Only listings have it.
	Age  time.Duration
	Mode kv.LockMode
	// Named is set for a LockNamed.
	Named bool
}

// LockState is a key's holders, and its waiters in the order of their turns.
type LockState struct {
	Key              []byte
	Holders, Waiters []LockParty
}

// TakeLocksRequest is the request of TakeLocks, from the leader of Span in Term of Range.
type TakeLocksRequest struct {
	Span  kv.Span
	Range kv.RangeID
	Term  kv.Term
	// Generation is set after a transfer. A node that has not reached it may lack the locks of a merge.
	Generation kv.Generation
}

// LockHandover is the response of TakeLocks.
type LockHandover struct {
	Locks []LockState
	// More is set if another page follows.
	More bool
	// Incomplete is set if the node may itself not know all of the locks.
	Incomplete bool
}

// LockReport is the response of ListLocks.
type LockReport struct {
	// Locked counts the keys that are locked now, and Waiting the owners that wait.
	Locked, Waiting int
	// Waits, Timeouts and Deadlocks count the waits since the node started, and those that ended so.
	Waits, Timeouts, Deadlocks uint64
	// Locks has as many as fit a page, the awaited ones first.
	Locks []LockState
}

// WaitReport is the request of ReportWaits. It replaces the node's previous one.
type WaitReport struct {
	Node kv.NodeID
	// Waits has the latest wait first.
	Waits []LockWait
}

// LockWait is a waiter's edges in the wait-for graph.
type LockWait struct {
	Waiter   kv.LockOwner
	Blockers []kv.LockOwner
}
