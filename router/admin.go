package router

import (
	"context"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
)

func split(ctx context.Context, c *client.Client, key []byte) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	_, err := client.Invoke(ctx, c, api.Target{Key: key}, api.Split, api.SplitRequest{Key: key})
	return err
}

func merge(ctx context.Context, c *client.Client, key []byte) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	_, err := client.Invoke(ctx, c, api.Target{Key: key, Before: true}, api.Merge, key)
	return err
}

// Setting is one of the cluster's settings.
type Setting struct {
	Name, Value, Default, Meaning string
}

func listSettings(ctx context.Context, c *client.Client) ([]Setting, error) {
	cluster, err := client.Invoke(ctx, c, client.SystemRange, api.Overview, api.None{})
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

// Drain is how far a decommission has got.
type Drain struct {
	// Replicas counts what the node still holds.
	Replicas int
	// Obstacle is why it cannot finish for now, if it cannot.
	Obstacle string
}

func decommission(ctx context.Context, c *client.Client, node NodeID, progress func(Drain)) error {
	return admin.Decommission(ctx, c, node, func(d api.Drain) {
		if progress != nil {
			progress(Drain{Replicas: d.Replicas, Obstacle: d.Obstacle})
		}
	})
}

func transfer(ctx context.Context, c *client.Client, key []byte, node NodeID) error {
	if err := kv.CheckSpan(kv.Span{Start: key}); err != nil {
		return err
	}
	_, err := client.Invoke(ctx, c, api.Target{Key: key}, api.Transfer, api.TransferRequest{To: node})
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
