// Package snapshot carries a replica's contents to another node, on a stream of its own:
//
//  1. The sender has its replica compared with the others, if it can, and then offers
//     the state that it finds in a fresh view of the engine.
//  2. The receiver reserves the range's span, or refuses if any other replica or
//     snapshot has a key of it. It stages the data in files as it comes.
//  3. It installs the files, over its replica or as a new one, and answers.
//
// A crash before step 3 leaves only staged files, which the next start deletes. Nothing is
// retried here: Raft, or the next message that finds the replica missing, asks again.
//
// Both ends run on tasks, and reach the Raft loop only through package replica's handles.
package snapshot

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/replicastore"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

const (
	// maxSending is how many snapshots a node sends at once.
	maxSending = 4
	// burstKiB is the size of the largest chunk.
	burstKiB = 5 << 10
	// idleTimeout bounds the wait for one chunk, or for the installation.
	idleTimeout = 10 * time.Second
	// fullReceiverPause is the time between two offers to a node whose disk is nearly full.
	fullReceiverPause = 2 * time.Second
)

// DialFunc opens a stream for one snapshot.
type DialFunc func(ctx context.Context, to kv.NodeID) (rpc.Stream, error)

// Sender sends all of a node's snapshots. It implements replica.SnapshotSender.
type Sender struct {
	tasks    *sched.Group
	engine   store.Engine
	dial     DialFunc
	settings *settings.Current
	tracer   events.Tracer
	slots    *sched.Budget
	// limiter counts KiB.
	limiter *rate.Limiter
}

// NewSender returns a sender that lives as long as tasks.
func NewSender(tasks *sched.Group, engine store.Engine, dial DialFunc, current *settings.Current, tracer events.Tracer) *Sender {
	return &Sender{
		tasks: tasks, engine: engine, dial: dial, settings: current, tracer: tracer,
		slots: sched.NewBudget(tasks, maxSending), limiter: rate.NewLimiter(rate.Inf, burstKiB),
	}
}

// Send implements replica.SnapshotSender.
func (s *Sender) Send(source *replica.SnapshotSource) {
	s.tasks.Go(func() {
		ctx := s.tasks.Context()
		err := s.send(ctx, source)
		if source.ReceiverFull {
			sched.Sleep(ctx, s.tasks, fullReceiverPause)
		}
		s.tracer.Debug(events.SnapshotSent, source.Range, slog.Uint64("to", uint64(source.To.Node)), slog.Any("failure", err))
		source.Done(err == nil)
	})
}

func (s *Sender) send(ctx context.Context, source *replica.SnapshotSource) error {
	if err := source.AwaitComparison(ctx); err != nil {
		return err
	}
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.slots.Release(1)
	stream, err := s.dial(ctx, source.To.Node)
	if err != nil {
		return err
	}
	defer stream.Close()
	watchdog := rpc.Watch(ctx, s.tasks, stream, idleTimeout)
	defer watchdog.Stop()
	v := store.NewView(s.engine)
	defer func() { s.tasks.CancelOn(v.Close()) }()

	desc, err := offer(stream, v, source)
	if err != nil {
		return err
	}
	err = replicastore.WriteSnapshot(v, desc, func(chunk []byte) error {
		s.throttle(ctx, len(chunk))
		watchdog.Reset()
		return stream.Send(&rpc.Chunk{Payload: chunk})
	})
	if err != nil {
		return err
	}
	return rpc.AwaitAcceptance(stream)
}

// offer returns the range's descriptor in the view, once the receiver has agreed to take it.
func offer(stream rpc.Stream, v *store.View, source *replica.SnapshotSource) (*kv.Descriptor, error) {
	state, ok := ranges.Load(v, source.Range)
	if !ok {
		return nil, replica.ErrNoReplica
	}
	if replicastore.Quarantined(v, source.Range, source.From) { // while the snapshot waited for its turn
		return nil, replica.ErrQuarantined
	}
	offered := api.SnapshotOffer{From: source.From, To: source.To.Replica, State: wire.Marshal(&state)}
	if state.Applied.Term <= source.Term { // or this node has been deposed, and has applied a successor's entries
		offered.Term = source.Term
	}
	if err := stream.Send(&rpc.Record[api.SnapshotOffer]{Value: offered}); err != nil {
		return nil, err
	}
	return state.Desc, rpc.AwaitAcceptance(stream)
}

// throttle keeps all of the node's snapshots together within the snapshot-rate setting.
func (s *Sender) throttle(ctx context.Context, bytes int) {
	now := s.tasks.Now()
	s.limiter.SetLimitAt(now, rate.Limit(s.settings.Get().SnapshotRate>>10))
	if wait := s.limiter.ReserveN(now, bytes>>10).DelayFrom(now); wait > 0 {
		sched.Sleep(ctx, s.tasks, wait)
	}
}
