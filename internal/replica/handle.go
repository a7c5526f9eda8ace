package replica

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/raftcmd"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

// Handle is how a task reaches one leader. Its methods run on the task, and block unless
// they say otherwise. Those that return an error return ErrNotLeader once the term has ended.
type Handle struct {
	replica *replica
	leader  *leader
	exec    executor
	refuser *refuser
	copies  *copyGuard
	// boundsTurn lets one split or merge run at a time.
	boundsTurn *sched.Budget
}

func newHandle(r *replica, l *leader, exec executor, refuser *refuser, copies *copyGuard) *Handle {
	return &Handle{replica: r, leader: l, exec: exec, refuser: refuser, copies: copies, boundsTurn: sched.NewBudget(exec.tasks, 1)}
}

// RangeID does not block.
func (h *Handle) RangeID() kv.RangeID { return h.replica.id }

// whileLeading runs f on the loop, unless the term has ended.
func whileLeading[T any](h *Handle, f func() T) (T, error) {
	return call(h.exec, func() (result T, err error) {
		if h.leader.ended {
			return result, ErrNotLeader
		}
		return f(), nil
	})
}

// State returns the range's applied state. Another node may have been elected meanwhile.
func (h *Handle) State() (ranges.State, error) {
	return whileLeading(h, func() ranges.State { return h.leader.state })
}

// ConfirmedState returns a state that has everything that was acknowledged before the call.
func (h *Handle) ConfirmedState() (ranges.State, error) {
	return await(h.exec, func(resolve func(ranges.State, error)) {
		h.leader.confirm(func(err error) { resolve(h.leader.state, err) })
	})
}

// Propose logs a command, and returns its effect once it has applied. If the state machine
// refuses it, there is both an effect and an error.
func Propose[C raftcmd.Command](h *Handle, command C) (*apply.Effect, error) {
	data := raftcmd.Encode(command)
	return h.propose(func() (kv.Position, error) { return h.leader.group.Propose(data, true) })
}

// ChangeMembers is Propose for one step of a change of membership.
func (h *Handle) ChangeMembers(command ranges.ChangeMembers) error {
	data := raftcmd.Encode(command)
	_, err := h.propose(func() (kv.Position, error) { return h.leader.group.ProposeMembers(command.Members, data) })
	return err
}

func (h *Handle) propose(appendEntry func() (kv.Position, error)) (*apply.Effect, error) {
	return await(h.exec, func(resolve func(*apply.Effect, error)) { h.leader.writes.proposeCommand(appendEntry, resolve) })
}

// Health is what a leader knows of its range's members.
type Health struct {
	Desc *kv.Descriptor
	// Lagging is the followers that are down or behind.
	Lagging []kv.NodeID
	// MoveStalled is set if a node that is joining or leaving is down or full.
	MoveStalled bool
	// Disputed is set if no majority agrees with the leader's replica.
	Disputed bool
}

// Health returns it as it is now.
func (h *Handle) Health() (Health, error) {
	return whileLeading(h, func() Health {
		l, host := h.leader, h.exec.host
		stalled := func(m kv.Member) bool { return m.Role != kv.Voter && (!host.Live(m.Node) || host.Full(m.Node)) }
		return Health{
			Desc: l.state.Desc, Lagging: l.group.Lagging(),
			MoveStalled: slices.ContainsFunc(l.state.Desc.Members, stalled), Disputed: l.comparisons.disputed,
		}
	})
}

// TransferLeadership starts a transfer. Its error is never nil: it says why the node does not lead yet.
func (h *Handle) TransferLeadership(to kv.NodeID, reason string) error {
	return h.exec.run(func() error {
		if h.leader.ended {
			return ErrNotLeader
		}
		return h.leader.leadership.tryTransfer(to, reason)
	})
}

// ChangeBounds runs a split or a merge, one at a time, on a confirmed state that is not
// frozen. The range counts as busy meanwhile.
func (h *Handle) ChangeBounds(ctx context.Context, change func(*ranges.State) error) error {
	end, err := whileLeading(h, h.leader.operations.beginSplitOrMerge)
	if err != nil {
		return err
	}
	defer end()
	if err := h.boundsTurn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.boundsTurn.Release(1)
	state, err := h.ConfirmedState()
	if err != nil {
		return err
	}
	if state.Frozen {
		return ranges.ErrMerging
	}
	return change(&state)
}

// BeginComparison tells the leader that its replicas are being compared. It does not block.
func (h *Handle) BeginComparison(periodic bool) Comparison {
	l := h.leader
	c := Comparison{exec: h.exec, member: l.member, schedule: &l.comparisons, activity: l.leadership.activity}
	c.begin(periodic)
	return c
}

// AwaitComparison returns once the replicas have lately been compared, or cannot be.
// It fails if the leader's is not known to be right.
func (h *Handle) AwaitComparison(ctx context.Context) error { return h.copies.await(ctx, h.replica, 0) }

// Refuse answers a call that a MethodRunner was given with an error. It does not block.
func (h *Handle) Refuse(call *rpc.Call, err error) {
	h.exec.post(func() { h.refuser.refuse(newRequest(call), err) })
}
