package snapshot

import (
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// Receiver receives all of a node's snapshots.
type Receiver struct {
	Tasks  *sched.Group
	Engine store.Engine
	Loop   *replica.Loop
}

// Receive blocks while it takes one snapshot from a stream.
func (r Receiver) Receive(from kv.NodeID, stream rpc.Stream) error {
	watchdog := rpc.Watch(r.Tasks.Context(), r.Tasks, stream, idleTimeout)
	defer watchdog.Stop()
	var offered rpc.Record[api.SnapshotOffer]
	if err := stream.Recv(&offered); err != nil {
		return err
	}
	state, err := replicastore.DecodeState(offered.Value.State)
	if err != nil {
		return rpc.SendAcceptance(stream, err)
	}
	reservation, err := r.Loop.Reserve(&replica.SnapshotOffer{SnapshotOffer: offered.Value, FromNode: from, Contents: state})
	if err != nil {
		return rpc.SendAcceptance(stream, err)
	}
	defer reservation.Release()
	if err := rpc.SendAcceptance(stream, nil); err != nil {
		return err
	}

	incoming := replicastore.NewIncoming(r.Engine, state)
	err = incoming.Stage(func() ([]byte, error) {
		watchdog.Reset()
		var chunk rpc.Chunk
		err := stream.Recv(&chunk)
		return chunk.Payload, err
	})
	if err == nil {
		err = reservation.Install(incoming)
	}
	if !errors.Is(err, replica.ErrStopped) { // or the log stage may still be using the files
		incoming.Discard()
	}
	return rpc.SendAcceptance(stream, err)
}
