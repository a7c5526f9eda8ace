package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// maxReservations is how many snapshots a node receives at once.
const maxReservations = 8

// SnapshotSource is a replica that Raft wants copied to another member. It need not lead.
// Its methods run on a task.
type SnapshotSource struct {
	multiraft.SnapshotRequest
	Range kv.RangeID
	// ReceiverFull is set if the receiver had said that its disk is nearly full.
	ReceiverFull bool

	replica *replica
	exec    executor
	copies  *copyGuard
}

func newSnapshotSource(r *replica, request multiraft.SnapshotRequest, exec executor, copies *copyGuard) *SnapshotSource {
	return &SnapshotSource{
		SnapshotRequest: request, Range: r.id, ReceiverFull: exec.host.Full(request.To.Node),
		replica: r, exec: exec, copies: copies,
	}
}

// AwaitComparison blocks until the replica may be copied, or says why it may not.
func (s *SnapshotSource) AwaitComparison(ctx context.Context) error {
	return s.copies.await(ctx, s.replica, s.To.Node)
}

// Done tells Raft whether the snapshot was installed. It does not block.
func (s *SnapshotSource) Done(installed bool) {
	s.exec.post(func() { s.replica.group.SnapshotSent(s.SnapshotRequest, installed) })
}

// SnapshotOffer is a snapshot that another node would like to send.
type SnapshotOffer struct {
	api.SnapshotOffer
	FromNode kv.NodeID
	// Contents is the decoded State.
	Contents ranges.State
}

func (o *SnapshotOffer) raftSnapshot() *multiraft.Snapshot {
	return &multiraft.Snapshot{From: o.From, FromNode: o.FromNode, Term: o.Term, Position: o.Contents.Applied, Members: o.Contents.Desc.Members}
}

// Reservation keeps a range's span free of other replicas while a task receives its snapshot.
type Reservation struct {
	offer *SnapshotOffer
	table *table
	// old is the replica that the snapshot will replace, if there is one.
	old *replica
	// rebuilds is set if that replica is quarantined.
	rebuilds bool
}

// reserve runs on the loop. It refuses a snapshot that this node has no use or no place for.
func reserve(t *table, disk *diskSpace, offer *SnapshotOffer) (*Reservation, error) {
	desc := offer.Contents.Desc
	if m, isMember := desc.Members.On(t.self); !isMember || m.Replica != offer.To {
		return nil, errors.New("the snapshot does not include this replica")
	}
	t.removeStale(desc)
	if len(t.index.reserved) >= maxReservations || t.index.isReserved(desc) {
		return nil, errors.New("other snapshots are in the way")
	}
	old := t.index.byID[desc.ID]
	var err error
	if old == nil {
		err = checkCreation(t, offer)
	} else {
		err = checkReplacement(old, offer)
	}
	if err != nil {
		return nil, err
	}
	if err := disk.checkSnapshot(offer.FromNode, &offer.Contents, old); err != nil {
		return nil, err
	}
	for _, other := range t.index.overlapping(desc) {
		completesMerge := old != nil && old.state.Awaits(other.state.Desc)
		if !completesMerge {
			t.tracer.Debug(events.SnapshotOverlapped, desc.ID)
			return nil, fmt.Errorf("it overlaps %v", other.state.Desc)
		}
	}
	t.index.reserve(desc)
	return &Reservation{offer: offer, table: t, old: old, rebuilds: old != nil && old.quarantine != nil}, nil
}

// checkCreation refuses to bring back a removed replica, which would have forgotten its votes.
func checkCreation(t *table, offer *SnapshotOffer) error {
	id := offer.Contents.Desc.ID
	v := store.NewView(t.engine)
	minReplicaID := ranges.MinReplicaID(v, id)
	if err := v.Close(); t.exec.tasks.CancelOn(err) {
		return err
	}
	if offer.To < minReplicaID {
		t.tracer.Debug(events.SnapshotOfRemovedMember, id)
		return errors.New("the replica has been removed")
	}
	return nil
}

