package node

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// A snapshot crosses on a stream of its own:
//
//  1. The sender has its replica compared with the others, if it can, and then offers
//     the state that it finds in a fresh view.
//  2. The receiver reserves the range's span, or refuses if any other replica or
//     snapshot has a key of it. It stages the data as it comes.
//  3. It installs the snapshot, over its replica or as a new one, and answers.
//
// Nothing is retried here. Raft, or the next message that finds the replica
// missing, asks again.

const (
	maxSending   = 4
	maxReceiving = 8
	paceBurst    = 5 << 10 // KiB: the largest chunk
	// snapshotPatience bounds the wait for one chunk, or for the installation.
	snapshotPatience = 10 * time.Second
)

type snapshots struct {
	*env
	table   *table
	sending *sched.Budget
	pace    *rate.Limiter // in KiB
}

func newSnapshots(e *env, t *table) *snapshots {
	return &snapshots{e, t, sched.NewBudget(e.tasks, maxSending), rate.NewLimiter(rate.Inf, paceBurst)}
}

// send runs on the loop.
func (sn *snapshots) send(r *replica, shipment multiraft.SnapshotRequest) {
	full := sn.host.Full(shipment.To.Node)
	sn.tasks.Go(func() {
		err := r.vouch(sn.tasks.Context(), shipment.To.Node)
		if err == nil {
			err = sn.transmit(r.id, shipment)
		}
		if full {
			sched.Sleep(sn.tasks.Context(), sn.tasks, fullOfferPause)
		}
		sn.log.Debug("snapshot sent", "range", r.id, "to", shipment.To.Node, "failure", err)
		sn.host.Do(func() { r.group.SnapshotSent(shipment, err == nil) })
	})
}

func (sn *snapshots) transmit(id kv.RangeID, shipment multiraft.SnapshotRequest) error {
	ctx := sn.tasks.Context()
	if err := sn.sending.Acquire(ctx, 1); err != nil {
		return err
	}
	defer sn.sending.Release(1)
	stream, err := sn.open(ctx, shipment.To.Node, rpc.ForSnapshot)
	if err != nil {
		return err
	}
	defer stream.Close()
	dog := rpc.Watch(ctx, sn.tasks, stream, snapshotPatience)
	defer dog.Stop()
	v := store.NewView(sn.engine)
	defer func() { sn.fail(v.Close()) }()

	s, ok := ranges.Load(v, id)
	if !ok {
		return errNoReplica
	}
	if replicastore.Quarantined(v, id, shipment.From) { // while it waited for its turn
		return errQuarantined
	}
	offer := api.SnapshotOffer{From: shipment.From, To: shipment.To.Replica, State: wire.Marshal(&s)}
	if s.Applied.Term <= shipment.Term { // or we have been deposed, and applied a successor's entries
		offer.Term = shipment.Term
	}
	if err := stream.Send(&rpc.Record[api.SnapshotOffer]{Value: offer}); err != nil {
		return err
	}
	if err := rpc.AwaitAcceptance(stream); err != nil {
		return err
	}
	err = replicastore.WriteSnapshot(v, s.Desc, func(chunk []byte) error {
		sn.throttle(len(chunk))
		dog.Reset()
		return stream.Send(&rpc.Chunk{Payload: chunk})
	})
	if err != nil {
		return err
	}
	return rpc.AwaitAcceptance(stream)
}

// throttle keeps all of the node's snapshots together within the set rate.
func (sn *snapshots) throttle(bytes int) {
	now := sn.tasks.Now()
	sn.pace.SetLimitAt(now, rate.Limit(sn.current().SnapshotRate>>10))
	if wait := sn.pace.ReserveN(now, bytes>>10).DelayFrom(now); wait > 0 {
		sched.Sleep(sn.tasks.Context(), sn.tasks, wait)
	}
}

