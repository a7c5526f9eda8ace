package replica

import "github.com/shardd/shardd/internal/api"

// execute starts one step of placement. An operator is only advice: one that is out of
// date is ignored, and placement sees what came of it in the next report.
func execute(t *table, op api.Operator) {
	if op.Desc == nil {
		return
	}
	if op.Kind == api.RemoveStaleReplica {
		t.removeStale(op.Desc)
		return
	}
	r := t.index.byID[op.Desc.ID]
	if r == nil || r.leader == nil || r.state.Desc.Generation != op.Desc.Generation {
		return
	}
	switch l := r.leader; op.Kind {
	case api.TransferLeader:
		// Placement may override a user's choice only if it knew of it.
		if len(op.Nodes) == 1 && (op.UserChoseLeader || !l.leadership.mayUndoUserChoice(t.exec.tasks.Now())) {
			_ = l.leadership.tryTransfer(op.Nodes[0], op.Reason)
		}
	case api.MoveReplicas:
		l.operations.startMove(l.handle, op.Nodes, op.Reason)
	case api.MergeRight:
		l.operations.startMerge(l.handle, op.Reason)
	default:
	}
}
