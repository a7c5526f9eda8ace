package api

import (
	"github.com/shardd/shardd/internal/base/kv"
)

// FenceRequest is the request of Fence.
type FenceRequest struct {
	Nodes []kv.NodeID
	// DryRun asks only whether the node would agree.
	DryRun bool
	// Others are fenced too, though the user did not name them.
	Others []kv.NodeID
}

// UnsafeRecoverRequest is the request of UnsafeRecover.
type UnsafeRecoverRequest struct {
	Roster Roster
	// Source is the descriptor of the replica whose data is kept. Without one, the
	// ranges start empty.
	Source *kv.Descriptor
	// Generation is above any that the lost nodes can have reached.
	Generation kv.Generation
	// Spans has one for each new user range. With none, it is the system range that starts.
	Spans kv.Spans
	// The system range may have lost track of the nodes, and of the numbers given out.
	Nodes     []kv.NodeRecord
	LastRange kv.RangeID
	LastTS    kv.OracleTS
}
