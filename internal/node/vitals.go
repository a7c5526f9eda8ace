package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// Vitals is a node's figures at one moment. Until it joins a cluster they are zero.
type Vitals struct {
	Traffic api.Traffic
	Events  map[api.EventKind]uint64
	// Replicas counts those of user ranges, and so do the rest but for the next two.
	Replicas, Leaders, Awake int
	// Leaderless replicas know of no leader. The system range's counts too.
	Leaderless int
	// UnderReplicated ranges have too few voters that keep up. A range counts on its
	// leader's node, or while it has no leader, on each node that has a replica.
	UnderReplicated int
	Bytes           int64
	DiskFull        bool
	// Lag is how long the machine keeps the node waiting. A Slow node is given no leaderships.
	Lag  time.Duration
	Slow bool
}

// Vitals waits for the loop, or for ctx to end.
func (n *Node) Vitals(ctx context.Context) (Vitals, error) {
	s := n.server.Load()
	if s == nil {
		return Vitals{}, nil
	}
	v, err := glance(ctx, s.env, s.table.vitals)
	v.Traffic, v.Events = n.sessions.Traffic(), s.journal.tally()
	v.Lag, v.Slow = s.host.Lag(), s.probation.active(s.tasks.Now())
	return v, err
}

// glance is onLoop for a caller that may give up, so f must change nothing.
func glance[T any](ctx context.Context, e *env, f func() T) (T, error) {
	v, err := sched.Await(ctx, e.tasks, func(resolve func(T)) { e.host.Do(func() { resolve(f()) }) })
	if err != nil {
		err = fmt.Errorf("the node's Raft loop does not answer: %w", err)
	}
	return v, err
}

func (t *table) vitals() Vitals {
	v, wanted := Vitals{DiskFull: t.disk.full}, t.current().Replicas
	t.ordered.Scan(func(id kv.RangeID, r *replica) bool {
		if r.leaving {
			return true
		}
		if r.group.Status().Leader == 0 {
			v.Leaderless++
			v.UnderReplicated++
		} else if r.leader != nil && r.leader.votersKeepingUp() < wanted {
			v.UnderReplicated++
		}
		if id == kv.SystemRange {
			return true
		}
		v.Replicas++
		v.Bytes += r.state.Bytes
		if !r.group.Quiesced() {
			v.Awake++
		}
		if r.leader != nil {
			v.Leaders++
		}
		return true
	})
	return v
}

func (l *leader) votersKeepingUp() int {
	lags := func(n kv.NodeID) bool { return slices.Contains(l.lagged, n) }
	return len(slices.DeleteFunc(l.replica.state.Desc.Members.Voters(), lags))
}

// Alive says why the node should be restarted, if so. What other nodes do plays no part.
func (n *Node) Alive(ctx context.Context) error {
	if s := n.server.Load(); s != nil && n.Context().Err() == nil {
		_, err := glance(ctx, s.env, func() bool { return true })
		return err
	}
	return context.Cause(n.Context())
}

// Ready says why the node is not a working part of a cluster, if so.
func (n *Node) Ready(ctx context.Context) error {
	s := n.server.Load()
	if s == nil {
		return n.notServing()
	}
	if stopping, err := glance(ctx, s.env, func() bool { return s.table.stopping }); err != nil {
		return err
	} else if stopping {
		return errStopped
	}
	_, err := client.Invoke(ctx, s.db, systemRange, api.Overview, api.None{})
	return err
}

// Client returns the node's own router, and what it knows of the cluster. The
// router is nil until the node belongs to one.
func (n *Node) Client() (db *client.Client, self kv.NodeID, roster api.Roster) {
	if s := n.server.Load(); s != nil {
		return s.db, s.self.Node, s.book.Roster()
	}
	return nil, 0, api.Roster{}
}

func (n *Node) observe(_ context.Context, seen api.EventCursor) (api.Observation, error) {
	s := n.server.Load()
	if seen.Incarnation != s.self.Incarnation {
		seen.Events = 0
	}
	events, total := s.journal.after(seen.Events)
	return api.Observation{Traffic: n.sessions.Traffic(), Events: events, Next: api.EventCursor{Incarnation: s.self.Incarnation, Events: total}}, nil
}

// inspect leaves a sleeping replica asleep.
func (s *server) inspect(_ context.Context, id kv.RangeID) (api.Inspection, error) {
	return onLoop(s.env, func() (api.Inspection, error) {
		r := s.table.byID[id]
		if r == nil || r.leaving {
			return api.Inspection{}, nil
		}
		status := r.group.Status()
		return api.Inspection{
			Present: true, Leader: status.Leader, Term: status.Term,
			Commit: r.group.Committed(), Applied: r.state.Applied.Index, Quiesced: r.group.Quiesced(),
		}, nil
	})
}
