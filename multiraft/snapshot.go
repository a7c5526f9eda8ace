package multiraft

import (
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/store"
)

// The application carries a snapshot's contents, and stages them on the receiving
// node. A snapshot has one of two uses:
//
//   - It catches up a replica whose leader has truncated what it lacks. Raft may
//     turn it down. See Group.Restore.
//   - It creates a replica. Any replica may send this one, since applied state is
//     committed: a group that has lost its leader may need the new replica's vote.
//     See Snapshot.Create.
//
// Either way, data and Raft state go in with one ingestion, so a crash leaves the
// replica wholly old or wholly new.

// SnapshotRequest asks for a snapshot to be sent.
type SnapshotRequest struct {
	To   Member
	From ReplicaID
	// Term is zero if the sender does not lead.
	Term Term
}

// Snapshot is a received snapshot.
type Snapshot struct {
	// From, FromNode and Term are those of the sender and its SnapshotRequest.
	From     ReplicaID
	FromNode NodeID
	Term     Term
	// Position is the last entry that the contents include, and Members the membership there.
	Position Position
	Members  Members
	// Install adds the group's Raft records to the staged contents, as the only
	// ones in its store.ReplicaExtent besides the state machine's, and commits.
	// It runs off the loop, while nothing is being applied to the group.
	Install func(store.Records) error
	// Done runs on the loop, at the end of Restore.
	Done func(installed bool)
}

// sendSnapshot has the handler send a snapshot to a member, unless one is on its way.
func (g *Group) sendSnapshot(to ReplicaID) {
	r := g.remotes.get(to)
	member, isMember := g.log.members.Get(to)
	if r == nil || !isMember || r.sendingSnapshot {
		return
	}
	r.sendingSnapshot = true
	r.snapshotIndex = g.log.applied.Index
	request := SnapshotRequest{To: member, From: g.self}
	if g.leading {
		request.Term = g.status.Term
	}
	g.handler.SendSnapshot(request)
}

// SnapshotSent reports the end of what Handler.SendSnapshot began, whatever came of it.
func (g *Group) SnapshotSent(s SnapshotRequest, ok bool) {
	r := g.remotes.get(s.To.Replica)
	if r == nil {
		return
	}
	r.sendingSnapshot = false
	status := raft.SnapshotFinish
	if !ok {
		status = raft.SnapshotFailure
		r.snapshotIndex = 0
	}
	if g.leading {
		g.raft.ReportSnapshot(uint64(s.To.Replica), status)
		g.wakeForReady()
	}
}

// Restore offers the group a snapshot from its leader.
func (g *Group) Restore(s *Snapshot) {
	if g.stopped || g.jobs.deferredSnapshot != nil || s.Term == 0 {
		s.Done(false)
		return
	}
	if g.jobs.applying > 0 {
		g.jobs.deferredSnapshot = s
		g.stages.applier.releaseDeferred()
		return
	}
	g.remotes.learn(s.From, s.FromNode)
	g.step(&pb.Message{
		Type:     pb.MsgSnap.Enum(),
		From:     new(uint64(s.From)),
		To:       new(uint64(g.self)),
		Term:     new(uint64(s.Term)),
		Snapshot: raftSnapshot(s.Position, s.Members),
	})
	g.wake()
	g.restartElectionTimer()
	accepted := false
	if g.raft.HasReady() {
		accepted = g.handleReady(s)
	}
	if !accepted {
		s.Done(false)
	}
}

// Create installs the snapshot for a group that the host does not have, which can
// then be added. It runs off the loop. The caller must make sure that no earlier
// replica with the same ID has been here.
func (s *Snapshot) Create(id GroupID) error {
	return s.install(id, store.HardState{Term: s.Position.Term})
}

func (s *Snapshot) install(id GroupID, hard store.HardState) error {
	records := store.Records{}
	store.SetHardState(records, id, hard)
	store.SetTruncated(records, id, s.Position)
	if err := s.Install(records); err != nil {
		return fmt.Errorf("installing a snapshot of group %d: %w", id, err)
	}
	return nil
}

func raftSnapshot(pos Position, members Members) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{
		Index:     new(uint64(pos.Index)),
		Term:      new(uint64(pos.Term)),
		ConfState: confState(members),
	}}
}
