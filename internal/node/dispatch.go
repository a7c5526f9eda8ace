package node

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/router"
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
	where router.Target
}

// dispatch runs on the loop.
func (s *server) dispatch(calls []rpc.Call) {
	for i := range calls {
		if call := &calls[i]; call.Range != 0 {
			q := request{call, router.Target{Key: call.Key, Before: call.Op == rpc.Merge.Op}}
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
	case rpc.OpWrite:
		return s.admitWrite(q)
	case rpc.OpGet, rpc.OpGetMany, rpc.OpScan, rpc.OpValidate:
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
func (l *leader) answer(ctx context.Context, call *rpc.Call) (rpc.Response, error) {
	switch op := call.Op; {
	case op == rpc.Transfer.Op:
		return run(ctx, call, rpc.Transfer, l.transfer)
	case op == rpc.Checksum.Op:
		return run(ctx, call, rpc.Checksum, l.checksum)
	case l.system != nil:
		return l.system.answer(ctx, call)
	case op == rpc.Split.Op:
		return run(ctx, call, rpc.Split, l.manualSplit)
	case op == rpc.Merge.Op:
		return run(ctx, call, rpc.Merge, l.manualMerge)
	case op == rpc.Align.Op:
		return run(ctx, call, rpc.Align, l.answerAlign)
	case op == rpc.Freeze.Op:
		return run(ctx, call, rpc.Freeze, l.answerFreeze)
	case op == rpc.Thaw.Op:
		return run(ctx, call, rpc.Thaw, l.answerThaw)
	case op == rpc.Raise.Op:
		return run(ctx, call, rpc.Raise, l.raiseBarrier)
	case op == rpc.Lower.Op:
		return run(ctx, call, rpc.Lower, l.lowerBarrier)
	case op == rpc.Claim.Op:
		return run(ctx, call, rpc.Claim, func(_ context.Context, q rpc.ClaimRequest) (bool, error) { return l.claim(call, q) })
	case op == rpc.Touch.Op:
		return run(ctx, call, rpc.Touch, l.touch)
	default:
		return rpc.Response{}, unknownOp(op)
	}
}

// answer runs a method of a node that belongs to a cluster.
func (s *server) answer(ctx context.Context, call *rpc.Call) (rpc.Response, error) {
	switch call.Op {
	case rpc.Status.Op:
		return run(ctx, call, rpc.Status, s.status)
	case rpc.Inspect.Op:
		return run(ctx, call, rpc.Inspect, s.inspect)
	case rpc.Digest.Op:
		return run(ctx, call, rpc.Digest, s.digest)
	case rpc.Quarantine.Op:
		return run(ctx, call, rpc.Quarantine, s.quarantine)
	case rpc.Brief.Op:
		return run(ctx, call, rpc.Brief, s.brief)
	case rpc.Adopt.Op:
		return run(ctx, call, rpc.Adopt, s.adopt)
	case rpc.AwaitFreeze.Op:
		return run(ctx, call, rpc.AwaitFreeze, s.awaitFreeze)
	default:
		return rpc.Response{}, unknownOp(call.Op)
	}
}

// run calls the handler of a method. The method is there to fix the types.
func run[Q, R any](ctx context.Context, call *rpc.Call, _ rpc.Method[Q, R], handler func(context.Context, Q) (R, error)) (rpc.Response, error) {
	if err := call.Check(); err != nil {
		return rpc.Response{}, err
	}
	var q Q
	if err := wire.Unmarshal(call.Body, &q); err != nil {
		return rpc.Response{}, malformed(err)
	}
	r, err := handler(ctx, q)
	return rpc.Response{Body: wire.Marshal(&r)}, err
}

func malformed(err error) error { return fmt.Errorf("%w: %w", kv.ErrInvalid, err) }

func unknownOp(op rpc.Op) error {
	return fmt.Errorf("%w: operation %d is not known here", kv.ErrInvalid, op)
}

// failure is the response for an error that has nothing to do with routes.
func failure(err error) rpc.Response {
	if response, final := rpc.Final(err); final {
		return response
	}
	return (&rpc.Hint{Reason: err.Error()}).Response(rpc.Redirect)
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
		if q.Op <= rpc.OpWrite {
			return unknownOp(q.Op)
		}
	case !holds(desc.Span, q.where):
		return ranges.ErrStale
	case l.replica.state.Frozen && q.Op != rpc.Freeze.Op && q.Op != rpc.Thaw.Op:
		return ranges.ErrMerging
	}
	return nil
}

func holds(span kv.Span, t router.Target) bool {
	if t.Before {
		return kv.CompareEnds(t.Key, span.End) <= 0 && !(kv.Span{Start: span.Start, End: t.Key}).Empty()
	}
	return span.Contains(t.Key)
}

// refuse answers a request with an error, and with what is known here of its route.
func (t *table) refuse(q request, err error) {
	if response, final := rpc.Final(err); final {
		q.Reply(response)
		return
	}
	hint := rpc.Hint{Reason: err.Error()}
	named := t.byID[q.Range]
	if named != nil {
		hint.Routes = append(hint.Routes, named.route())
	}
	if q.Range == kv.SystemRange {
		hint.Routes = append(hint.Routes, rpc.Route{Desc: t.book.System()})
	} else if holder := t.holder(q.where); holder != nil && holder != named {
		hint.Routes = append(hint.Routes, holder.route())
	}
	hint.Addresses = t.book.Addresses(hint.Routes)
	code := rpc.Redirect
	if errors.Is(err, errInDoubt) {
		code = rpc.Unknown
	}
	q.Reply(hint.Response(code))
}
