package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/rpc"
)

// acceptor runs a node's incoming streams, each on the goroutine that brings it.
type acceptor struct {
	tasks    *sched.Group
	identity *identity
	state    *servingState
	sessions *rpc.Sessions
	refusals *refusalLog
	log      *slog.Logger
}

// serve returns when the stream ends, or the node stops.
func (a *acceptor) serve(stream rpc.Stream) {
	defer stream.Close()
	a.tasks.Run(func() {
		defer rpc.Watch(a.tasks.Context(), a.tasks, stream, sched.Forever).Stop()
		if err := a.acceptAndServe(stream); err != nil {
			a.log.Debug("stream ended", "cause", err)
		}
	})
}

func (a *acceptor) acceptAndServe(stream rpc.Stream) error {
	var (
		hello rpc.Hello
		conn  *rpc.Conn
	)
	err := rpc.Accept(a.tasks.Context(), a.tasks, stream, func(h rpc.Hello) (*api.Credentials, error) {
		hello = h
		credentials, err := a.admit(h)
		if err == nil && h.Purpose == rpc.ForCalls {
			conn, err = a.sessions.Register(h)
		}
		return credentials, err
	})
	if conn != nil {
		defer conn.Close()
	}
	if errors.Is(err, rpc.ErrProtocol) || errors.Is(err, rpc.ErrTooManyClients) {
		a.refusals.warn("refused a connection", err)
	}
	switch {
	case err != nil:
		return err
	case hello.Purpose == rpc.ForCalls:
		return conn.Serve(stream)
	case hello.Purpose == rpc.ForRaft:
		return a.receiveRaft(hello.From, stream)
	default:
		return a.state.server.Load().snapshots.Receive(hello.From.Node, stream)
	}
}

// admit checks that a stream is meant for this very node, and that the node serves. To
// another node it returns credentials, whether or not it accepts the stream.
func (a *acceptor) admit(h rpc.Hello) (*api.Credentials, error) {
	switch h.Purpose {
	case rpc.ForCalls:
		if h.Cluster == 0 && h.To == 0 { // the caller wants whichever node is at this address
			return nil, nil
		}
	case rpc.ForRaft, rpc.ForSnapshot:
	default:
		return nil, fmt.Errorf("streams of purpose %d are not known", h.Purpose)
	}
	serving := a.state.serving()
	if err := a.checkAddressee(h); err != nil {
		return nil, err
	}
	if h.From.Node != 0 {
		return a.admitNode(h, serving)
	}
	if !serving {
		return nil, a.state.whyNotServing()
	}
	return nil, nil
}

func (a *acceptor) checkAddressee(h rpc.Hello) error {
	self, cluster := a.identity.current().Node, a.identity.nodes.Cluster()
	switch {
	case self == 0:
		return errNoCluster
	case h.Cluster != cluster:
		a.refusals.otherCluster(h)
		return fmt.Errorf("this node belongs to cluster %v, not %v", cluster, h.Cluster)
	case h.To != self:
		return fmt.Errorf("this is node %d, not node %d", self, h.To)
	default:
		return nil
	}
}

func (a *acceptor) admitNode(h rpc.Hello, serving bool) (*api.Credentials, error) {
	id, peer := a.identity, h.From.Node
	if err := id.nodes.CheckFenced(peer); err != nil {
		return nil, err
	}
	if !serving && id.lossAccepted { // the inquiry decides whether what this peer has seen matters
		return nil, a.state.whyNotServing()
	}
	err := id.tracker.Verify(peer, h.Credentials)
	if err != nil {
		a.refusals.warn("refused a node", err)
	}
	if !serving {
		return nil, cmp.Or(err, a.state.whyNotServing())
	}
	if err == nil {
		id.nodes.Learn(api.Roster{Addresses: []kv.Address{h.From}})
	}
	return new(id.tracker.Credentials(peer)), err
}

// receiveRaft passes a peer's frames to the Raft loop.
func (a *acceptor) receiveRaft(from kv.Address, stream rpc.Stream) error {
	loop := a.state.server.Load().loop
	ended := loop.TrackStream(from.Node, stream)
	defer ended()
	for {
		var frame rpc.Chunk
		if err := stream.Recv(&frame); err != nil {
			return err
		}
		if err := a.identity.nodes.CheckFenced(from.Node); err != nil {
			return err
		}
		if err := a.identity.tracker.Observe(from, frame.Syncs); err != nil {
			return err
		}
		if err := loop.Receive(from.Node, frame.Payload); err != nil {
			return err
		}
	}
}

// peerNetwork spares a node the network when it calls itself, and logs refused dials.
type peerNetwork struct {
	remote   rpc.Network
	self     string
	local    rpc.Network
	refusals *refusalLog
}

// Dial implements rpc.Network.
func (p peerNetwork) Dial(ctx context.Context, addr string) (rpc.Stream, error) {
	if addr == p.self {
		return p.local.Dial(ctx, addr)
	}
	stream, err := p.remote.Dial(ctx, addr)
	p.refusals.outgoing(err)
	return stream, err
}
