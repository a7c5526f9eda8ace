package multiraft

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
)

// frameBytes is the size past which a frame is sent without waiting for the
// round to end. With one more message it stays far below the transport's limit.
const frameBytes = 1 << 20

// peers is the other nodes: whether each is live, and the frame being built for it.
// Any frame is a heartbeat; an empty one goes out at the second tick after the last.
type peers struct {
	self        NodeID
	incarnation kv.Incarnation
	transport   Transport
	changed     func(node NodeID, lost bool)
	byID        map[NodeID]*peer
	ordered     []*peer
	muted       bool // this node's disk has stalled
	full        bool // or is nearly full
}

type peer struct {
	node        NodeID
	incarnation kv.Incarnation
	live, full  bool
	silent      int  // ticks since its last frame
	shared      int  // groups here that talk to it
	interested  bool // it has groups that talk to us
	unsent      int  // ticks since our last frame
	frame       []byte
}

func newPeers(self NodeID, incarnation kv.Incarnation, t Transport, changed func(NodeID, bool)) *peers {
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

// heard notes a frame, and reports whether it is from the node's current life.
func (ps *peers) heard(node NodeID, h frameHeader) bool {
	p := ps.get(node)
	if h.incarnation < p.incarnation {
		return false
	}
	restarted, wasLive := h.incarnation > p.incarnation, p.live
	p.incarnation, p.live, p.silent, p.interested, p.full = h.incarnation, true, 0, h.interested, h.full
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

func (ps *peers) tick() {
	for _, p := range ps.ordered {
		p.silent++
		if p.silent > electionTicks {
			ps.suspect(p.node)
		}
		p.unsent++
		if p.unsent >= 2 && (p.shared > 0 || (p.live && p.interested)) {
			ps.begin(p)
			ps.dispatch(p)
		}
	}
}

func (ps *peers) begin(p *peer) {
	if len(p.frame) == 0 {
		p.frame = frameHeader{ps.incarnation, p.shared > 0, ps.full}.append(p.frame)
	}
}

func (ps *peers) send(to NodeID, kind envelopeKind, group GroupID, settled kv.Index, m *pb.Message) {
	p := ps.get(to)
	ps.begin(p)
	p.frame = appendEnvelope(p.frame, kind, group, settled, m)
	if len(p.frame) >= frameBytes {
		ps.dispatch(p)
	}
}

func (ps *peers) flush() {
	for _, p := range ps.ordered {
		if len(p.frame) > 0 {
			ps.dispatch(p)
		}
	}
}

func (ps *peers) dispatch(p *peer) {
	if !ps.muted {
		ps.transport.Send(p.node, slices.Clone(p.frame))
	}
	p.frame, p.unsent = p.frame[:0], 0
	if cap(p.frame) > 2*frameBytes {
		p.frame = nil
	}
}

// contacts is the other replicas that a group talks to: its members, and any
// that have written to it from a membership that it has yet to apply.
type contacts struct {
	peers *peers
	list  []contact
}

type contact struct {
	replica  kv.ReplicaID
	node     NodeID
	told     kv.Index // the commit index in raft's last append to it
	unprobed int      // ticks since it was sent an append
	spared   bool     // the last entries for it were kept back
	shipping bool
	shipped  kv.Index // the last snapshot for it reaches at least this far
}

func (cs *contacts) get(id kv.ReplicaID) *contact {
	for i := range cs.list {
		if cs.list[i].replica == id {
			return &cs.list[i]
		}
	}
	return nil
}

// on returns the latest contact on a node.
func (cs *contacts) on(node NodeID) *contact {
	for i := range slices.Backward(cs.list) {
		if cs.list[i].node == node {
			return &cs.list[i]
		}
	}
	return nil
}

func (cs *contacts) node(id kv.ReplicaID) NodeID {
	if c := cs.get(id); c != nil {
		return c.node
	}
	return 0
}

func (cs *contacts) learn(id kv.ReplicaID, node NodeID) {
	if node != cs.peers.self && cs.get(id) == nil {
		cs.list = append(cs.list, contact{replica: id, node: node})
		cs.peers.get(node).shared++
	}
}

// reset keeps only the members and the leader.
func (cs *contacts) reset(ps *peers, members Members, leader kv.ReplicaID) {
	cs.peers = ps
	cs.list = slices.DeleteFunc(cs.list, func(c contact) bool {
		if _, ok := members.Get(c.replica); ok || c.replica == leader {
			return false
		}
		ps.get(c.node).shared--
		return true
	})
	for _, m := range members {
		cs.learn(m.Replica, m.Node)
	}
}