func checkReplacement(old *replica, offer *SnapshotOffer) error {
	switch {
	case old.removing || old.self != offer.To:
		return errors.New("another replica of the range is here")
	case old.quarantine != nil:
		return old.checkRebuild(&offer.Contents)
	case offer.Term != 0 && offer.Contents.Applied.Index > old.state.Applied.Index:
		return nil
	}
	// Raft turns this down too, and tells the leader how far the replica is. A leader that
	// has truncated the entries that it would probe with cannot otherwise learn that.
	snapshot := offer.raftSnapshot()
	snapshot.Done = func(bool) {}
	old.group.Restore(snapshot)
	return errors.New("the replica has no need of it")
}

// Release ends the reservation. It does not block.
func (r *Reservation) Release() {
	r.table.exec.post(func() { r.table.index.unreserve(r.offer.Contents.Desc) })
}

// Install blocks while the staged snapshot becomes a new replica, or replaces the old one.
// After ErrStopped the log stage may still be using the staged files.
func (r *Reservation) Install(in *replicastore.Incoming) error {
	snapshot := r.offer.raftSnapshot()
	snapshot.Install = in.Install
	var err error
	switch {
	case r.rebuilds:
		return r.rebuild(in, snapshot)
	case r.old == nil:
		err = r.create(in, snapshot)
	default:
		err = r.restore(in, snapshot)
	}
	if err == nil {
		r.table.tracer.Info(events.SnapshotInstalled, in.Desc.ID, slog.Uint64("index", uint64(in.Applied.Index)), slog.Int64("bytes", in.Bytes))
	}
	return err
}

func (r *Reservation) create(in *replicastore.Incoming, snapshot *multiraft.Snapshot) error {
	t := r.table
	t.machine.Epoch.Begin()
	if err := snapshot.Create(in.Desc.ID); t.exec.tasks.CancelOn(err) {
		return err
	}
	return t.exec.run(func() error {
		defer t.machine.Epoch.End()
		created, err := t.start(in.State)
		if !t.exec.tasks.CancelOn(err) {
			t.tracer.Emit(slog.LevelDebug, events.Trace{Step: events.ReplicaCreated, Range: created.id, Replica: created.self})
		}
		return err
	})
}

// restore gives the snapshot to the old replica's group, which installs it in the order of its log.
func (r *Reservation) restore(in *replicastore.Incoming, snapshot *multiraft.Snapshot) error {
	t := r.table
	t.machine.Epoch.Begin()
	installed, err := await(t.exec, func(resolve func(bool, error)) {
		snapshot.Done = func(installed bool) {
			if installed {
				r.restored(in)
			}
			t.machine.Epoch.End()
			resolve(installed, nil)
		}
		r.old.group.Restore(snapshot)
	})
	if err == nil && !installed {
		return errors.New("raft had no use for it")
	}
	return err
}

// restored runs on the loop.
func (r *Reservation) restored(in *replicastore.Incoming) {
	t := r.table
	if in.Frozen {
		t.tracer.Debug(events.SnapshotOfFrozenRange, in.Desc.ID)
	}
	t.engine.Reclaim(store.UserExtent(r.old.state.Desc.Span), r.old.state.Bytes)
	t.setState(r.old, in.State)
	if in.Absorbed != 0 {
		t.removeAbsorbed(in.Absorbed)
		t.tracer.Debug(events.SnapshotCompletedMerge, in.Desc.ID)
	}
}

// rebuild replaces a quarantined replica, whose group is not running.
func (r *Reservation) rebuild(in *replicastore.Incoming, snapshot *multiraft.Snapshot) error {
	t := r.table
	withdrawn, err := call(t.exec, func() (*multiraft.Withdrawn, error) {
		if err := r.old.checkRebuild(&in.State); err != nil {
			return nil, err
		}
		r.old.quarantine.phase = installingSnapshot
		return r.old.quarantine.group, nil
	})
	if err != nil {
		return err
	}
	t.machine.Epoch.Begin() // forgetting the old replica ends it
	if err := withdrawn.Rebuild(snapshot); t.exec.tasks.CancelOn(err) {
		return err
	}
	return t.exec.run(func() error {
		err := t.restartRebuilt(r.old, in)
		t.exec.tasks.CancelOn(err)
		return err
	})
}
