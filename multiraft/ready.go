package multiraft

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/kv"
)

// advance carries out whatever raft now wants.
func (g *Group) advance() {
	if g.stopped {
		return
	}
	g.reads.ask(g.raft)
	if g.raft.HasReady() {
		g.handleReady(nil)
	}
}

// handleReady reports whether the Ready installs the offered snapshot.
func (g *Group) handleReady(offered *Snapshot) bool {
	rd := g.raft.Ready()
	job := logJob{group: g, sync: rd.MustSync}
	var votes []*pb.Message
	for _, m := range rd.Messages {
		switch m.GetType() {
		case pb.MsgStorageAppend:
			job.responses = m.Responses
		case pb.MsgStorageApply:
			g.host.applier.add(applyJob{group: g, leading: g.leading, msg: m})
		case pb.MsgVote:
			// Raft would send this before the term is durable. A candidate that
			// crashed could then win the same term twice.
			votes = append(votes, m)
		case pb.MsgSnap:
			g.ship(kv.ReplicaID(m.GetTo()))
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
		g.contacts.reset(g.host.peers, offered.Members, offered.From)
	}
	g.log.stage(&job, rd.HardState, rd.Entries)
	g.host.pacer.note(g)
	if job.writes() || (g.writing > 0 && len(job.responses) > 0) {
		g.host.writer.add(job)
	} else {
		g.respond(job.responses) // everything before is durable already
	}

	for _, rs := range rd.ReadStates {
		g.reads.confirmed(rs)
	}
	if rd.SoftState != nil || g.log.hard.Term != g.status.Term {
		g.leadershipChanged(rd.SoftState)
	}
	g.reads.release(g.log.applied.Index)
	if g.reads.canAsk() {
		g.host.dirty.add(g)
	}
	return job.snapshot != nil
}

func (g *Group) leadershipChanged(soft *raft.SoftState) {
	status := Status{Term: g.log.hard.Term, Leader: g.status.Leader}
	if soft != nil {
		g.leading = soft.RaftState == raft.StateLeader
		status.Leader = g.contacts.node(kv.ReplicaID(soft.Lead))
		if g.leading {
			status.Leader = g.host.node
		}
	}
	if g.leading {
		g.proposed = g.log.last()
		g.announce = g.proposed
	}
	if status.Term != g.status.Term {
		g.timer.restart(g.host) // give the election time to finish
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

// respond delivers messages that waited for a stage.
func (g *Group) respond(responses []*pb.Message) {
	for _, m := range responses {
		if m.GetTo() == uint64(g.self) {
			g.step(m)
		} else {
			g.send(m)
		}
	}
}

func (g *Group) send(m *pb.Message) {
	c := g.contacts.get(kv.ReplicaID(m.GetTo()))
	if c == nil {
		return
	}
	kind, settled := kindRaft, kv.Index(0)
	switch commit := kv.Index(m.GetCommit()); m.GetType() {
	case pb.MsgApp:
		// An empty append usually only brings a commit index, and can wait. But it is
		// also how raft finds a gap, so one goes if a whole tick has seen no other.
		told := c.told
		c.told = commit
		if len(m.Entries) == 0 && told >= g.announce && c.unprobed < 2 {
			return
		}
		if g.spare(c, m) {
			return
		}
		c.unprobed = 0
		if told < g.announce {
			kind = kindUrgent
		}
	case pb.MsgHeartbeat:
		settled = g.log.settled
		if g.timer.asleep {
			kind = kindSleep
		}
	case pb.MsgPreVoteResp, pb.MsgVoteResp:
		g.explainRefusal(m)
	case pb.MsgReadIndex, pb.MsgTransferLeader:
		return // leadership was lost within this round, and raft would forward
	default:
	}
	g.host.peers.send(c.node, kind, g.id, settled, m)
}

// written runs when a log job of the group is done.
func (g *Group) written(job *logJob) {
	g.writing--
	if job.snapshot != nil {
		job.snapshot.Done(true)
	}
	if !g.stopped {
		if job.saveHard && g.status.Leader == 0 {
			g.timer.restart(g.host) // the election only now goes on
		}
		g.respond(job.responses)
	}
	g.jobDone()
}

// applied runs when an apply job of the group is done.
func (g *Group) applied(job *applyJob) {
	g.applying--
	if !g.stopped {
		last := job.msg.Entries[len(job.msg.Entries)-1]
		g.log.setApplied(Position{Index: kv.Index(last.GetIndex()), Term: kv.Term(last.GetTerm())})
		g.respond(job.msg.Responses)
		if s := g.status; g.leading && g.log.applied.Term == s.Term {
			s.Serving = true
			g.setStatus(s)
		}
		g.reads.release(g.log.applied.Index)
		if m := g.handover; m != nil {
			g.takeOver(m)
		}
	}
	g.jobDone()
}

// jobDone resumes whatever was waiting for the stages to let go of the group.
func (g *Group) jobDone() {
	if s := g.incoming; s != nil && g.applying == 0 {
		g.incoming = nil
		g.Restore(s)
	}
	if drained := g.drained; drained != nil && g.applying == 0 && g.writing == 0 {
		g.drained = nil
		drained()
	}
}
