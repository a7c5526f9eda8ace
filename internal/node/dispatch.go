package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

var (
	errNoReplica = errors.New("no replica of the range is here")
	errNotLeader = errors.New("it does not lead the range")
	errNoLeader  = errors.New("it knows of no leader")
	errOldTerm   = errors.New("the range has a new leader")
	// errInDoubt answers what was proposed when leadership is lost.
	errInDoubt = errors.New("it lost its leadership with the command under way")
)

// request is a call for a range, decoded.
type request struct {
	*rpc.Call
	// where locates the range that the caller wants, if it has named another.
	where api.Target
}

// dispatch runs on the loop.
func (s *server) dispatch(calls []rpc.Call) {
	for i := range calls {
		if call := &calls[i]; call.Range != 0 {
			q := request{call, api.Target{Key: call.Key, Before: call.Op == api.Merge.Op}}
			if err := s.admit(&q); err != nil {
				s.table.refuse(q, err)
			}
		}
	}
}

// admit takes on a request, or says why not.
func (s *server) admit(q *request) error {
	if err := q.Check(); err != nil {
		return err
	}
	switch q.Op {
	case api.OpWrite:
		return s.admitWrite(q)
	case api.OpGet, api.OpGetMany, api.OpScan, api.OpValidate:
		return s.readers.admit(q)
	default:
		l, err := s.table.leaderFor(q)
		if err == nil {
			s.runMethod(l, *q)
		}
		return err
	}
}

// runMethod answers a method of a range on a task of its own.
func (s *server) runMethod(l *leader, q request) {
	s.tasks.Go(func() {
		response, err := l.answer(s.tasks.Context(), q.Call)
		if err == nil {
			q.Reply(response)
		} else {
			s.host.Do(func() { s.table.refuse(q, err) })
		}
	})
}

// answer runs a method of the leader's range.
func (l *leader) answer(ctx context.Context, call *rpc.Call) (api.Response, error) {
	switch op := call.Op; {
	case op == api.Transfer.Op:
		return run(ctx, call, api.Transfer, l.transfer)
	case op == api.Checksum.Op:
		return run(ctx, call, api.Checksum, l.checksum)
	case l.system != nil:
		return l.system.answer(ctx, call)
	case op == api.Split.Op:
		return run(ctx, call, api.Split, l.manualSplit)
	case op == api.Merge.Op:
		return run(ctx, call, api.Merge, l.manualMerge)
	case op == api.Colocate.Op:
		return run(ctx, call, api.Colocate, l.answerAlign)
	case op == api.Freeze.Op:
		return run(ctx, call, api.Freeze, l.answerFreeze)
	case op == api.Unfreeze.Op:
		return run(ctx, call, api.Unfreeze, l.answerThaw)
	case op == api.RaiseBarrier.Op:
		return run(ctx, call, api.RaiseBarrier, l.raiseBarrier)
	case op == api.LowerBarrier.Op:
		return run(ctx, call, api.LowerBarrier, l.lowerBarrier)
	case op == api.Claim.Op:
		return run(ctx, call, api.Claim, func(_ context.Context, q api.ClaimRequest) (bool, error) { return l.claim(call, q) })
	case op == api.TxnKeepalive.Op:
		return run(ctx, call, api.TxnKeepalive, l.touch)
	default:
		return api.Response{}, unknownOp(op)
	}
}

// answer runs a method of a node that belongs to a cluster.
func (s *server) answer(ctx context.Context, call *rpc.Call) (api.Response, error) {
	switch call.Op {
	case api.Status.Op:
		return run(ctx, call, api.Status, s.status)
	case api.Inspect.Op:
		return run(ctx, call, api.Inspect, s.inspect)
	case api.Digest.Op:
		return run(ctx, call, api.Digest, s.digest)
	case api.Quarantine.Op:
		return run(ctx, call, api.Quarantine, s.quarantine)
	case api.Instruct.Op:
		return run(ctx, call, api.Instruct, s.brief)
	case api.UnsafeRecover.Op:
		return run(ctx, call, api.UnsafeRecover, s.adopt)
	case api.AwaitFreeze.Op:
		return run(ctx, call, api.AwaitFreeze, s.awaitFreeze)
	default:
		return api.Response{}, unknownOp(call.Op)
	}
}

