package system

import (
	"context"
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/rpc"
)

// Registry keeps the cluster's list of nodes and its settings.
type Registry struct {
	leader   *replica.Handle
	contents *sysrange.State
	nodes    *rpc.NodeDirectory
	latest   *latestView
	// changed brings the next round of placement forward.
	changed func()
	events  *events.Log
}

// Register gives a new node its ID, or records a known node's address and zone. It records
// nothing of a node that has been decommissioned, which finds itself in the roster's Removed.
func (r *Registry) Register(_ context.Context, record kv.NodeRecord) (api.Registration, error) {
	effect, err := replica.Propose(r.leader, sysrange.Register{Record: record})
	decommissioned := effect != nil && errors.Is(effect.Refusal, api.ErrRefused)
	if err != nil && !decommissioned {
		return api.Registration{}, err
	}
	id := kv.NodeID(effect.Number)
	if record.Address.Node == 0 && !decommissioned {
		r.events.Add(api.Event{Kind: api.EventJoin, Node: id, Reason: "started at " + record.Address.Addr})
	}
	r.changed()
	return api.Registration{Node: id, Roster: mergeRoster(r.nodes, r.contents.Nodes())}, nil
}

// mergeRoster adds what the system range has recorded to a node directory, and returns the result.
func mergeRoster(directory *rpc.NodeDirectory, records []kv.NodeRecord) api.Roster {
	var recorded api.Roster
	for _, record := range records {
		if !record.Blank() {
			recorded.Addresses = append(recorded.Addresses, record.Address)
		}
		if record.Membership == kv.Removed {
			recorded.Removed = append(recorded.Removed, record.Address.Node)
		}
	}
	directory.Learn(recorded)
	return directory.Roster()
}

// Overview returns the nodes and the settings as they are now.
func (r *Registry) Overview(context.Context, api.None) (api.Cluster, error) {
	if _, err := r.leader.ConfirmedState(); err != nil {
		return api.Cluster{}, err
	}
	cluster := api.Cluster{Settings: r.contents.Settings()}
	for _, record := range slices.DeleteFunc(r.contents.Nodes(), kv.NodeRecord.Blank) {
		dead := r.latest.health(record.Address.Node) == placement.Dead
		cluster.Nodes = append(cluster.Nodes, api.NodeOverview{Record: record, Dead: dead})
	}
	return cluster, nil
}

// Set changes a setting.
func (r *Registry) Set(_ context.Context, q api.Setting) (api.None, error) {
	name, value, err := settings.Check(q.Name, q.Value)
	if err != nil {
		return api.None{}, err
	}
	defer r.changed()
	_, err = replica.Propose(r.leader, sysrange.Set{Name: name, Value: value})
	return api.None{}, err
}
