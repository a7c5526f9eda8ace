package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/internal/system/sysrange"
)

// A node is decommissioned by marking it as draining. Placement moves its replicas
// away, marks it as removed once no range has it, and tells it to stop.

func (p *placer) health(id kv.NodeID) placement.Health {
	if view := p.latest.Load(); view != nil {
		if i := slices.IndexFunc(view.Nodes, func(n placement.Node) bool { return n.ID == id }); i >= 0 {
			return view.Nodes[i].Health
		}
	}
	return placement.Live
}

func (p *placer) decommission(ctx context.Context, q api.DecommissionRequest) (drain api.Drain, err error) {
	if err := p.standings.Acquire(ctx, 1); err != nil {
		return drain, err
	}
	defer p.standings.Release(1)
	if _, err := p.leader.confirm(); err != nil {
		return drain, err
	}
	records := p.machine.System().Nodes()
	if q.Node == 0 || q.Node > kv.NodeID(len(records)) {
		return drain, fmt.Errorf("%w: there is no node %d; shardd nodes lists them", api.ErrRefused, q.Node)
	}
	drain.Membership = records[q.Node-1].Membership
	switch {
	case drain.Membership == kv.Removed && q.Cancel:
		return drain, fmt.Errorf("%w: node %d %w already; start it with an empty directory to add it again", api.ErrRefused, q.Node, ErrDecommissioned)
	case drain.Membership == kv.Draining && q.Cancel:
		return api.Drain{}, p.setStanding(q.Node, kv.Draining, kv.Active)
	case drain.Membership == kv.Removed, drain.Membership == kv.Active && !q.Start:
		return drain, nil
	}
	view := p.refreshed(records)
	if view == nil {
		return drain, errors.New("not every range has been heard from")
	}
	if drain.Membership == kv.Active {
		if err := placement.CanDrain(view, q.Node); err != nil {
			return drain, fmt.Errorf("%w: %w", api.ErrRefused, err)
		}
		if err := p.setStanding(q.Node, kv.Active, kv.Draining); err != nil {
			return drain, err
		}
	}
	return progress(view, q.Node), nil
}

// refreshed returns the latest view, with the nodes and settings as they are now.
func (p *placer) refreshed(records []kv.NodeRecord) *placement.View {
	latest := p.latest.Load()
	if latest == nil {
		return nil
	}
	view := *latest
	view.Replicas, view.Nodes = p.defaults.With(p.machine.System().Settings()).Replicas, nil
	for _, r := range records {
		if id := r.Address.Node; r.Membership != kv.Removed {
			view.Nodes = append(view.Nodes, placement.Node{ID: id, Zone: r.Zone, Health: p.health(id), Draining: r.Membership == kv.Draining})
		}
	}
	return &view
}

func (p *placer) setStanding(node kv.NodeID, from, to kv.Membership) error {
	defer p.nudge()
	_, err := commit(p.leader, sysrange.SetMembership{Node: node, From: from, To: to})
	return err
}

func progress(view *placement.View, node kv.NodeID) api.Drain {
	drain := api.Drain{Membership: kv.Draining}
	var down []kv.NodeID
	for _, n := range view.Nodes {
		if n.Health == placement.Down && n.ID != node {
			down = append(down, n.ID)
			drain.Obstacle = fmt.Sprintf("nodes that may be needed to take its replicas are down: %v", down)
		}
	}
	for _, r := range append([]placement.Range{view.System}, view.Ranges...) {
		if slices.Contains(r.Voters, node) {
			drain.Replicas++
			if r.Leader == 0 {
				drain.Obstacle = whyLeaderless(view, r)
			}
		}
	}
	if err := placement.CanDrain(view, node); err != nil {
		drain.Obstacle = err.Error()
	}
	return drain
}

// dismissDrained marks as removed the draining nodes that no range has or is about
// to have. It reports whether it found any.
func (p *placer) dismissDrained(view *placement.View, c *admin.View) (found bool) {
	for _, n := range view.Nodes {
		involved := func(r api.ReplicaStatus) bool {
			_, member := r.Route.Desc.Members.On(n.ID)
			return member || slices.Contains(r.Target, n.ID)
		}
		if n.Draining && !involved(c.System) && !slices.ContainsFunc(c.Ranges, involved) {
			found = true
			if p.setStanding(n.ID, kv.Draining, kv.Removed) == nil {
				p.log.Info("node decommissioned", "drained", n.ID)
			}
		}
	}
	return found
}

func (s *server) dismiss() {
	s.tasks.Cancel(fmt.Errorf("node %d %w; its data directory can be deleted", s.self.Node, ErrDecommissioned))
}

// watchStanding finds out about a dismissal that the node has missed. Placement tells
// it only once, and from then on never asks for its status.
func (s *server) watchStanding() {
	removed := func(n api.NodeOverview) bool {
		return n.Record.Address.Node == s.self.Node && n.Record.Membership == kv.Removed
	}
	for ctx := s.tasks.Context(); sched.Sleep(ctx, s.tasks, 10*restfulRound); {
		if s.asked.Swap(false) {
			continue
		}
		if cluster, err := invokeBriefly(ctx, s.env, api.Overview, api.None{}); err == nil && slices.ContainsFunc(cluster.Nodes, removed) {
			s.dismiss()
		}
	}
}

func whyLeaderless(view *placement.View, r placement.Range) string {
	live := 0
	for _, n := range view.Nodes {
		if n.Health == placement.Live && slices.Contains(r.Voters, n.ID) {
			live++
		}
	}
	if 2*live > len(r.Voters) {
		return fmt.Sprintf("range %d has yet to elect a leader", r.ID)
	}
	return fmt.Sprintf("range %d has no leader; it needs a majority of nodes %v to be up", r.ID, r.Voters)
}
