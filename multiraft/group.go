package multiraft

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
)

// ErrDropped means that a proposal was not made, and will never apply: this
// replica does not lead, or is handing leadership over.
var ErrDropped = errors.New("proposal dropped")

// Group is this node's replica of one Raft group.
type Group struct {
	host    *Host
	id      GroupID
	self    kv.ReplicaID
	handler Handler
	raft    *raft.RawNode
	log     *raftLog

	status   Status
	leading  bool
	proposed kv.Index // the leader's last entry, including those not yet in log
	round    uint64   // of the pacer, until what it proposed then has committed
	announce kv.Index // commits up to here are sent to followers at once

	// floor is the group's Config.VoteFloor.
	floor Position

	contacts contacts
	timer    timer
	reads    reads
	incoming *Snapshot   // waits for the applies under way
	handover *pb.Message // so does this MsgTimeoutNow
	summoned kv.Term     // the last in which this replica stood because its leader asked

	listed            uint8
	writing, applying int  // jobs handed to the stages and not yet done
	held              bool // the apply stage is holding some of them back
	stopped           bool
	drained           func()
}

// Status is a replica's view of its group's leadership.
type Status struct {
	Term kv.Term
	// Leader is zero if none is known in Term.
	Leader NodeID
	// Serving is set once this replica leads and has applied an entry of its own
	// term, and so everything that earlier leaders committed.
	Serving bool
}

// Add starts this node's replica of a group. Members is the membership as of
// applied, the last position that the state machine stored: Origin for a new group.
func (h *Host) Add(id GroupID, members Members, applied Position, handler Handler) (*Group, error) {
	self, ok := members.On(h.node)
	if !ok || h.groups[id] != nil {
		return nil, fmt.Errorf("group %d is already here, or has no member on node %d", id, h.node)
	}
	log, err := loadLog(h.engine, &h.usage, id, members, applied)
	if err != nil {
		return nil, fmt.Errorf("loading the log of group %d: %w", id, err)
	}
	g := &Group{host: h, id: id, self: self.Replica, handler: handler, log: log, status: Status{Term: log.hard.Term}}
	g.raft, err = raft.NewRawNode(&raft.Config{
		ID:                        uint64(self.Replica),
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		Storage:                   log,
		Applied:                   uint64(applied.Index),
		AsyncStorageWrites:        true,
		MaxSizePerMsg:             1 << 20,
		MaxCommittedSizePerReady:  8 << 20,
		MaxInflightMsgs:           256,
		MaxInflightBytes:          16 << 20,
		CheckQuorum:               true,
		PreVote:                   true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true,
		ReadOnlyOption:            raft.ReadOnlySafe,
		Logger:                    raftLogger{h.logger, id},
	})
	if err != nil {
		return nil, err
	}
	if h.floors != nil {
		g.floor = h.floors(id, g.self)
	}
	h.groups[id] = g
	g.contacts.reset(h.peers, members, 0)
	g.timer.restart(h)
	g.wake()
	if members.Quorum(func(m Member) bool { return m == self }) {
		g.Campaign()
	}
	for _, s := range h.strays.claim(id) {
		h.deliver(s.from, s.envelope)
	}
	return g, nil
}

// Stop takes the group off its host, for good. It calls drained once no stage
// will touch the group's stored state again; applies under way finish first.
func (g *Group) Stop(drained func()) {
	g.stopped, g.drained = true, drained
	delete(g.host.groups, g.id)
	g.contacts.reset(g.host.peers, nil, 0)
	g.log.reset(g.log.applied)
	g.setStatus(Status{Term: g.status.Term})
	g.host.applier.hurry()
	g.jobDone()
}

// Status returns the replica's view of leadership.
func (g *Group) Status() Status { return g.status }

// WantPropose asks for one call of Handler.Propose, at the last moment before
// the next log write. Commands that gather until then can share an entry.
func (g *Group) WantPropose() { g.host.proposers.add(g) }

// Propose appends a command to the log of a serving leader. It applies at the
// returned position, or leadership is lost first and its fate is unknown.
//
// Followers learn of a commit with the next append or heartbeat, which halves
// the messages, and apply it within a tick. If urgent, they do both at once.
func (g *Group) Propose(data []byte, urgent bool) (Position, error) {
	if !g.status.Serving || g.raft.Propose(data) != nil {
		return Position{}, ErrDropped
	}
	return g.appended(urgent), nil
}

func (g *Group) appended(urgent bool) Position {
	g.proposed++
	if urgent {
		g.announce = g.proposed
	}
	g.wake()
	g.host.dirty.add(g)
	return Position{Index: g.proposed, Term: g.status.Term}
}

// Transfer starts handing leadership to the voter on node. It may come to nothing.
func (g *Group) Transfer(node NodeID) {
	if m, ok := g.log.members.On(node); ok && g.status.Serving {
		g.raft.TransferLeader(uint64(m.Replica))
		g.wake()
		g.host.dirty.add(g)
	}
}

// Transferring reports whether a transfer has started, and has not yet been given up.
func (g *Group) Transferring() bool { return g.raft.BasicStatus().LeadTransferee != raft.None }

// takeOver accepts a transfer once all that is committed has been applied. Raft
// would ignore it behind a membership change, and the leader not send it again.
func (g *Group) takeOver(m *pb.Message) {
	g.handover = m
	g.host.applier.hurry()
	if s := g.raft.BasicStatus(); s.Applied >= s.GetCommit() {
		g.handover, g.summoned = nil, kv.Term(m.GetTerm())+1
		g.step(m)
	}
}

// ElectedByTransfer reports whether this replica stood for its present term by a transfer.
func (g *Group) ElectedByTransfer() bool { return g.summoned == g.status.Term }

// Committed returns the highest index that this replica knows to be committed.
func (g *Group) Committed() kv.Index { return kv.Index(g.raft.BasicStatus().GetCommit()) }

func (g *Group) step(m *pb.Message) {
	_ = g.raft.Step(m) // fails only for a response from a former member
	g.host.dirty.add(g)
}

func (g *Group) receive(from NodeID, e *envelope) {
	sender := kv.ReplicaID(e.msg.GetFrom())
	g.contacts.learn(sender, from)
	switch e.kind {
	case kindPoke:
		g.wake()
	case kindMissing:
		g.ship(sender)
	case kindRaft, kindSleep, kindUrgent:
		if g.belowFloor(&e.msg) || g.beyondLog(&e.msg) {
			return
		}
		if e.kind == kindUrgent {
			g.host.applier.hurry()
		}
		if len(e.msg.Entries) > 0 && g.host.backlogged() {
			return // the leader will find the gap
		}
		if e.typ == pb.MsgTimeoutNow {
			g.takeOver(&e.msg)
		} else {
			g.step(&e.msg)
		}
		if e.typ == pb.MsgPreVoteResp || e.typ == pb.MsgVoteResp {
			g.heedRefusal(&e.msg)
		}
		g.heard(e)
		if e.settled > 0 {
			g.log.settled = e.settled
			g.truncate()
		}
	}
}
