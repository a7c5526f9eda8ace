package multiraft

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// This file is what the loop feeds to a group's raft: messages, ticks and news of other nodes.

// step gives raft a message.
func (g *Group) step(m *pb.Message) {
	_ = g.raft.Step(m) // fails only for a response from a former member
	g.markDirty()
}

// markDirty has the loop ask raft for a Ready before the round ends.
func (g *Group) markDirty() { g.groups.dirty.add(g) }

// wake ends this replica's quiescence.
func (g *Group) wake() {
	g.activity.wake()
	g.groups.awake.add(g)
}

// wakeForReady follows any call that gives raft work.
func (g *Group) wakeForReady() {
	g.wake()
	g.markDirty()
}

func (g *Group) restartElectionTimer() { g.election.restart(g.stages.writer.lastTicks) }

func (g *Group) forgetLeader() {
	_ = g.raft.ForgetLeader()
	g.markDirty()
}

// receive takes a message from another node.
func (g *Group) receive(from NodeID, e *envelope) {
	sender := ReplicaID(e.msg.GetFrom())
	g.remotes.learn(sender, from)
	switch e.kind {
	case kindWake:
		g.wake()
	case kindMissing:
		g.sendSnapshot(sender)
	case kindRaft, kindQuiesce, kindUrgent:
		g.receiveRaftMessage(from, e)
	}
}

func (g *Group) receiveRaftMessage(from NodeID, e *envelope) {
	m := &e.msg
	if g.voteFloor.refuses(m) || g.acknowledgesUnknownEntries(m) {
		return
	}
	if e.kind == kindUrgent {
		g.stages.applier.releaseDeferred()
	}
	if len(m.Entries) > 0 && g.stages.backlogged() {
		return // the leader will find the gap
	}
	switch e.typ {
	case pb.MsgTimeoutNow:
		g.acceptTransfer(m)
	case pb.MsgAppResp:
		g.takeAcknowledgement(from, m)
	case pb.MsgPreVote:
		g.step(m)
		g.replaceWeakCandidate(m)
	case pb.MsgPreVoteResp, pb.MsgVoteResp:
		g.step(m)
		g.commitFromRejection(m)
	default:
		g.step(m)
	}
	g.updateTimers(e)
	if e.unneeded > 0 {
		g.truncator.unneeded = e.unneeded
		g.truncateLog()
	}
}

// takeAcknowledgement steps a follower's answer to an append. One that completes a commit,
// although its appends are being held back, gets them at once from now on.
func (g *Group) takeAcknowledgement(from NodeID, m *pb.Message) {
	if Index(m.GetIndex()) <= g.log.hard.Commit || !g.peers.commitsWithout(from, g.log.members) {
		g.step(m)
		return
	}
	before := g.Committed()
	g.step(m)
	if g.Committed() > before {
		g.peers.ranking.promote(from)
	}
}

// replaceWeakCandidate campaigns out of turn against a candidate whose log is shorter than this
// one. That is common, since appends to some followers are held back, and it would lose. In a
// larger group, several replicas would do so at once and split the vote.
func (g *Group) replaceWeakCandidate(preVote *pb.Message) {
	if len(g.log.members.Voters()) > 3 {
		return
	}
	theirs := Position{Index: Index(preVote.GetIndex()), Term: Term(preVote.GetLogTerm())}
	status := g.raft.BasicStatus()
	leaderless := status.RaftState == raft.StateFollower && status.Lead == raft.None
	sameTerm := preVote.GetTerm() == status.GetTerm()+1 && g.status.Term == Term(status.GetTerm())
	if leaderless && sameTerm && theirs.Before(g.Last()) && g.jobs.writing == 0 && !g.isLearner() {
		g.Campaign()
	}
}

// acknowledgesUnknownEntries reports whether a follower acknowledges entries that its leader
// does not have. They were committed by an earlier leader and lost by a voter. Raft would
// count them as matching.
func (g *Group) acknowledgesUnknownEntries(m *pb.Message) bool {
	acknowledges := m.GetType() == pb.MsgAppResp && !m.GetReject() && Term(m.GetTerm()) == g.status.Term
	return acknowledges && g.leading && Index(m.GetIndex()) > g.proposals.last
}

// acceptTransfer takes a MsgTimeoutNow, as soon as all that is committed has been applied.
func (g *Group) acceptTransfer(m *pb.Message) {
	g.stages.applier.releaseDeferred()
	if g.transfer.offer(m, g.raft.BasicStatus()) {
		g.step(m)
	}
}

