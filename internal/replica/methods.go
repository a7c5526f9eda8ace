package replica

import (
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// loopMethods has the methods of a range that only use a leader's memory, and so need no
// task. A MethodRunner answers the others.
var loopMethods = map[api.Op]func(methodCall) error{
	api.RaiseBarrier.Op: onLoop(api.RaiseBarrier, serveRaiseBarrier),
	api.LowerBarrier.Op: onLoop(api.LowerBarrier, serveLowerBarrier),
	api.Claim.Op:        onLoop(api.Claim, serveClaim),
	api.TxnKeepalive.Op: onLoop(api.TxnKeepalive, serveTxnKeepalive),
	api.RenewLocks.Op:   onLoop(api.RenewLocks, serveRenewLocks),
	api.ReleaseLocks.Op: onLoop(api.ReleaseLocks, serveReleaseLocks),
	api.Unlock.Op:       onLoop(api.Unlock, serveUnlock),
	api.InspectLock.Op:  onLoop(api.InspectLock, serveInspectLock),
	api.RangeTime.Op:    onLoop(api.RangeTime, serveRangeTime),
	api.Transfer.Op:     onLoop(api.Transfer, serveTransfer),
	api.Colocate.Op:     onLoop(api.Colocate, serveColocate),
}

// methodCall is a call of one of those methods that has been admitted.
type methodCall struct {
	request
	leader  *leader
	exec    executor
	refuser *refuser
	locks   *lockService
}

// onLoop adapts a handler, which calls done now or later. The method is there to fix the types.
func onLoop[Q, R any](_ api.Method[Q, R], handler func(c methodCall, q Q, done func(R, error))) func(methodCall) error {
	return func(c methodCall) error {
		var q Q
		if err := wire.Unmarshal(c.Body, &q); err != nil {
			return api.Malformed(err)
		}
		handler(c, q, func(result R, err error) {
			if err != nil {
				c.refuser.refuse(c.request, err)
			} else {
				c.Reply(api.Response{Body: wire.Marshal(&result)})
			}
		})
		return nil
	}
}

func serveRaiseBarrier(c methodCall, q api.RaiseRequest, done func(api.Barrier, error)) {
	keys, err := decodeSpans(q.Spans)
	if err != nil {
		done(api.Barrier{}, err)
		return
	}
	c.leader.raiseBarrier(c.Call, q, keys, c.exec.tasks.Now(), done)
}

func serveLowerBarrier(c methodCall, q api.LowerRequest, done func(api.Lowered, error)) {
	c.leader.writes.lowerBarrier(c.Call, q, done)
}

func serveClaim(c methodCall, q api.ClaimRequest, done func(bool, error)) {
	r := wire.NewReader(q.Spans)
	spans := kv.ReadSpans(r)
	if r.Err() != nil {
		done(false, api.Malformed(r.Err()))
		return
	}
	c.leader.contention.claims.request(c.Call, q.Priority, spans, q.Wait, func(granted bool) { done(granted, nil) })
}

func serveTxnKeepalive(c methodCall, txn kv.RequestID, done func(api.None, error)) {
	c.leader.contention.txns.keepAlive(txn)
	done(api.None{}, nil)
}

func serveTransfer(c methodCall, q api.TransferRequest, done func(api.None, error)) {
	c.leader.confirm(func(err error) {
		if err == nil {
			err = c.leader.leadership.transferForUser(q.To, c.exec.tasks.Now(), c.exec.host.Live)
		}
		done(api.None{}, err)
	})
}

// serveColocate starts moving the right range of a merge to the left one's nodes.
func serveColocate(c methodCall, voters []kv.NodeID, done func(kv.Descriptor, error)) {
	l := c.leader
	desc := l.state.Desc
	if !desc.Members.Stable() || !slices.Equal(desc.Members.Voters(), voters) {
		l.operations.startMove(l.handle, voters, "to merge with its neighbour")
	}
	done(*desc, nil)
}
