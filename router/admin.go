package router

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/rpc"
)

// Split cuts the keyspace so that a range starts at key. It moves no data.
// Asking for a cut that exists succeeds.
func (db *DB) Split(ctx context.Context, key []byte) error {
	if err := kv.CheckKey(key); err != nil {
		return err
	}
	_, err := Invoke(ctx, db, Target{Key: key}, rpc.Split, rpc.SplitRequest{Key: key})
	return err
}

// Transfer makes node the leader of the range that holds key, or of the first
// range if key is empty. The node must have a replica of it. For the next minute,
// leaders are balanced by moving other ranges' instead.
func (db *DB) Transfer(ctx context.Context, key []byte, node NodeID) error {
	if err := kv.CheckSpan(kv.Span{Start: key}); err != nil {
		return err
	}
	_, err := Invoke(ctx, db, Target{Key: key}, rpc.Transfer, rpc.TransferRequest{To: node})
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
		for _, founder = range db.links.seeds {
			_, err := InvokeAt(ctx, rt, network, founder, rpc.Init, rpc.InitRequest{Replicas: replicas})
			if err == nil || final(err) {
				return err
			}
			if hint, ok := errors.AsType[*rpc.Hint](err); ok {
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
		if !r.Leading || !desc.Members.Settled() || len(desc.Members)-len(r.Lagging) < replicas {
			return fmt.Errorf("%v does not have its %d replicas yet", desc, replicas)
		}
	}
	return nil
}
