package node

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system"
	"github.com/shardd/shardd/rpc"
)

// placementAgent is a node's end of placement: it reports the node's replicas to the
// placement driver, and follows the driver's instructions. Its methods run on tasks.
type placementAgent struct {
	self      kv.NodeID
	tasks     *sched.Group
	loop      *replica.Loop
	client    *client.Client
	nodes     *rpc.NodeDirectory
	settings  *settings.Current
	log       *slog.Logger
	probation probation
	// polled is set by each request for the node's status.
	polled atomic.Bool
}

func (a *placementAgent) status(_ context.Context, q api.StatusRequest) (api.NodeStatus, error) {
	a.polled.Store(true)
	status, err := a.loop.Status(q)
	status.Lag = a.loop.Lag()
	status.Slow = a.probation.active(a.tasks.Now())
	status.Settings = a.settings.Digest()
	return status, err
}

func (a *placementAgent) follow(_ context.Context, q api.Instructions) (api.None, error) {
	a.nodes.Learn(q.Roster)
	a.settings.Set(q.Settings)
	if q.Decommissioned {
		a.stopDecommissioned()
	}
	if q.Slow {
		began := a.probation.extend(a.tasks.Now())
		if began {
			a.log.Warn("this node is much slower than the others, and gives up its leaderships; check its processor and disk", "lag", a.loop.Lag())
		}
	}
	return api.None{}, a.loop.Execute(q.Operators)
}

func (a *placementAgent) stopDecommissioned() { a.tasks.Cancel(lineage.Decommissioned(a.self)) }

// watchMembership is a task that finds out if the node has been decommissioned without
// hearing of it. The driver tells it only once, and from then on never polls it.
func (a *placementAgent) watchMembership() {
	removed := func(n api.NodeOverview) bool {
		return n.Record.Address.Node == a.self && n.Record.Membership == kv.Removed
	}
	for ctx := a.tasks.Context(); sched.Sleep(ctx, a.tasks, 10*system.IdleRound); {
		if a.polled.Swap(false) {
			continue
		}
		cluster, err := client.InvokeBriefly(ctx, a.client, client.SystemRange, api.Overview, api.None{})
		if err == nil && slices.ContainsFunc(cluster.Nodes, removed) {
			a.stopDecommissioned()
		}
	}
}
