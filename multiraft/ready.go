package multiraft

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// This file is what the loop does with the output of a group's raft, and with the jobs that
// the stages hand back.

// advance carries out whatever raft now wants.
func (g *Group) advance() {
	if g.stopped {
		return
	}
	g.reads.request(g.raft)
	if g.raft.HasReady() {
		g.handleReady(nil)
	}
}

// handleReady turns one Ready into messages and jobs. It reports whether raft has accepted
// the snapshot that it was just offered, if any.
func (g *Group) handleReady(offered *Snapshot) bool {
	rd := g.raft.Ready()
	job := logJob{group: g, sync: rd.MustSync}
	var votes []*pb.Message
	for _, m := range rd.Messages {
		switch m.GetType() {
		case pb.MsgStorageAppend:
			job.responses = m.Responses
		case pb.MsgStorageApply:
			g.stages.applier.add(applyJob{group: g, leading: g.leading, msg: m})
		case pb.MsgVote:
			// Raft would send this before the term is durable. A candidate that
			// crashed could then win the same term twice.
			votes = append(votes, m)
		case pb.MsgSnap:
			g.sendSnapshot(ReplicaID(m.GetTo()))
		default:
			g.send(m)
		}
	}
	if votes != nil {
		job.responses = append(votes, job.responses...)
	}
	if !raft.IsEmptySnap(rd.Snapshot) {
		job.snapshot = offered
		g.log.restore(offered.Position, offered.Members)
		g.remotes.reset(offered.Members, offered.From)
	}
	g.log.stage(&job, rd.HardState, rd.Entries)
	g.pacer.noteCommit(&g.proposals, g.log.hard.Commit)
	if job.writes() || (g.jobs.writing > 0 && len(job.responses) > 0) {
		g.stages.writer.add(job)
	} else {
		g.deliverResponses(job.responses) // everything before is durable already
	}

	for _, rs := range rd.ReadStates {
		g.reads.confirm(rs)
	}
	if rd.SoftState != nil || g.log.hard.Term != g.status.Term {
		g.leadershipChanged(rd.SoftState)
	}
	g.reads.release(g.log.applied.Index)
	if g.reads.canRequest() {
		g.markDirty()
	}
	return job.snapshot != nil
}

// leadershipChanged updates the status after a change of term, or of raft's soft state.
func (g *Group) leadershipChanged(soft *raft.SoftState) {
	status := Status{Term: g.log.hard.Term, Leader: g.status.Leader}
	if soft != nil {
		g.leading = soft.RaftState == raft.StateLeader
		status.Leader = g.remotes.nodeOf(ReplicaID(soft.Lead))
		if g.leading {
			status.Leader = g.peers.self
		}
	}
	if g.leading {
		g.proposals.last = g.log.last()
		g.proposals.urgent = g.proposals.last
	}
	if status.Term != g.status.Term {
		g.restartElectionTimer() // give the election time to finish
	}
	g.wake()
	g.setStatus(status)
}

func (g *Group) setStatus(s Status) {
	if s == g.status {
		return
	}
	g.status = s
	g.handler.StatusChanged()
	if !s.Serving {
		g.reads.fail()
	}
}

// deliverResponses delivers messages that waited for a stage.
func (g *Group) deliverResponses(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == uint64(g.self) {
			g.step(m)
		} else {
			g.send(m)
		}
	}
}

// send passes one of raft's messages to the frame for its node, unless it can be left out.
func (g *Group) send(m *pb.Message) {
	to := g.remotes.get(ReplicaID(m.GetTo()))
	if to == nil {
		return
	}
	switch m.GetType() {
	case pb.MsgApp:
		g.sendAppend(to, m)
	case pb.MsgHeartbeat:
		kind := kindRaft
		if g.activity.quiesced {
			kind = kindQuiesce
		}
		g.peers.send(to.node, kind, g.id, g.truncator.unneeded, m)
	case pb.MsgPreVoteResp, pb.MsgVoteResp:
		g.explainRejection(m)
		g.peers.send(to.node, kindRaft, g.id, 0, m)
	case pb.MsgReadIndex, pb.MsgTransferLeader:
		// Leadership was lost within this round, and raft wants to forward these. Hosts do not.
	default:
		g.peers.send(to.node, kindRaft, g.id, 0, m)
	}
}

func (g *Group) sendAppend(to *remote, m *pb.Message) {
	urgent := to.lastCommit < g.proposals.urgent
	to.lastCommit = Index(m.GetCommit())
	if len(m.Entries) > 0 {
		to.withheld = g.space.withholds(m, to.node, g.log.members)
		if to.withheld {
			g.sendSnapshot(to.replica)
			return
		}
	} else if !urgent && !to.needsProbe() {
		// An empty append usually only brings a commit index, and can wait. But it is
		// also how raft finds a gap, so one goes if a whole tick has seen no other.
		return
	}
	to.ticksSinceAppend = 0
	switch {
	case urgent:
		g.peers.send(to.node, kindUrgent, g.id, 0, m)
	case g.pacer.commitTime < maxHold && g.peers.commitsWithout(to.node, g.log.members):
		g.peers.hold(to.node, g.id, m)
	default:
		g.peers.send(to.node, kindRaft, g.id, 0, m)
	}
}

// explainRejection has a learner that rejects a vote say what it has applied.
//
// A voter that has been made a learner may have the longest log, while the others do not know
// that the joint configuration has ended. They then need its vote and cannot get it, and it
// never campaigns itself. Its applied position lets them commit the end of that configuration.
func (g *Group) explainRejection(m *pb.Message) {
	if m.GetReject() && g.isLearner() {
		m.Index = new(uint64(g.log.applied.Index))
		m.LogTerm = new(uint64(g.log.applied.Term))
	}
}

// written runs on the loop when a log job of the group is done.
func (g *Group) written(job *logJob) {
	g.jobs.writing--
	if job.snapshot != nil {
		job.snapshot.Done(true)
	}
	if !g.stopped {
		if job.saveHard && g.status.Leader == 0 {
			g.restartElectionTimer() // the vote leaves only now, so give the election its full time
		}
		g.deliverResponses(job.responses)
	}
	g.resumeAfterJobs()
}

// applied runs on the loop when an apply job of the group is done.
func (g *Group) applied(job *applyJob) {
	g.jobs.applying--
	if !g.stopped {
		last := job.msg.Entries[len(job.msg.Entries)-1]
		g.log.setApplied(position(last))
		g.deliverResponses(job.msg.Responses)
		if s := g.status; g.leading && g.log.applied.Term == s.Term {
			s.Serving = true
			g.setStatus(s)
		}
		g.reads.release(g.log.applied.Index)
		if m := g.transfer.deferred; m != nil {
			g.acceptTransfer(m)
		}
	}
	g.resumeAfterJobs()
}

// resumeAfterJobs goes on with whatever was waiting for the stages to finish with the group.
func (g *Group) resumeAfterJobs() {
	if s := g.jobs.deferredSnapshot; s != nil && g.jobs.applying == 0 {
		g.jobs.deferredSnapshot = nil
		g.Restore(s)
	}
	if drained := g.jobs.onDrained; drained != nil && g.jobs.idle() {
		g.jobs.onDrained = nil
		drained()
	}
}
