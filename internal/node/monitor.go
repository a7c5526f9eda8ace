package node

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/replica"
)

// Metrics is a node's figures at one moment. Until it serves they are zero.
type Metrics struct {
	replica.Counts
	Diagnostics api.Diagnostics
	Traffic     api.Traffic
	Locks       api.LockReport
	// Syncs has those of the Raft log.
	Syncs  api.Latencies
	Events map[api.EventKind]uint64
	// Lag is how long the machine keeps the node waiting.
	Lag time.Duration
	// Slow is set while the node is given no leaderships because of that.
	Slow bool
}

// Metrics waits for the Raft loop, or for ctx to end.
func (n *Node) Metrics(ctx context.Context) (Metrics, error) {
	s := n.state.server.Load()
	if s == nil {
		return Metrics{}, nil
	}
	counts, err := s.loop.Counts(ctx, s.settings.Get().Replicas)
	if err != nil {
		return Metrics{}, err
	}
	locks, err := s.loop.ListLocks(ctx, api.None{})
	if err != nil {
		return Metrics{}, err
	}
	diagnostics, err := s.diagnoser.diagnose(ctx, api.None{})
	return Metrics{
		Counts: counts, Diagnostics: diagnostics, Locks: locks, Syncs: s.syncs.totals(), Traffic: n.acceptor.sessions.Traffic(), Events: s.events.Counts(),
		Lag: s.loop.Lag(), Slow: s.agent.probation.active(n.tasks.Now()),
	}, err
}

// Alive says why the node should be restarted, if it should. What other nodes do plays no part.
func (n *Node) Alive(ctx context.Context) error {
	if s := n.state.server.Load(); s != nil && n.Context().Err() == nil {
		_, err := s.loop.Draining(ctx) // any answer shows that the loop runs
		return err
	}
	return context.Cause(n.Context())
}

// Ready says why the node is not a working part of a cluster, if it is not.
func (n *Node) Ready(ctx context.Context) error {
	s := n.state.server.Load()
	if s == nil {
		return n.state.whyNotServing()
	}
	draining, err := s.loop.Draining(ctx)
	if err != nil {
		return err
	}
	if draining {
		return replica.ErrStopped
	}
	_, err = client.Invoke(ctx, s.client, client.SystemRange, api.Overview, api.None{})
	return err
}

// Client returns the node's own client, and what it knows of the cluster. The client is
// nil until the node serves.
func (n *Node) Client() (c *client.Client, self kv.NodeID, roster api.Roster) {
	if s := n.state.server.Load(); s != nil {
		return s.client, s.self.Node, n.state.identity.nodes.Roster()
	}
	return nil, 0, api.Roster{}
}
