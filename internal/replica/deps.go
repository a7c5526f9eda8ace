package replica

import (
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// The loop calls these interfaces, so none of their methods may block.

// MethodRunner answers the methods of a range that have to wait.
type MethodRunner interface {
	// RunMethod starts a task that answers the call, or refuses it through the handle.
	RunMethod(h *Handle, call *rpc.Call)
	// SystemLeaderStarted says that this node has begun a term as the system range's leader.
	SystemLeaderStarted(h *Handle)
}

// SystemClient is what the leaders of user ranges need of the system range.
type SystemClient interface {
	// RequestTimestamp has some task call done with a timestamp that the oracle issued
	// after this call.
	RequestTimestamp(done func(kv.OracleTS, error))
	// Publish brings the range directory up to date.
	Publish(descs ...*kv.Descriptor)
	// Suspect says that a node seems to be down, so that no call waits to find that out.
	Suspect(node kv.NodeID)
}

// SnapshotSender sends snapshots.
type SnapshotSender interface {
	// Send starts a task that ends by calling the source's Done.
	Send(source *SnapshotSource)
}

// RangeOps runs the operations on ranges that read much or call other nodes. Each method
// starts or queues a task. That task must call the job's Done, which is safe on any goroutine.
type RangeOps interface {
	Split(SplitJob)
	Merge(MergeJob)
	// AbortMerge undoes a merge that no leader is driving any longer.
	AbortMerge(MergeJob)
	Move(MoveJob)
	CollectGarbage(GCJob)
	// Compare compares the replicas of a range now, and QueueComparison in its turn.
	Compare(*Handle)
	QueueComparison(h *Handle, period time.Duration)
	// Digest is called on the apply stage, and not on the loop.
	Digest(DigestJob)
	ResolveLocks(ResolveJob)
}

// SplitJob asks for a range to be split because of its load or its size.
type SplitJob struct {
	Leader *Handle
	Reason string
	// Key is where to split for load. Without one, the range is split if it is above MaxBytes.
	Key      []byte
	MaxBytes int64
	// Done is told whether the range turned out to hold only one key.
	Done func(singleKey bool)
}

// MergeJob asks for a range to absorb its right neighbour.
type MergeJob struct {
	Leader *Handle
	Reason string
	// Generation is that of the range when the merge was planned.
	Generation kv.Generation
	Done       func()
}

// MoveJob asks for a range to have exactly some voters.
type MoveJob struct {
	Leader *Handle
	Reason string
	Voters []kv.NodeID
	Done   func()
}

// GCJob asks for a range's garbage to be collected.
type GCJob struct {
	Leader     *Handle
	Generation kv.Generation
	// Threshold is zero if the range is only to be measured.
	Threshold ranges.AgeMark
	// Done is told the range's latest write if it had no garbage and nothing was logged.
	Done func(cleanAt kv.Timestamp, err error)
}

// DigestJob asks for a replica's contents to be hashed. The task closes the view.
type DigestJob struct {
	Range kv.RangeID
	View  *store.View
	Done  func(api.DigestResponse)
}

// ResolveJob asks for the locks of a transaction whose client has gone to be resolved.
type ResolveJob struct {
	Txn  *kv.UnresolvedTxn
	Done func()
}