// run calls the handler of a method. The method is there to fix the types.
func run[Q, R any](ctx context.Context, call *rpc.Call, _ api.Method[Q, R], handler func(context.Context, Q) (R, error)) (api.Response, error) {
	if err := call.Check(); err != nil {
		return api.Response{}, err
	}
	var q Q
	if err := wire.Unmarshal(call.Body, &q); err != nil {
		return api.Response{}, malformed(err)
	}
	r, err := handler(ctx, q)
	return api.Response{Body: wire.Marshal(&r)}, err
}

func malformed(err error) error { return fmt.Errorf("%w: %w", kv.ErrInvalid, err) }

func unknownOp(op api.Op) error {
	return fmt.Errorf("%w: operation %d is not known here", kv.ErrInvalid, op)
}

// failure is the response for an error that has nothing to do with routes.
func failure(err error) api.Response {
	if response, final := api.Final(err); final {
		return response
	}
	return (&api.Hint{Reason: err.Error()}).Response(api.Redirect)
}

// leaderFor returns the leader of exactly the range that a request names.
func (t *table) leaderFor(q *request) (*leader, error) {
	r := t.byID[q.Range]
	switch {
	case r == nil || r.leaving:
		return nil, errNoReplica
	case r.quarantine != nil:
		return nil, errQuarantined
	case r.leader == nil:
		r.group.Wake()
		if r.group.Status().Leader == 0 {
			return nil, r.whyNoLeader()
		}
		return nil, errNotLeader
	}
	if err := r.leader.check(q); err != nil {
		return nil, err
	}
	r.stir()
	return r.leader, nil
}

// whyNoLeader blames the lack of a majority only if this node's heartbeats show one.
func (r *replica) whyNoLeader() error {
	members := r.state.Desc.Members
	if members.Quorum(func(m kv.Member) bool { return r.table.host.Live(m.Node) }) {
		return errNoLeader
	}
	return fmt.Errorf("%w, and cannot reach a majority of nodes %v", errNoLeader, members.Voters())
}

// check refuses a request that is not for the range as it is now.
func (l *leader) check(q *request) error {
	desc := l.replica.state.Desc
	switch {
	case l.over:
		return errNotLeader
	case q.Generation != desc.Generation:
		return ranges.ErrStale
	case desc.ID == kv.SystemRange:
		if q.Op <= api.OpWrite {
			return unknownOp(q.Op)
		}
	case !holds(desc.Span, q.where):
		return ranges.ErrStale
	case l.replica.state.Frozen && q.Op != api.Freeze.Op && q.Op != api.Unfreeze.Op:
		return ranges.ErrMerging
	}
	return nil
}

func holds(span kv.Span, t api.Target) bool {
	if t.Before {
		return kv.CompareEnds(t.Key, span.End) <= 0 && !(kv.Span{Start: span.Start, End: t.Key}).Empty()
	}
	return span.Contains(t.Key)
}

// refuse answers a request with an error, and with what is known here of its route.
func (t *table) refuse(q request, err error) {
	if response, final := api.Final(err); final {
		q.Reply(response)
		return
	}
	hint := api.Hint{Reason: err.Error()}
	named := t.byID[q.Range]
	if named != nil {
		hint.Routes = append(hint.Routes, named.route())
	}
	if q.Range == kv.SystemRange {
		hint.Routes = append(hint.Routes, api.Route{Desc: t.book.System()})
	} else if holder := t.holder(q.where); holder != nil && holder != named {
		hint.Routes = append(hint.Routes, holder.route())
	}
	hint.Addresses = t.book.Addresses(hint.Routes)
	code := api.Redirect
	if errors.Is(err, errInDoubt) {
		code = api.Unknown
	}
	q.Reply(hint.Response(code))
}
