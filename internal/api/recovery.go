package api

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// The methods of a node by which a cluster recovers from the loss of others.
var (
	// Fence has a node refuse some others for good.
	Fence = Method[FenceRequest, None]{Op: FirstMethod + 96, Changes: true}
	// UnsafeRecover has a node start ranges, by itself, in place of ones that have no majority.
	UnsafeRecover = Method[UnsafeRecoverRequest, Roster]{Op: FirstMethod + 97, Changes: true, Timeout: time.Minute}
)

// FenceRequest is the request of Bar.
type FenceRequest struct {
	Nodes []kv.NodeID
	// DryRun asks only whether the node would agree.
	DryRun bool
	// Others are barred too, though the user did not name them.
	Others []kv.NodeID
}

// UnsafeRecoverRequest is the request of Adopt.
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
