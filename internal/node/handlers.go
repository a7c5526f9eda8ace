package node

import (
	"context"
	"errors"
	"log/slog"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/rangeops"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system"
	"github.com/shardd/shardd/rpc"
)

// handler answers one method, on a task of its own. T is what the call is addressed to.
type handler[T any] struct {
	op    api.Op
	serve func(ctx context.Context, to T, call *rpc.Call) (api.Response, error)
}

// handleOn adapts a typed function. The method is there to fix the types.
func handleOn[T, Q, R any](m api.Method[Q, R], f func(context.Context, T, Q) (R, error)) handler[T] {
	return handler[T]{m.Op, func(ctx context.Context, to T, call *rpc.Call) (api.Response, error) {
		if err := call.Check(); err != nil {
			return api.Response{}, err
		}
		var q Q
		if err := wire.Unmarshal(call.Body, &q); err != nil {
			return api.Response{}, api.Malformed(err)
		}
		result, err := f(ctx, to, q)
		if packed, ok := any(&result).(*api.Packed); ok {
			return packedResponse(call, *packed, err)
		}
		return api.Response{Body: wire.Marshal(&result)}, err
	}}
}

var errCongested = errors.New("it has too many responses that clients have yet to take")

// packedResponse carries bulk data, unless too much of that is waiting to be sent.
func packedResponse(call *rpc.Call, body api.Packed, err error) (api.Response, error) {
	if err == nil && call.Congested(len(body)) {
		return api.Response{}, errCongested
	}
	return api.Response{Body: body}, err
}

// handle is handleOn for a function that already knows what it serves.
func handle[Q, R any](m api.Method[Q, R], f func(context.Context, Q) (R, error)) handler[struct{}] {
	return handleOn(m, func(ctx context.Context, _ struct{}, q Q) (R, error) { return f(ctx, q) })
}

// table finds the handler of an operation.
type table[T any] map[api.Op]handler[T]

type handlerTable = table[struct{}]

func handlers[T any](all ...handler[T]) table[T] {
	t := table[T]{}
	for _, h := range all {
		t[h.op] = h
	}
	return t
}

func (t table[T]) has(op api.Op) bool { return t[op].serve != nil }

func (t table[T]) serve(ctx context.Context, to T, call *rpc.Call) (api.Response, error) {
	if !t.has(call.Op) {
		return api.Response{}, api.UnknownOp(call.Op)
	}
	return t[call.Op].serve(ctx, to, call)
}

// nodeMethods takes the calls of all of a node's streams, and answers those that name no range.
type nodeMethods struct {
	tasks *sched.Group
	state *servingState
	log   *slog.Logger
	// always has the methods that a node answers even before it serves.
	always handlerTable
}

// handle takes the calls of one frame, and does not block. Those for ranges go to the Raft loop, in order.
func (m *nodeMethods) handle(calls []rpc.Call) {
	s, anyForRanges := m.state.server.Load(), false
	for i := range calls {
		call := &calls[i]
		if command := auditedCommandOf(&call.Request); command != nil {
			command.logWhenAnswered(m.log, call)
		}
		switch {
		case call.Range == 0:
			m.tasks.Go(func() { call.Reply(m.answer(call, s)) })
		case s == nil:
			call.Reply(errorResponse(m.state.whyNotServing()))
		default:
			anyForRanges = true
		}
	}
	if anyForRanges {
		s.loop.Dispatch(calls)
	}
}

func (m *nodeMethods) answer(call *rpc.Call, s *server) api.Response {
	methods := m.always
	if !methods.has(call.Op) {
		if s == nil {
			return errorResponse(m.state.whyNotServing())
		}
		methods = s.methods
	}
	response, err := methods.serve(m.tasks.Context(), struct{}{}, call)
	if err != nil {
		return errorResponse(err)
	}
	return response
}

// errorResponse carries an error that has nothing to do with routes.
func errorResponse(err error) api.Response {
	if response, final := api.Final(err); final {
		return response
	}
	return (&api.Hint{Reason: err.Error()}).Response(api.Redirect)
}

// rangeMethods answers the methods of ranges that have to wait. It implements replica.MethodRunner.
type rangeMethods struct {
	tasks        *sched.Group
	systemConfig system.Config
	readers      *clusterReaders
	ofAnyRange   table[*replica.Handle]
	ofUserRange  table[*replica.Handle]
	// ofSystemRange is that of the latest term in which this node has led it. It belongs to the loop.
	ofSystemRange handlerTable
}

// newRangeMethods takes the loop as a function, since that is made later, with these methods.
func newRangeMethods(ops *rangeops.Runner, loop func() *replica.Loop, readers *clusterReaders, systemConfig system.Config) *rangeMethods {
	return &rangeMethods{
		tasks:        systemConfig.Tasks,
		systemConfig: systemConfig,
		readers:      readers,
		ofAnyRange:   handlers(handleOn(api.Checksum, ops.CompareForUser)),
		ofUserRange: handlers(
			handleOn(api.Split, ops.SplitForUser),
			handleOn(api.Merge, ops.MergeForUser),
			handleOn(api.Freeze, rangeops.Freeze),
			handleOn(api.Unfreeze, rangeops.Unfreeze),
			handleOn(api.ReadChanges, func(ctx context.Context, h *replica.Handle, q api.ChangesRequest) (api.Packed, error) {
				return loop().Changes().Read(ctx, h, q)
			}),
		),
	}
}

// SystemLeaderStarted runs on the loop.
func (m *rangeMethods) SystemLeaderStarted(h *replica.Handle) {
	l := system.StartLeader(m.systemConfig, h)
	m.readers.latest.Store(&systemTerm{h, l.Readers})
	m.ofSystemRange = handlers(
		handle(api.GetTimestamp, l.Oracle.Next),
		handle(api.Lookup, l.RangeDirectory.Lookup),
		handle(api.Publish, l.RangeDirectory.Publish),
		handle(api.NewRangeID, l.RangeDirectory.NewRangeID),
		handle(api.Register, l.Registry.Register),
		handle(api.Overview, l.Registry.Overview),
		handle(api.ReportWaits, l.Deadlocks.Report),
		handle(api.Set, l.Registry.Set),
		handle(api.Decommission, l.Decommissioner.Decommission),
		handle(api.ProtectTimestamp, l.Readers.Protect),
		handle(api.OldestProtected, l.Readers.Oldest),
		handle(api.GetEpoch, l.Watchers.Epoch),
		handle(api.NoteBackup, system.NewBackupRegistry(h, m.systemConfig.Contents).Note),
		handle(api.NoteRestore, l.Watchers.NoteRestore),
		handle(api.SetHold, l.Watchers.SetHold),
		handle(api.ReleaseHold, l.Watchers.ReleaseHold),
		handle(api.ListHolds, l.Watchers.Holds),
	)
}

// RunMethod runs on the loop.
func (m *rangeMethods) RunMethod(h *replica.Handle, call *rpc.Call) {
	ofSystemRange := m.ofSystemRange
	m.tasks.Go(func() {
		var (
			response api.Response
			err      error
		)
		switch ctx := m.tasks.Context(); {
		case m.ofAnyRange.has(call.Op):
			response, err = m.ofAnyRange.serve(ctx, h, call)
		case h.RangeID() == kv.SystemRange:
			response, err = ofSystemRange.serve(ctx, struct{}{}, call)
		default:
			response, err = m.ofUserRange.serve(ctx, h, call)
		}
		if err != nil {
			h.Refuse(call, err)
		} else {
			call.Reply(response)
		}
	})
}
