package system

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
)

// Decommissioner takes nodes out of the cluster. It marks one as draining, placement moves
// its replicas away, and once no range has it, it is marked as removed and told to stop.
type Decommissioner struct {
	leader   *replica.Handle
	contents *sysrange.State
	settings *settings.Current
	latest   *latestView
	// changed brings the next round of placement forward.
	changed func()
	// turn keeps two requests from each counting on the node that the other removes.
	turn *sched.Budget
	log  *slog.Logger
}

// Decommission starts or cancels draining a node, or only says how far that has got.
func (d *Decommissioner) Decommission(ctx context.Context, q api.DecommissionRequest) (api.Drain, error) {
	if err := d.turn.Acquire(ctx, 1); err != nil {
		return api.Drain{}, err
	}
	defer d.turn.Release(1)
	if _, err := d.leader.ConfirmedState(); err != nil {
		return api.Drain{}, err
	}
	records := d.contents.Nodes()
	if q.Node == 0 || q.Node > kv.NodeID(len(records)) {
		return api.Drain{}, fmt.Errorf("%w: there is no node %d; shardd nodes lists them", api.ErrRefused, q.Node)
	}
	membership := records[q.Node-1].Membership
	switch {
	case membership == kv.Removed && q.Cancel:
		return api.Drain{}, fmt.Errorf("%w: node %d has been decommissioned already; start it with an empty directory to add it again", api.ErrRefused, q.Node)
	case membership == kv.Draining && q.Cancel:
		return api.Drain{Membership: kv.Active}, d.setMembership(q.Node, kv.Draining, kv.Active)
	case membership == kv.Removed || (membership == kv.Active && !q.Start):
		return api.Drain{Membership: membership}, nil
	}
	view := d.currentView(records)
	if view == nil {
		return api.Drain{}, errors.New("not every range has been heard from")
	}
	if membership == kv.Active {
		if err := placement.CanDrain(view, q.Node); err != nil {
			return api.Drain{}, fmt.Errorf("%w: %w", api.ErrRefused, err)
		}
		if err := d.setMembership(q.Node, kv.Active, kv.Draining); err != nil {
			return api.Drain{}, err
		}
	}
	return drainProgress(view, q.Node), nil
}

// currentView returns the driver's latest view, with the nodes and settings as they are now.
func (d *Decommissioner) currentView(records []kv.NodeRecord) *placement.View {
	latest := d.latest.Load()
	if latest == nil {
		return nil
	}
	view := *latest
	view.Replicas = d.settings.With(d.contents.Settings()).Replicas
	view.Nodes = nil
	for _, record := range records {
		if id := record.Address.Node; record.Membership != kv.Removed {
			view.Nodes = append(view.Nodes, placement.Node{ID: id, Zone: record.Zone, Health: d.latest.health(id), Draining: record.Membership == kv.Draining})
		}
	}
	return &view
}

func (d *Decommissioner) setMembership(node kv.NodeID, from, to kv.Membership) error {
	defer d.changed()
	_, err := replica.Propose(d.leader, sysrange.SetMembership{Node: node, From: from, To: to})
	return err
}

// removeDrained marks as removed the draining nodes that no range has or is about to have.
// It reports whether it found any.
func (d *Decommissioner) removeDrained(view *placement.View, cluster *admin.View) (found bool) {
	for _, n := range view.Nodes {
		involves := func(status api.ReplicaStatus) bool {
			_, isMember := status.Route.Desc.Members.On(n.ID)
			return isMember || slices.Contains(status.Target, n.ID)
		}
		if !n.Draining || involves(cluster.System) || slices.ContainsFunc(cluster.Ranges, involves) {
			continue
		}
		found = true
		if d.setMembership(n.ID, kv.Draining, kv.Removed) == nil {
			d.log.Info("node decommissioned", "drained", n.ID)
		}
	}
	return found
}

// drainProgress counts a node's replicas, and names the weightiest obstacle to moving them.
func drainProgress(view *placement.View, node kv.NodeID) api.Drain {
	drain := api.Drain{Membership: kv.Draining}
	var down []kv.NodeID
	for _, n := range view.Nodes {
		if n.Health == placement.Down && n.ID != node {
			down = append(down, n.ID)
		}
	}
	if len(down) > 0 {
		drain.Obstacle = fmt.Sprintf("nodes that may be needed to take its replicas are down: %v", down)
	}
	for _, r := range append([]placement.Range{view.System}, view.Ranges...) {
		if !slices.Contains(r.Voters, node) {
			continue
		}
		drain.Replicas++
		if r.Leader == 0 {
			drain.Obstacle = whyLeaderless(view, r)
		}
	}
	if err := placement.CanDrain(view, node); err != nil {
		drain.Obstacle = err.Error()
	}
	return drain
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
