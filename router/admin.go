package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/rpc"
)

// Split cuts the keyspace so that a range starts at key. It moves no data.
// Asking for a cut that exists succeeds.
func (db *DB) Split(ctx context.Context, key []byte) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	_, err := Invoke(ctx, db, Target{Key: key}, api.Split, api.SplitRequest{Key: key})
	return err
}

// Merge removes the cut at key, whoever made it, first moving the two ranges to the
// same nodes if need be. All of their replicas must be up. Removing a cut that does
// not exist succeeds.
func (db *DB) Merge(ctx context.Context, key []byte) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	_, err := Invoke(ctx, db, Target{Key: key, Before: true}, api.Merge, key)
	return err
}

// Setting is one of the cluster's settings.
type Setting struct {
	Name, Value, Default, Meaning string
}

// Settings lists the cluster's settings.
func (db *DB) Settings(ctx context.Context) ([]Setting, error) {
	cluster, err := Invoke(ctx, db, Target{System: true}, api.Overview, api.None{})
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
	_, err := Invoke(ctx, db, Target{System: true}, api.Set, api.Setting{Name: name, Value: value})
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
	last := Drain{Replicas: -1}
	for q := (api.DecommissionRequest{Node: node, Start: true}); ; q.Start = false {
		d, err := Invoke(ctx, db, Target{System: true}, api.Decommission, q)
		switch {
		case err != nil && q.Start:
			return err
		case err != nil:
			why := cmp.Or(context.Cause(ctx), err).Error()
			if last.Obstacle != "" {
				why += "; " + last.Obstacle
			}
			return &stalledError{ErrUnknownOutcome, fmt.Sprintf("node %d is still draining (replicas left: %d): %s", node, last.Replicas, why), ctx.Err()}
		case d.Membership == kv.Removed:
			return nil
		case d.Membership == kv.Active:
			return fmt.Errorf("%w: the decommission of node %d has been cancelled", ErrRefused, node)
		}
		if now := (Drain{d.Replicas, d.Obstacle}); now != last {
			last = now
			if progress != nil {
				progress(now)
			}
		}
		sched.Sleep(ctx, db.tasks, 2*maxPause)
	}
}

// CancelDecommission lets a node that is still draining stay.
func (db *DB) CancelDecommission(ctx context.Context, node NodeID) error {
	_, err := Invoke(ctx, db, Target{System: true}, api.Decommission, api.DecommissionRequest{Node: node, Cancel: true})
	return err
}

// Transfer makes node the leader of the range that holds key, or of the first
// range if key is empty. The node must have a replica of it. For the next minute,
// leaders are balanced by moving other ranges' instead.
func (db *DB) Transfer(ctx context.Context, key []byte, node NodeID) error {
	if err := kv.CheckSpan(kv.Span{Start: key}); err != nil {
		return err
	}
	_, err := Invoke(ctx, db, Target{Key: key}, api.Transfer, api.TransferRequest{To: node})
	return err
}

// Init founds a cluster, once, on nodes that were started with a join list. It
// returns when every range is served and has the given number of replicas.
func Init(ctx context.Context, addrs []string, replicas int, opts ...Option) error {
	db, err := unconnected(addrs, opts)
	if err != nil {
		return err
	}
	defer db.stop()
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	founder, err := db.found(ctx, replicas)
	if err != nil {
		return err
	}
	err = db.persist(ctx, func(ctx context.Context) error {
		if err := db.links.discover(ctx, founder); err != nil {
			return err
		}
		return db.replicated(ctx, replicas)
	})
	if err != nil {
		return fmt.Errorf("the cluster is founded, and will replicate by itself as nodes join, but for now it is %w", err)
	}
	return nil
}

// found returns the address of the node that founded the cluster.
func (db *DB) found(ctx context.Context, replicas int) (founder string, err error) {
	rt, network := db.tasks.Runtime, db.links.network
	err = db.persist(ctx, func(ctx context.Context) error {
		var failures []error
		for _, seed := range db.askSeeds(ctx, (*seed).answered) {
			if !seed.answered() {
				failures = append(failures, seed.err)
				continue
			}
			founder = seed.addr
			_, err := InvokeAt(ctx, rt, network, founder, api.Init, api.InitRequest{Replicas: replicas})
			if err == nil || final(err) {
				return err
			}
			if hint, ok := errors.AsType[*api.Hint](err); ok {
				return hint
			}
			if !errors.Is(err, rpc.ErrNotSent) {
				return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
	return founder, err
}

// replicated returns nil if every range has a leader and the given replicas, all
// of them following it.
func (db *DB) replicated(ctx context.Context, replicas int) error {
	s, err := db.survey(ctx)
	if err != nil {
		return err
	}
	if len(s.Nodes) < replicas {
		return fmt.Errorf("%d replicas need %d nodes, and %d have joined", replicas, replicas, len(s.Nodes))
	}
	if err := s.Complete(); err != nil {
		return err
	}
	for _, r := range append(s.Ranges, s.System) {
		desc := r.Route.Desc
		if !r.Leading || !desc.Members.Stable() || len(desc.Members)-len(r.Lagging) < replicas {
			return fmt.Errorf("%v does not have its %d replicas yet", desc, replicas)
		}
	}
	return nil
}
