package router

import (
	"context"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
)

// Split cuts the keyspace so that a range starts at key. It moves no data.
// Asking for a cut that exists succeeds.
func (db *DB) Split(ctx context.Context, key []byte) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	_, err := client.Invoke(ctx, db.client, api.Target{Key: key}, api.Split, api.SplitRequest{Key: key})
	return err
}

// Merge removes the cut at key, whoever made it, first moving the two ranges to the
// same nodes if need be. All of their replicas must be up. Removing a cut that does
// not exist succeeds.
func (db *DB) Merge(ctx context.Context, key []byte) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	_, err := client.Invoke(ctx, db.client, api.Target{Key: key, Before: true}, api.Merge, key)
	return err
}

// Setting is one of the cluster's settings.
type Setting struct {
	Name, Value, Default, Meaning string
}

// Settings lists the cluster's settings.
func (db *DB) Settings(ctx context.Context) ([]Setting, error) {
	cluster, err := client.Invoke(ctx, db.client, client.SystemRange, api.Overview, api.None{})
	if err != nil {
		return nil, err
	}
	current, defaults := settings.Defaults.With(cluster.Settings), new(settings.Defaults).List()
	list := make([]Setting, len(defaults))
	for i, s := range current.List() {
		list[i] = Setting{s.Name, s.Value.String(), defaults[i].Value.String(), s.Meaning}
	}
	return list, nil
}

// SetSetting changes a setting for the whole cluster, or with the value "default"
// restores it. Nodes follow within a second or so.
func (db *DB) SetSetting(ctx context.Context, name, value string) error {
	_, err := client.Invoke(ctx, db.client, client.SystemRange, api.Set, api.Setting{Name: name, Value: value})
	return err
}

// Drain is how far a decommission has got.
type Drain struct {
	// Replicas counts what the node still holds.
	Replicas int
	// Obstacle is why it cannot finish for now, if it cannot.
	Obstacle string
}

// Decommission moves every replica off a node, which then stops for good. It is
// refused if too few nodes would be left. It waits for as long as ctx allows, calling
// progress, if given, at each change; the cluster goes on even if the wait ends.
func (db *DB) Decommission(ctx context.Context, node NodeID, progress func(Drain)) error {
	return admin.Decommission(ctx, db.client, node, func(d api.Drain) {
		if progress != nil {
			progress(Drain{Replicas: d.Replicas, Obstacle: d.Obstacle})
		}
	})
}

// CancelDecommission lets a node that is still draining stay.
func (db *DB) CancelDecommission(ctx context.Context, node NodeID) error {
	_, err := client.Invoke(ctx, db.client, client.SystemRange, api.Decommission, api.DecommissionRequest{Node: node, Cancel: true})
	return err
}

// Transfer makes node the leader of the range that holds key, or of the first
// range if key is empty. The node must have a replica of it. For the next minute,
// leaders are balanced by moving other ranges' instead.
func (db *DB) Transfer(ctx context.Context, key []byte, node NodeID) error {
	if err := kv.CheckSpan(kv.Span{Start: key}); err != nil {
		return err
	}
	_, err := client.Invoke(ctx, db.client, api.Target{Key: key}, api.Transfer, api.TransferRequest{To: node})
	return err
}

// Init bootstraps a cluster, once, on nodes that were started with a join list. It
// returns when every range is served and has the given number of replicas.
func Init(ctx context.Context, addrs []string, replicas int, opts ...Option) error {
	c, err := client.NewUnconnected(addrs, configure(opts))
	if err != nil {
		return err
	}
	defer c.Stop()
	return admin.Bootstrap(ctx, c, replicas)
}
