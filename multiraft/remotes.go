package multiraft

import (
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// remotes is the other replicas that a group talks to: its members, and any that have
// written to it from a membership that it has yet to apply. On a leader they are the
// followers, and it keeps here what raft's own progress tracker does not.
type remotes struct {
	peers *peers
	list  []remote
}

// remote is one replica on another node.
type remote struct {
	replica ReplicaID
	node    NodeID

	// lastCommit is the commit index in raft's last append to it.
	lastCommit Index
	// ticksSinceAppend counts from the last append that was really sent to it.
	ticksSinceAppend int
	// withheld is set if the last entries for it were kept back, because its disk is full.
	withheld bool

	sendingSnapshot bool
	// snapshotIndex is an index that the last snapshot for it reaches or passes.
	snapshotIndex Index
}

// needsProbe reports whether a whole tick has passed without an append to the follower.
func (r *remote) needsProbe() bool { return r.ticksSinceAppend >= 2 }

// get returns nil for a replica that is not among them.
func (rs *remotes) get(id ReplicaID) *remote {
	for i := range rs.list {
		if rs.list[i].replica == id {
			return &rs.list[i]
		}
	}
	return nil
}

// on returns the latest remote on a node, or nil.
func (rs *remotes) on(node NodeID) *remote {
	for i := range slices.Backward(rs.list) {
		if rs.list[i].node == node {
			return &rs.list[i]
		}
	}
	return nil
}

// nodeOf returns zero for a replica that is not among them.
func (rs *remotes) nodeOf(id ReplicaID) NodeID {
	if r := rs.get(id); r != nil {
		return r.node
	}
	return 0
}

// learn adds a replica, unless it is known or is on this node.
func (rs *remotes) learn(id ReplicaID, node NodeID) {
	if node != rs.peers.self && rs.get(id) == nil {
		rs.list = append(rs.list, remote{replica: id, node: node})
		rs.peers.get(node).sharedGroups++
	}
}

// reset keeps only the members and the leader.
func (rs *remotes) reset(members Members, leader ReplicaID) {
	rs.list = slices.DeleteFunc(rs.list, func(r remote) bool {
		if _, ok := members.Get(r.replica); ok || r.replica == leader {
			return false
		}
		rs.peers.get(r.node).sharedGroups--
		return true
	})
	for _, m := range members {
		rs.learn(m.Replica, m.Node)
	}
}

// tick counts one of the leader's ticks.
func (rs *remotes) tick() {
	for i := range rs.list {
		rs.list[i].ticksSinceAppend++
	}
}

// anyNeedsProbe reports whether some follower has been sent no append for a whole tick.
func (rs *remotes) anyNeedsProbe() bool {
	return slices.ContainsFunc(rs.list, func(r remote) bool { return r.needsProbe() })
}

// eachFollower visits the followers, with raft's progress of each.
func (rs *remotes) eachFollower(leader *raft.RawNode, visit func(*remote, tracker.Progress)) {
	leader.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if r := rs.get(ReplicaID(id)); r != nil {
			visit(r, progress)
		}
	})
}

// liveOnesMatch reports whether the log of every live follower ends at last.
func (rs *remotes) liveOnesMatch(leader *raft.RawNode, last Index) bool {
	match := true
	rs.eachFollower(leader, func(r *remote, progress tracker.Progress) {
		if rs.peers.live(r.node) && Index(progress.Match) != last {
			match = false
		}
	})
	return match
}

// lagging returns the nodes of the followers that are down, are not following the leader's
// appends, or lack more than maxBytes of its applied entries.
func (rs *remotes) lagging(leader *raft.RawNode, log *raftLog, maxBytes int) (nodes []NodeID) {
	rs.eachFollower(leader, func(r *remote, progress tracker.Progress) {
		behind := log.bytes(Index(progress.Match), log.applied.Index) > maxBytes
		if behind || progress.State != tracker.StateReplicate || !rs.peers.live(r.node) {
			nodes = append(nodes, r.node)
		}
	})
	return nodes
}
