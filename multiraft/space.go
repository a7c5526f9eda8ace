package multiraft

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A host whose disk is nearly full says so in every frame. It still votes, answers
// heartbeats and stores whatever it is sent: only a leader knows whether an entry can
// commit without it. If one can, and Config.Grows, the leader offers snapshots
// instead, which the application may refuse until they are no larger than what they
// replace. While a group has no room, the application should propose no growth.

// SetFull says whether this host's disk is nearly full.
func (h *Host) SetFull(full bool) { h.peers.full = full }

// Full reports whether a node that is live, or this one, has said that it is full.
func (h *Host) Full(node NodeID) bool {
	if node == h.node {
		return h.peers.full
	}
	p := h.peers.byID[node]
	return p != nil && p.live && p.full
}

// FullMembers returns the nodes of the group that are full.
func (g *Group) FullMembers() (nodes []NodeID) {
	for _, m := range g.log.members {
		if g.host.Full(m.Node) {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

// QuorumHasSpace reports whether the members that are live and not full are a majority.
func (g *Group) QuorumHasSpace() bool {
	return g.log.members.Quorum(func(m Member) bool { return g.host.Live(m.Node) && !g.host.Full(m.Node) })
}

// spare reports whether an append must be kept from a follower.
func (g *Group) spare(c *contact, m *pb.Message) bool {
	if len(m.Entries) == 0 {
		return false
	}
	c.spared = g.host.Full(c.node) && g.host.grows != nil && slices.ContainsFunc(m.Entries, func(e *pb.Entry) bool {
		return (e.GetIndex() <= m.GetCommit() || g.QuorumHasSpace()) && e.GetType() == pb.EntryNormal && g.host.grows(e.Data)
	})
	if c.spared {
		g.ship(c.replica)
	}
	return c.spared
}
