package replica

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// Loop is how tasks reach a node's Raft loop. Any goroutine may call its methods, which
// block unless they say otherwise. They only pass work to the loop's own types.
type Loop struct {
	exec       executor
	table      *table
	dispatcher *dispatcher
	scanner    *scanner
	reporter   *reporter
	disk       *diskSpace
	drain      *drain
	changes    *ChangeSource
	// streams has the latest stream of Raft frames from each node. It belongs to the loop.
	streams map[kv.NodeID]rpc.Stream
}

// Changes returns what answers the node's watchers. It does not block.
func (l *Loop) Changes() *ChangeSource { return l.changes }

// Load starts the stored replicas. It must be called once, before Run.
func (l *Loop) Load() error { return l.table.load() }

// Run is the loop. It returns once the node stops, or with the fault that must stop it.
func (l *Loop) Run() error {
	l.exec.tasks.Go(l.scanner.run)
	return l.exec.host.Run(l.exec.tasks.Context())
}

// Dispatch takes over answering those of a frame's calls that name a range. It does not block.
func (l *Loop) Dispatch(calls []rpc.Call) { l.exec.post(func() { l.dispatcher.dispatch(calls) }) }

// TrackStream has a node count as down as soon as its latest stream of Raft frames has
// ended, which the caller reports by calling ended. It does not block.
func (l *Loop) TrackStream(from kv.NodeID, stream rpc.Stream) (ended func()) {
	l.exec.post(func() { l.streams[from] = stream })
	return func() {
		l.exec.post(func() {
			if l.streams[from] == stream { // one that has been replaced may take long to end
				delete(l.streams, from)
				l.exec.host.Suspect(from)
			}
		})
	}
}

// Receive takes over a Raft frame. It blocks only while the loop is behind.
func (l *Loop) Receive(from kv.NodeID, frame []byte) error {
	return l.exec.host.Receive(l.exec.tasks.Context(), from, frame)
}

// Live returns those of some nodes that this one gets heartbeats from.
func (l *Loop) Live(ctx context.Context, nodes ...kv.NodeID) ([]kv.NodeID, error) {
	return peek(ctx, l.exec, func() []kv.NodeID {
		return slices.DeleteFunc(slices.Clone(nodes), func(node kv.NodeID) bool { return !l.exec.host.Live(node) })
	})
}

// Lag returns how long the machine has lately kept the node waiting. It does not block.
func (l *Loop) Lag() time.Duration { return l.exec.host.Lag() }

// SetDiskSpace takes in a measurement of the disk. It does not block.
func (l *Loop) SetDiskSpace(space store.Space) { l.exec.post(func() { l.disk.update(space) }) }

// Status returns a page of the node's replicas.
func (l *Loop) Status(q api.StatusRequest) (api.NodeStatus, error) {
	return call(l.exec, func() (api.NodeStatus, error) { return l.reporter.status(q), nil })
}

// Inspect returns the Raft state of one replica.
func (l *Loop) Inspect(ctx context.Context, id kv.RangeID) (api.Inspection, error) {
	return peek(ctx, l.exec, func() api.Inspection { return l.reporter.inspect(id) })
}

// Counts sums up the node's replicas.
func (l *Loop) Counts(ctx context.Context, replicationFactor int) (Counts, error) {
	return peek(ctx, l.exec, func() Counts { return l.reporter.counts(replicationFactor) })
}

// Execute starts some steps of placement.
func (l *Loop) Execute(operators []api.Operator) error {
	return l.exec.run(func() error {
		for _, op := range operators {
			execute(l.table, op)
		}
		return nil
	})
}

// Drain hands the node's leaderships to others, until none is left to hand over or ctx ends.
func (l *Loop) Drain(ctx context.Context) error {
	return l.exec.poll(ctx, func() (bool, error) { return l.drain.step(), nil })
}

// Draining reports whether Drain has been called.
func (l *Loop) Draining(ctx context.Context) (bool, error) {
	return peek(ctx, l.exec, func() bool { return l.drain.started })
}

// AwaitFrozen returns once this node has applied both the freeze of a range and, on its left
// neighbour, the start of the merge that will absorb it.
func (l *Loop) AwaitFrozen(ctx context.Context, right *kv.Descriptor) error {
	return l.exec.poll(ctx, func() (bool, error) {
		r := l.table.index.byID[right.ID]
		return r != nil && !r.removing && r.state.FrozenAs(right) && l.table.index.beingAbsorbed(r), nil
	})
}

// AwaitDigest returns a replica's digest or, if ctx ends first, how far it is from having one.
func (l *Loop) AwaitDigest(ctx context.Context, q api.DigestRequest) (api.DigestResponse, error) {
	var response api.DigestResponse
	err := l.exec.poll(ctx, func() (done bool, err error) {
		response, err = digestOf(l.table.index.byID[q.Range], q.Index)
		return response.State == api.DigestDone, err
	})
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return api.DigestResponse{}, err
	}
	return response, nil
}

// Quarantine withdraws the replica that a comparison has found wrong, durably. It returns the
// other ranges here to which a split or a merge may have passed the wrong keys since.
func (l *Loop) Quarantine(compared api.ChecksumStarted) ([]*kv.Descriptor, error) {
	return await(l.exec, func(resolve func([]*kv.Descriptor, error)) {
		l.table.quarantineCompared(compared, func(successors []*kv.Descriptor) { resolve(successors, nil) })
	})
}

// Reserve agrees to receive a snapshot, or says why not. The caller must release the reservation.
func (l *Loop) Reserve(offer *SnapshotOffer) (*Reservation, error) {
	return call(l.exec, func() (*Reservation, error) { return reserve(l.table, l.disk, offer) })
}

// Recover carries out this node's part in an unsafe recovery.
func (l *Loop) Recover(recovery *Recovery) error { return recovery.run(l.table) }
