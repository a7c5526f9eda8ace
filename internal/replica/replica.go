package replica

import (
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
)

// member is a replica's part in its range: its Raft group and its applied state.
// A replica shares it with the leader of each term.
type member struct {
	id    kv.RangeID
	self  kv.ReplicaID
	group *multiraft.Group
	// state may be one batch behind what the apply stage has stored.
	state ranges.State
	// changedAt is the node's status version when this replica's status last changed.
	changedAt uint64
	// activeScans is for how many more scans the replica counts as active.
	activeScans int
}

// replica is this node's copy of one range.
type replica struct {
	member
	// leader is set while this replica leads and has applied an entry of its own term.
	leader  *leader
	leaders leaderHistory
	// inheritedTS is the max timestamp of the leader that split this range off.
	inheritedTS kv.Timestamp
	digests     digests
	// quarantine is set once the data is known to be wrong. The group is then stopped.
	quarantine *quarantine
	// singleKeyBytes is a size at which the range was found to hold one key, and so could not be split.
	singleKeyBytes int64
	// removing is set from when the group is stopped for good until the data is gone.
	removing bool
}

// route returns what this replica can tell a client about its range.
func (m *member) route() api.Route {
	route := api.Route{Desc: m.state.Desc, MaxWriteTS: m.state.MaxWriteTS}
	if status := m.group.Status(); status.Leader != 0 {
		route.Leader, route.Term = status.Leader, status.Term
	}
	return route
}

// votersExcept returns the range's voters without some nodes.
func (m *member) votersExcept(unfit []kv.NodeID) []kv.NodeID {
	return slices.DeleteFunc(m.state.Desc.Members.Voters(), func(node kv.NodeID) bool { return slices.Contains(unfit, node) })
}

// pickSuccessor returns a voter that could lead instead of some unfit ones, if there is one.
// The choice differs by range, which spreads a node's leaderships over the others.
func (m *member) pickSuccessor(unfit []kv.NodeID) (node kv.NodeID, ok bool) {
	fit := m.votersExcept(slices.Concat(m.group.Lagging(), unfit))
	if len(fit) == 0 {
		return 0, false
	}
	return fit[uint64(m.id)%uint64(len(fit))], true
}

// status returns the replica's account of itself, for placement and for operators.
func (r *replica) status() api.ReplicaStatus {
	status := api.ReplicaStatus{Route: r.route(), Applied: r.state.Applied.Index, Bytes: r.state.Bytes, Last: r.group.Last()}
	if r.quarantine != nil {
		status.Quarantined = true
		status.Last = kv.Position{}
	}
	if r.leader != nil {
		r.leader.describe(&status)
	}
	return status
}

// worthReporting reports whether placement should hear of a new state. Each report makes it plan
// all ranges again, so a follower's progress and a user range's applied index do not count.
func (r *replica) worthReporting(next *ranges.State) bool {
	old := &r.state
	switch {
	case next.Desc != old.Desc:
		return true
	case r.leader == nil:
		return false
	}
	return r.id == kv.SystemRange || next.Bytes != old.Bytes || next.Merge != old.Merge || next.Frozen != old.Frozen
}

// stop stops the group for good, and calls drained once no stage will touch its stored state.
func (r *replica) stop(drained func()) {
	if r.quarantine != nil {
		r.quarantine.afterMark(drained)
	} else {
		r.group.Stop(drained)
	}
}

// rebuilding reports whether a snapshot is being written over a quarantined replica.
func (r *replica) rebuilding() bool {
	return r.quarantine != nil && r.quarantine.phase == installingSnapshot
}