// commitFromRejection commits through the entry that a learner's rejection of a vote names, if
// this log has it; see explainRejection. Raft takes a commit index only from a leader, so the
// learner stands in for one, and is then forgotten.
func (g *Group) commitFromRejection(m *pb.Message) {
	term, err := g.log.Term(m.GetIndex())
	if err != nil || term != m.GetLogTerm() {
		return
	}
	s := g.raft.BasicStatus()
	if m.GetIndex() <= s.GetCommit() || s.Lead != raft.None {
		return
	}
	g.step(&pb.Message{
		Type: pb.MsgApp.Enum(), From: m.From, To: m.To, Term: new(s.GetTerm()),
		Index: m.Index, LogTerm: m.LogTerm, Commit: m.Index,
	})
	g.forgetLeader()
}

// updateTimers keeps the election timer and quiescence in step with a message that raft has
// just taken.
func (g *Group) updateTimers(e *envelope) {
	m := &e.msg
	switch m.GetType() {
	case pb.MsgHeartbeatResp: // or a leader could never quiesce
	case pb.MsgApp, pb.MsgHeartbeat:
		g.wake()
		if Term(m.GetTerm()) >= g.status.Term {
			g.restartElectionTimer()
		}
		if e.kind == kindQuiesce {
			g.activity.quiesced = agreesWithLeader(g.raft.BasicStatus(), m)
		}
	default:
		g.Wake()
	}
}

func (g *Group) tick() {
	if g.stopped || g.activity.quiesced {
		return
	}
	if g.leading {
		g.tickLeader()
	} else {
		g.tickFollower()
	}
	if !g.activity.quiesced {
		g.groups.awake.add(g)
	}
}

func (g *Group) tickLeader() {
	g.remotes.tick()
	g.activity.idleTicks++
	if g.activity.maySkipTick() && g.appendsReplaceHeartbeats() {
		g.activity.skippedTicks++
		return
	}
	g.activity.skippedTicks = 0
	g.activity.quiesced = g.activity.mayQuiesce() && g.nothingToReplicate()
	g.truncator.update(g.raft, &g.remotes)
	g.truncateLog()
	g.raft.Tick()
	g.markDirty()
}

// appendsReplaceHeartbeats reports whether a leader has sent every follower an append in this
// tick, and has no other use for a heartbeat. With many busy groups, heartbeats would be half
// of all messages.
func (g *Group) appendsReplaceHeartbeats() bool {
	return !g.remotes.anyNeedsProbe() && !g.truncator.worthChecking() && g.leadsUndisturbed()
}

// nothingToReplicate reports whether a leader has applied all of its log, and every live
// follower has it.
func (g *Group) nothingToReplicate() bool {
	last := g.proposals.last
	return g.log.applied.Index == last && g.leadsUndisturbed() && g.remotes.liveOnesMatch(g.raft, last)
}

// leadsUndisturbed reports whether a leader has no read to confirm and no timeout to count.
func (g *Group) leadsUndisturbed() bool {
	return g.status.Serving && g.reads.empty() && g.peers.quorumLive(g.log.members) && !g.Transferring()
}

func (g *Group) truncateLog() {
	job, ok := g.truncator.truncate(g.activity.quiesced)
	if ok {
		job.group = g
		g.stages.writer.add(job)
	}
}

func (g *Group) tickFollower() {
	forget := g.election.tickLeader()
	if forget {
		g.forgetLeader()
	}
	if g.jobs.writing > 0 {
		return // it may be a vote, and a new election would waste it
	}
	due := g.election.tickCampaign()
	if !due {
		return
	}
	if !g.isLearner() && g.peers.quorumLive(g.log.members) {
		g.Campaign()
	} else {
		g.activity.quiesced = g.status.Leader == 0
	}
}

func (g *Group) isLearner() bool {
	self, _ := g.log.members.Get(g.self)
	return self.Role == Learner
}

// livenessChanged wakes the group if it has a replica on node. Lost means that the
// node went silent or restarted, and so leads nothing.
func (g *Group) livenessChanged(node NodeID, lost bool) {
	if g.remotes.on(node) == nil {
		return
	}
	lostLeader := lost && g.status.Leader == node
	if lostLeader {
		g.forgetLeader()
	}
	// An awake follower's own timer may have forgotten the leader a tick ago.
	if lostLeader || (g.status.Leader == 0 && (lost || g.activity.quiesced)) {
		g.election.campaignInTurn(electionTurn(g.id, g.self, g.log.members, g.peers))
		g.wake()
	}
	g.Wake() // the leader may have seen no change, and its silence would start an election
}
