package multiraft

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// frameBytes is the size past which a frame is sent without waiting for the
// round to end. With one more message it stays far below the transport's limit.
const frameBytes = 1 << 20

// peers is the other nodes: whether each is live, and the frame being built for it.
// Any frame is a heartbeat; an empty one goes out at the second tick after the last.
type peers struct {
	self        NodeID
	incarnation Incarnation
	transport   Transport
	// changed is told when a node comes, restarts or goes. Lost is set for the last two.
	changed func(node NodeID, lost bool)
	byID    map[NodeID]*peer
	ordered []*peer
	muted   bool // this node's disk has stalled, so it sends nothing
	full    bool // this node's disk is nearly full
}

// peer is one other node.
type peer struct {
	node         NodeID
	incarnation  Incarnation
	live, full   bool
	silentTicks  int  // ticks since its last frame
	sharedGroups int  // groups here that talk to it
	interested   bool // it has groups that talk to us
	unsentTicks  int  // ticks since our last frame
	frame        []byte
}

func newPeers(self NodeID, incarnation Incarnation, t Transport, changed func(NodeID, bool)) *peers {
	return &peers{self: self, incarnation: incarnation, transport: t, changed: changed, byID: map[NodeID]*peer{}}
}

func (ps *peers) get(node NodeID) *peer {
	p := ps.byID[node]
	if p == nil {
		p = &peer{node: node}
		ps.byID[node] = p
		ps.ordered = append(ps.ordered, p)
	}
	return p
}

func (ps *peers) live(node NodeID) bool {
	p := ps.byID[node]
	return node == ps.self || (p != nil && p.live)
}

// isFull reports whether this node, or a live one, has said that its disk is nearly full.
func (ps *peers) isFull(node NodeID) bool {
	if node == ps.self {
		return ps.full
	}
	p := ps.byID[node]
	return p != nil && p.live && p.full
}

func (ps *peers) quorumLive(members Members) bool {
	return members.Quorum(func(m Member) bool { return ps.live(m.Node) })
}

func (ps *peers) quorumHasSpace(members Members) bool {
	return members.Quorum(func(m Member) bool { return ps.live(m.Node) && !ps.isFull(m.Node) })
}

// heard notes a frame, and reports whether it is from the node's latest incarnation.
func (ps *peers) heard(node NodeID, h frameHeader) bool {
	p := ps.get(node)
	if h.incarnation < p.incarnation {
		return false
	}
	restarted := h.incarnation > p.incarnation
	wasLive := p.live
	p.incarnation = h.incarnation
	p.interested = h.interested
	p.full = h.full
	p.live = true
	p.silentTicks = 0
	if restarted || !wasLive {
		ps.changed(node, wasLive)
	}
	return true
}

func (ps *peers) suspect(node NodeID) {
	if p := ps.byID[node]; p != nil && p.live {
		p.live = false
		ps.changed(node, true)
	}
}

// tick suspects the peers that have been silent, and sends the heartbeats that are due.
func (ps *peers) tick() {
	for _, p := range ps.ordered {
		p.silentTicks++
		if p.silentTicks > electionTicks {
			ps.suspect(p.node)
		}
		p.unsentTicks++
		if p.unsentTicks >= 2 && (p.sharedGroups > 0 || (p.live && p.interested)) {
			ps.begin(p)
			ps.dispatch(p)
		}
	}
}

// begin starts the peer's frame with a header, if it has none yet.
func (ps *peers) begin(p *peer) {
	if len(p.frame) == 0 {
		p.frame = frameHeader{ps.incarnation, p.sharedGroups > 0, ps.full}.append(p.frame)
	}
}

// send adds a message to the frame for a node.
func (ps *peers) send(to NodeID, kind envelopeKind, group GroupID, unneeded Index, m *pb.Message) {
	p := ps.get(to)
	ps.begin(p)
	p.frame = appendEnvelope(p.frame, kind, group, unneeded, m)
	if len(p.frame) >= frameBytes {
		ps.dispatch(p)
	}
}

// sendWake asks a replica on another node to end its quiescence.
func (ps *peers) sendWake(node NodeID, group GroupID, from, to ReplicaID) {
	ps.send(node, kindWake, group, 0, &pb.Message{From: new(uint64(from)), To: new(uint64(to))})
}

// flush sends the frames that the round has built.
func (ps *peers) flush() {
	for _, p := range ps.ordered {
		if len(p.frame) > 0 {
			ps.dispatch(p)
		}
	}
}

// dispatch hands a copy of the peer's frame to the transport.
func (ps *peers) dispatch(p *peer) {
	if !ps.muted {
		ps.transport.Send(p.node, slices.Clone(p.frame))
	}
	p.frame = p.frame[:0]
	p.unsentTicks = 0
	if cap(p.frame) > 2*frameBytes {
		p.frame = nil
	}
}
