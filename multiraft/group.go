package multiraft

import (
	"errors"
	"slices"

	"go.etcd.io/raft/v3"
)

// ErrDropped means that a proposal was not made, and will never apply: this
// replica does not lead, or is handing leadership over.
var ErrDropped = errors.New("proposal dropped")

// Group is this node's replica of one Raft group. The loop owns it.
//
// This file has what the application calls. step.go has what the loop feeds to raft, ready.go
// what it does with raft's output, and snapshot.go the sending and restoring of snapshots.
type Group struct {
	id      GroupID
	self    ReplicaID
	handler Handler
	raft    *raft.RawNode
	log     *raftLog

	// These are shared by all groups of the host.
	limits *Limits
	groups *groupSet
	peers  *peers
	stages *stages
	pacer  *pacer
	space  *spacePolicy

	status Status
	// leading is set while raft's state is that of a leader, which is before it is serving.
	leading bool
	stopped bool
	// listed has a bit for each groupList that the group is in.
	listed uint8

	remotes   remotes
	proposals proposals
	reads     readQueue
	election  electionTimer
	voteFloor voteFloor
	transfer  incomingTransfer
	activity  activity
	truncator truncator
	jobs      groupJobs
}

// Status is a replica's view of its group's leadership.
type Status struct {
	Term Term
	// Leader is zero if none is known in Term.
	Leader NodeID
	// Serving is set once this replica leads and has applied an entry of its own
	// term, and so everything that earlier leaders committed.
	Serving bool
}

func newRawNode(self ReplicaID, log *raftLog, logger raftLogger) (*raft.RawNode, error) {
	return raft.NewRawNode(&raft.Config{
		ID:                        uint64(self),
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		Storage:                   log,
		Applied:                   uint64(log.applied.Index),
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
		Logger:                    logger,
	})
}

// start sets a new replica going. One that is a quorum by itself need not wait for a timeout.
func (g *Group) start() {
	g.remotes.reset(g.log.members, 0)
	g.restartElectionTimer()
	g.wake()
	if g.log.members.Quorum(func(m Member) bool { return m.Replica == g.self }) {
		g.Campaign()
	}
}

// Stop takes the group off its host, for good. It calls drained once no stage
// will use the group's stored state again; applies under way finish first.
func (g *Group) Stop(drained func()) {
	g.stopped = true
	g.jobs.onDrained = drained
	delete(g.groups.byID, g.id)
	g.remotes.reset(nil, 0)
	g.log.reset(g.log.applied)
	g.setStatus(Status{Term: g.status.Term})
	g.stages.applier.releaseDeferred()
	g.resumeAfterJobs()
}

// Withdraw is Stop for a replica that is to be rebuilt.
func (g *Group) Withdraw(drained func()) *Withdrawn {
	w := &Withdrawn{peers: g.peers, id: g.id, self: g.self, members: g.log.members, hard: g.log.hard, last: g.Last()}
	g.Stop(drained)
	return w
}

// Status returns the replica's view of leadership.
func (g *Group) Status() Status { return g.status }

// WantPropose asks for one call of Handler.Propose, at the last moment before
// the next log write. Commands that gather until then can share an entry.
func (g *Group) WantPropose() { g.groups.proposers.add(g) }

// WantProposeLazily is WantPropose for a command that nobody is waiting for. The call comes
// with the next one of any group, so that they share a sync and a frame, or else within 2 ms.
func (g *Group) WantProposeLazily() { g.groups.lazy.add(g) }

// proposeGathered answers WantPropose, and reports whether anything was proposed.
func (g *Group) proposeGathered() bool {
	before := g.proposals.last
	if !g.stopped {
		g.handler.Propose()
	}
	return g.proposals.last != before
}

// Propose appends a command to the log of a serving leader. It applies at the
// returned position, or leadership is lost first and its fate is unknown.
//
// Followers learn of a commit with the next append or heartbeat, which halves
// the messages, and apply it within a tick. If urgent, they do both at once.
func (g *Group) Propose(data []byte, urgent bool) (Position, error) {
	if !g.status.Serving {
		return Position{}, ErrDropped
	}
	if err := g.raft.Propose(data); err != nil {
		return Position{}, ErrDropped
	}
	return g.proposed(urgent), nil
}

// ProposeMembers is Propose for a command that takes the group one step, to next. A step adds
// or removes one learner, enters a joint configuration, or leaves it. While another such
// command is unapplied, this one applies as an entry with no data.
//
// The state machine owns the membership, and a change is a command like any other. If applying
// it changes the members, the state machine says so with SetMembers. If the state machine
// refuses it, raft never hears of it.
func (g *Group) ProposeMembers(next Members, data []byte) (Position, error) {
	if !g.status.Serving {
		return Position{}, ErrDropped
	}
	if err := checkMembers(next); err != nil {
		return Position{}, err
	}
	change := confChange(g.log.members, next)
	change.Context = data
	if err := g.raft.ProposeConfChange(change); err != nil {
		return Position{}, ErrDropped
	}
	return g.proposed(true), nil
}

