package system

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/internal/replica"
)

// planner turns the nodes' reports into operators, by way of package placement. It belongs
// to the driver's task.
type planner struct {
	clock          sched.Runtime
	latest         *latestView
	decommissioner *Decommissioner
	recovery       *recoveryFinisher
	// lastMove is when any operator was last planned, and lastSwap when a swap of leaders was.
	lastMove, lastSwap time.Time
}

// plan adds the ranges to a view of the nodes, and gives the nodes their operators.
// It reports whether anything is moving.
func (p *planner) plan(view *placement.View, nodes *nodeTable) (busy bool) {
	reports := nodes.reports()
	cluster := admin.Combine(reports)
	if cluster.System.Route.Desc == nil {
		return true
	}
	p.recovery.finish(&cluster)
	now := p.clock.Now()
	view.Unmeasured = now.Sub(p.lastMove) < replica.LoadWarmUp
	view.Swapping = now.Sub(p.lastSwap) < IdleRound
	byID := addRanges(view, &cluster)
	if cluster.Complete() == nil {
		p.latest.Store(view)
		busy = p.decommissioner.removeDrained(view, &cluster)
	} else {
		view.MergeBelow = 0 // ranges that look like neighbours may not be
	}
	for _, move := range placement.Plan(view) {
		p.lastMove = now
		if move.Swap {
			p.lastSwap = now
		}
		status := byID[move.Range]
		nodes.addOperator(status.Route.Leader, operatorFor(move, status))
	}
	removeStaleReplicas(nodes, reports, &cluster, byID)

	moving := func(r placement.Range) bool { return r.Target != nil || r.Busy }
	return busy || view.Unmeasured || moving(view.System) || slices.ContainsFunc(view.Ranges, moving) || nodes.hasOperators()
}

// addRanges returns the best account of each range that it adds.
func addRanges(view *placement.View, cluster *admin.View) map[kv.RangeID]*api.ReplicaStatus {
	byID := make(map[kv.RangeID]*api.ReplicaStatus, len(cluster.Ranges)+1)
	byID[kv.SystemRange] = &cluster.System
	view.System = placementRange(&cluster.System)
	view.Ranges = make([]placement.Range, 0, len(cluster.Ranges))
	for i := range cluster.Ranges {
		status := &cluster.Ranges[i]
		byID[status.Route.Desc.ID] = status
		view.Ranges = append(view.Ranges, placementRange(status))
	}
	return byID
}

func placementRange(status *api.ReplicaStatus) placement.Range {
	desc := status.Route.Desc
	r := placement.Range{
		ID: desc.ID, Voters: desc.Members.Voters(), Reconfiguring: !desc.Members.Stable(), Manual: desc.Manual,
		Lagging: status.Lagging, Target: status.Target, Busy: status.Busy, UserChoseLeader: status.UserChoseLeader,
		Cold: status.Cold, Bytes: status.Bytes, Load: status.Load,
	}
	if status.Leading {
		r.Leader = status.Route.Leader
	}
	return r
}

func operatorFor(move placement.Move, status *api.ReplicaStatus) api.Operator {
	op := api.Operator{Desc: status.Route.Desc, Reason: move.Reason, UserChoseLeader: status.UserChoseLeader}
	switch move.Kind {
	case placement.Transfer:
		op.Kind, op.Nodes = api.TransferLeader, []kv.NodeID{move.Leader}
	case placement.Relocate:
		op.Kind, op.Nodes = api.MoveReplicas, move.Voters
	case placement.Merge:
		op.Kind = api.MergeRight
	}
	return op
}

// removeStaleReplicas tells nodes of their replicas that were removed, or merged away, while they did not hear.
func removeStaleReplicas(nodes *nodeTable, reports []*admin.Report, cluster *admin.View, byID map[kv.RangeID]*api.ReplicaStatus) {
	for _, report := range reports {
		if report == nil {
			continue
		}
		for _, status := range report.Replicas {
			own := status.Route.Desc
			best := byID[own.ID]
			if best == nil {
				best = cluster.At(own.Span.Start)
			}
			if best == nil || best.Route.Desc.Generation <= own.Generation {
				continue
			}
			current := best.Route.Desc
			self, _ := own.Members.On(report.Node)
			if _, isMember := current.Members.Get(self.Replica); !isMember || current.ID != own.ID {
				nodes.addOperator(report.Node, api.Operator{Kind: api.RemoveStaleReplica, Desc: current})
			}
		}
	}
}
