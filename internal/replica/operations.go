package replica

import "github.com/shardd/shardd/internal/base/kv"

// operations starts a leader's splits, merges and moves, and tracks those under way.
type operations struct {
	*term
	exec     executor
	ops      RangeOps
	activity *activity
	// splitsAndMerges counts those that are queued or running.
	splitsAndMerges int
	// moveTarget is the voters that the move under way is aiming for.
	moveTarget []kv.NodeID
}

func (o *operations) idle() bool { return o.splitsAndMerges == 0 && o.moveTarget == nil }

// beginSplitOrMerge counts one, and returns a function that ends it from any goroutine.
func (o *operations) beginSplitOrMerge() (end func()) {
	o.splitsAndMerges++
	o.activity.markChanged(o.member)
	return func() {
		o.exec.post(func() {
			o.splitsAndMerges--
			o.activity.markChanged(o.member)
		})
	}
}

// startMerge does nothing if a split or a merge is under way.
func (o *operations) startMerge(h *Handle, reason string) {
	if o.splitsAndMerges == 0 {
		o.ops.Merge(MergeJob{Leader: h, Reason: reason, Generation: o.state.Desc.Generation, Done: o.beginSplitOrMerge()})
	}
}

// abortUndrivenMerge undoes a merge that the range has logged and that no task is driving.
func (o *operations) abortUndrivenMerge(h *Handle) {
	if o.state.Merge != nil && o.splitsAndMerges == 0 {
		o.ops.AbortMerge(MergeJob{Leader: h, Done: o.beginSplitOrMerge()})
	}
}

// startMove does nothing if a move is under way.
func (o *operations) startMove(h *Handle, voters []kv.NodeID, reason string) {
	if o.moveTarget != nil || len(voters) == 0 {
		return
	}
	o.setMoveTarget(voters)
	done := func() { o.exec.post(func() { o.setMoveTarget(nil) }) }
	o.ops.Move(MoveJob{Leader: h, Reason: reason, Voters: voters, Done: done})
}

func (o *operations) setMoveTarget(voters []kv.NodeID) {
	o.moveTarget = voters
	o.activity.markChanged(o.member)
}