func (sn *snapshots) receive(from kv.Address, stream rpc.Stream) error {
	dog := rpc.Watch(sn.tasks.Context(), sn.tasks, stream, snapshotPatience)
	defer dog.Stop()
	var offer rpc.Record[api.SnapshotOffer]
	if err := stream.Recv(&offer); err != nil {
		return err
	}
	s, err := replicastore.DecodeState(offer.Value.State)
	if err != nil {
		return rpc.SendAcceptance(stream, err)
	}
	install := sn.install
	old, err := onLoop(sn.env, func() (*replica, error) {
		old, err := sn.reserve(from.Node, offer.Value, s)
		if old != nil && old.quarantine != nil {
			install = sn.table.rebuild
		}
		return old, err
	})
	if err != nil {
		return rpc.SendAcceptance(stream, err)
	}
	defer sn.host.Do(func() {
		sn.table.reserved = slices.DeleteFunc(sn.table.reserved, func(d *kv.Descriptor) bool { return d == s.Desc })
	})
	if err := rpc.SendAcceptance(stream, nil); err != nil {
		return err
	}

	in := replicastore.NewIncoming(sn.engine, s)
	err = in.Stage(func() ([]byte, error) {
		dog.Reset()
		var chunk rpc.Chunk
		err := stream.Recv(&chunk)
		return chunk.Payload, err
	})
	if err == nil {
		err = install(in, old, &multiraft.Snapshot{
			From: offer.Value.From, FromNode: from.Node, Term: offer.Value.Term,
			Position: s.Applied, Members: s.Desc.Members,
		})
	}
	if !errors.Is(err, errStopped) { // then the log stage may still be at it
		in.Discard()
	}
	return rpc.SendAcceptance(stream, err)
}

// reserve runs on the loop. It returns the replica that the snapshot would
// replace, if there is one.
func (sn *snapshots) reserve(from kv.NodeID, offer api.SnapshotOffer, s ranges.State) (*replica, error) {
	t, desc := sn.table, s.Desc
	if m, ok := desc.Members.On(sn.self.Node); !ok || m.Replica != offer.To {
		return nil, errors.New("the snapshot does not include this replica")
	}
	t.evict(desc)
	old := t.byID[desc.ID]
	switch {
	case len(t.reserved) >= maxReceiving || t.clashes(desc):
		return nil, errors.New("other snapshots are in the way")
	case old == nil:
		v := store.NewView(sn.engine)
		lowest := ranges.MinReplicaID(v, desc.ID)
		if err := v.Close(); sn.fail(err) {
			return nil, err
		}
		if offer.To < lowest {
			sn.log.Debug("snapshot for a removed replica refused", "range", desc.ID)
			return nil, errors.New("the replica has been removed")
		}
	case old.leaving || old.self != offer.To:
		return nil, errors.New("another replica of the range is here")
	case old.quarantine != nil:
		if err := old.refuseRebuild(&s); err != nil {
			return nil, err
		}
	case offer.Term == 0 || s.Applied.Index <= old.state.Applied.Index:
		// Raft turns this down too, and tells the leader how far the replica is.
		// A leader that has truncated what it would probe with cannot otherwise learn.
		old.group.Restore(&multiraft.Snapshot{
			From: offer.From, FromNode: from, Term: offer.Term,
			Position: s.Applied, Members: s.Desc.Members, Done: func(bool) {},
		})
		return nil, errors.New("the replica has no need of it")
	}
	if err := t.refuseSnapshot(from, &s, old); err != nil {
		return nil, err
	}
	for _, other := range t.overlapping(desc) {
		if old == nil || !old.state.Awaits(other.state.Desc) { // or the snapshot completes their merge
			sn.log.Debug("overlapping snapshot refused", "range", desc.ID)
			return nil, fmt.Errorf("it overlaps %v", other.state.Desc)
		}
	}
	t.reserved = append(t.reserved, desc)
	return old, nil
}

func (sn *snapshots) install(in *replicastore.Incoming, old *replica, snapshot *multiraft.Snapshot) error {
	snapshot.Install = in.Install
	sn.machine.Epoch.Begin()
	if old == nil {
		if err := snapshot.Create(in.Desc.ID); sn.fail(err) {
			return err
		}
	}
	_, err := await(sn.env, func(resolve func(struct{}, error)) {
		finish := func(err error) {
			sn.machine.Epoch.End()
			resolve(struct{}{}, err)
		}
		if old == nil {
			r, err := sn.table.start(in.State)
			if !sn.fail(err) {
				sn.log.Debug("replica created", "range", r.id, "replica", r.self)
			}
			finish(err)
			return
		}
		snapshot.Done = func(installed bool) {
			if !installed {
				finish(errors.New("raft had no use for it"))
				return
			}
			if in.Frozen {
				sn.log.Debug("snapshot of a frozen range", "range", in.Desc.ID)
			}
			sn.engine.Reclaim(store.UserExtent(old.state.Desc.Span), old.state.Bytes)
			old.setState(in.State)
			sn.table.absorbed(in.Absorbed)
			if in.Absorbed != 0 {
				sn.log.Debug("snapshot completed a merge", "range", in.Desc.ID)
			}
			finish(nil)
		}
		old.group.Restore(snapshot)
	})
	if err == nil {
		sn.log.Info("snapshot installed", "range", in.Desc.ID, "index", in.Applied.Index, "bytes", in.Bytes)
	}
	return err
}