// proposed notes an entry that raft has taken, and returns its position.
func (g *Group) proposed(urgent bool) Position {
	g.proposals.last++
	if urgent {
		g.proposals.urgent = g.proposals.last
	}
	g.wakeForReady()
	return Position{Index: g.proposals.last, Term: g.status.Term}
}

// SetMembers reports an applied step. Call it from the done function of the Apply
// that made it.
func (g *Group) SetMembers(next Members) {
	previous := g.log.members
	if g.stopped || slices.Equal(next, previous) {
		return
	}
	g.raft.ApplyConfChange(confChange(previous, next))
	g.log.members = next
	g.reads.retry() // a lone voter would get no more answers
	g.remotes.reset(next, ReplicaID(g.raft.BasicStatus().Lead))
	for _, m := range next {
		if _, known := previous.Get(m.Replica); !known && g.status.Serving {
			g.sendSnapshot(m.Replica) // or it would take some ticks to be found missing
		}
	}
	g.wakeForReady()
}

// ReadIndex calls done(true) once a majority has shown that this replica still led
// at some moment after the call, and it has applied all that was committed by
// then. State read afterwards is linearizable; no clock is involved. It calls
// done(false) if this replica is not serving, or stops first.
func (g *Group) ReadIndex(done func(ok bool)) {
	if !g.status.Serving {
		done(false)
		return
	}
	g.reads.add(done)
	g.wakeForReady()
}

// AfterCommitted is ReadIndex without the majority: it only waits until all that is committed
// has been applied. State read afterwards is linearizable if the reader shows, some other way,
// that a majority was still in this term at some moment after its read began.
func (g *Group) AfterCommitted(done func(ok bool)) {
	if commit := g.log.hard.Commit; g.status.Serving && commit > g.log.applied.Index {
		g.reads.confirmed = append(g.reads.confirmed, readBatch{commit, []func(bool){done}})
		return
	}
	done(g.status.Serving)
}

// Campaign stands for election now, without waiting for a timeout.
func (g *Group) Campaign() {
	if g.voteFloor.allowsCampaign(g.Last()) {
		_ = g.raft.Campaign()
	}
	g.election.campaigned()
	g.wakeForReady()
}

// Transfer starts handing leadership to the voter on node. It may come to nothing.
func (g *Group) Transfer(node NodeID) {
	if m, ok := g.log.members.On(node); ok && g.status.Serving {
		g.raft.TransferLeader(uint64(m.Replica))
		g.wakeForReady()
	}
}

// Transferring reports whether a transfer has started, and has not yet been given up.
func (g *Group) Transferring() bool { return g.raft.BasicStatus().LeadTransferee != raft.None }

// ElectedByTransfer reports whether this replica stood for its present term by a transfer.
func (g *Group) ElectedByTransfer() bool { return g.transfer.term == g.status.Term }

// Wake ends quiescence, and makes a follower wake its leader too. Call it when a request comes
// here instead of there: the sender may know better than the node's heartbeats.
func (g *Group) Wake() {
	if g.activity.quiesced && !g.leading {
		if leader := g.remotes.on(g.status.Leader); leader != nil {
			g.peers.sendWake(leader.node, g.id, g.self, leader.replica)
		}
	}
	g.wake()
}

// Quiesced reports whether the group has stopped ticking, and so costs nothing.
func (g *Group) Quiesced() bool { return g.activity.quiesced }

// Committed returns the highest index that this replica knows to be committed.
func (g *Group) Committed() Index { return Index(g.raft.BasicStatus().GetCommit()) }

// Last returns the end of the replica's log. Of two replicas, the one with the higher
// term there, or else the higher index, has all that the other knows to be committed.
func (g *Group) Last() Position { return g.log.lastPosition() }

// Unapplied returns the entries that follow the applied ones, up to any change of
// membership. They may never have been committed. It is for a group that has lost its
// majority for good, and fails while the stages are at work on it.
func (g *Group) Unapplied() ([]Entry, error) {
	if !g.jobs.idle() || g.jobs.deferredSnapshot != nil {
		return nil, errors.New("the replica is still at work")
	}
	return g.log.unapplied()
}

// Lagging returns the nodes whose members a leader cannot count on just now:
// those that are down, or not following its appends.
func (g *Group) Lagging() []NodeID { return g.remotes.lagging(g.raft, g.log, g.limits.LogBytes/4) }

// FullMembers returns the nodes of the group that are full.
func (g *Group) FullMembers() (nodes []NodeID) {
	for _, m := range g.log.members {
		if g.peers.isFull(m.Node) {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

// QuorumHasSpace reports whether the members that are live and not full are a majority.
func (g *Group) QuorumHasSpace() bool { return g.peers.quorumHasSpace(g.log.members) }
