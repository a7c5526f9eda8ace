package multiraft

import (
	"slices"
	"time"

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
	ranking ranking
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
	held         heldAppends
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
		ps.ranking.add(node)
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

// commitsWithout reports whether this node and those ranked before another are a majority.
func (ps *peers) commitsWithout(node NodeID, members Members) bool {
	return members.Quorum(func(m Member) bool {
		return m.Node == ps.self || (ps.ranking.ahead(m.Node, node) && ps.live(m.Node) && !ps.isFull(m.Node))
	})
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
	if m.GetType() == pb.MsgApp {
		ps.release(p) // an append that passed earlier ones would be rejected
	}
	ps.begin(p)
	p.frame = appendEnvelope(p.frame, kind, group, unneeded, m)
	if len(p.frame) >= frameBytes {
		ps.dispatch(p)
	}
}

// hold keeps an append for a later frame.
func (ps *peers) hold(to NodeID, group GroupID, m *pb.Message) {
	p := ps.get(to)
	p.held.envelopes = appendEnvelope(p.held.envelopes, kindRaft, group, 0, m)
	if len(p.held.envelopes) >= maxHeldBytes {
		ps.release(p)
		ps.dispatch(p)
	}
}

// release moves the appends that are held for a peer into its frame.
func (ps *peers) release(p *peer) {
	if len(p.held.envelopes) == 0 {
		return
	}
	ps.begin(p)
	p.frame = append(p.frame, p.held.envelopes...)
	p.held = heldAppends{envelopes: p.held.envelopes[:0]}
	if cap(p.held.envelopes) > 2*maxHeldBytes {
		p.held.envelopes = nil
	}
}

// sendWake asks a replica on another node to end its quiescence.
func (ps *peers) sendWake(node NodeID, group GroupID, from, to ReplicaID) {
	ps.send(node, kindWake, group, 0, &pb.Message{From: new(uint64(from)), To: new(uint64(to))})
}

// flush sends the frames that the round has built, with the held appends that are due. All are
// due at late, unless that is zero. It returns when the next will be, or zero if none is left.
func (ps *peers) flush(now, late time.Time) (next time.Time) {
	for _, p := range ps.ordered {
		if len(p.held.envelopes) > 0 {
			if p.held.due.IsZero() {
				p.held.due = now.Add(maxHold)
			}
			switch due := p.held.dueAt(late); {
			case !now.Before(due):
				ps.release(p)
			case next.IsZero() || due.Before(next):
				next = due
			}
		}
		if len(p.frame) > 0 {
			ps.dispatch(p)
		}
	}
	return next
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
