// Package placement decides where replicas and leaders go. Plan is a pure
// function from a view of the cluster to the moves that should start now. The package
// starts no goroutine and keeps no state: the placement driver calls it.
package placement

import "github.com/shardd/shardd/internal/base/kv"

// Health is how a node has been answering.
type Health uint8

const (
	// Live nodes answered just now.
	Live Health = iota
	// Down nodes are silent, but expected back: their replicas stay.
	Down
	// Dead nodes have been silent for so long that their replicas are rebuilt.
	Dead
)

// Node is one node as placement sees it.
type Node struct {
	ID     kv.NodeID
	Zone   string
	Health Health
	// Draining nodes are being decommissioned and must end up with nothing.
	Draining bool
	// Stopping nodes are about to exit. They keep their replicas, and take
	// neither new ones nor leadership.
	Stopping bool
	// Full nodes are nearly out of disk space, and give up the replicas that other nodes can
	// take. Tight nodes are close to being Full, and get replicas only to repair a range.
	Full, Tight bool
	// Slow nodes keep and take replicas, but lead only what no other node can.
	Slow bool
}

// Range is one range as placement sees it.
type Range struct {
	ID kv.RangeID
	// Voters is sorted.
	Voters []kv.NodeID
	// Leader is zero if none is known; such a range cannot be moved.
	Leader kv.NodeID
	// Lagging lists the voters too far behind to take over as leader.
	Lagging []kv.NodeID
	// Target, if not nil, is where a move under way will leave the voters.
	Target []kv.NodeID
	// Reconfiguring is set while the range has learners or a joint configuration.
	// Without a Target that is an abandoned move, which a new one must clean up.
	Reconfiguring bool
	// Busy ranges are splitting or merging, and are left alone.
	Busy bool
	// UserChoseLeader is set if a user chose the leader lately, so that balancing leaves it.
	UserChoseLeader bool
	// Manual is set when a user asked for the split at the range's start key.
	Manual bool
	// Cold ranges have had little load, and no split, for a good while.
	Cold  bool
	Bytes int64
	// Load is requests a second.
	Load float64
}

// View is the cluster at one moment.
type View struct {
	// Nodes is sorted by ID.
	Nodes []Node
	// System is the system range, which counts in no balance.
	System Range
	// Ranges is the user ranges in key order, each beside its neighbours.
	Ranges []Range
	// Replicas is the replication factor: 1, 3 or 5.
	Replicas int
	// MaxMoves bounds the replica moves under way, those already begun too.
	MaxMoves int
	// MergeBelow is the size that two neighbours must stay under, together, to
	// be merged. Zero forbids merging.
	MergeBelow int64
	// Unmeasured is set while some leaders are too new to have measured their load.
	Unmeasured bool
	// Swapping is set while a swap of leaders may be half done, which would look like uneven
	// leader counts.
	Swapping bool
}

// Kind says what a Move does.
type Kind uint8

const (
	// Transfer hands the range's leadership to Move.Leader.
	Transfer Kind = iota + 1
	// Relocate makes Move.Voters the range's only replicas.
	Relocate
	// Merge makes the range absorb its right neighbour, first moving that
	// neighbour's replicas to the range's own nodes.
	Merge
)

// Move is one thing for a range's leader to do.
type Move struct {
	Kind   Kind
	Range  kv.RangeID
	Leader kv.NodeID
	Voters []kv.NodeID // sorted
	// Swap is set on both of the transfers by which two nodes exchange a hot range for a cool one.
	Swap bool
	// Reason is a few words for the log.
	Reason string
}
