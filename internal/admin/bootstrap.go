package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/rpc"
)

// Bootstrap creates a cluster on one of an unconnected client's seeds, and waits until every
// range is served and has the given number of replicas.
func Bootstrap(ctx context.Context, c *client.Client, replicas int) error {
	ctx, cancel := c.WithDefaultTimeout(ctx)
	defer cancel()
	first, err := initFirstNode(ctx, c, replicas)
	if err != nil {
		return err
	}
	err = c.Retry(ctx, func(ctx context.Context) error {
		if err := client.Discover(ctx, c, first); err != nil {
			return err
		}
		return checkReplicated(ctx, c, replicas)
	})
	if err != nil {
		return fmt.Errorf("the cluster is bootstrapped, and will replicate by itself as nodes join, but for now it is %w", err)
	}
	return nil
}

// initFirstNode sends Init to the first seed that answers, and returns its address. It moves
// on to another seed only if the request was never sent, or there might be two clusters.
func initFirstNode(ctx context.Context, c *client.Client, replicas int) (addr string, err error) {
	poll := client.NewSeedPoll(ctx, c)
	defer poll.Close()
	err = c.Retry(ctx, func(ctx context.Context) error {
		var failures []error
		for _, seed := range poll.Round((*client.Seed).Answered) {
			if !seed.Answered() {
				failures = append(failures, seed.Err)
				continue
			}
			addr = seed.Addr
			_, err := client.InvokeAt(ctx, c.Tasks.Runtime, c.Network(), addr, api.Init, api.InitRequest{Replicas: replicas})
			if err == nil || client.IsFinal(err) {
				return err
			}
			if hint, ok := errors.AsType[*api.Hint](err); ok {
				return hint
			}
			if !errors.Is(err, rpc.ErrNotSent) {
				return fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
			}
			failures = append(failures, err)
		}
		return errors.Join(failures...)
	})
	return addr, err
}

// checkReplicated returns nil if every range has a leader and the given replicas, all
// of them following it.
func checkReplicated(ctx context.Context, c *client.Client, replicas int) error {
	s, err := TakeSurvey(ctx, c)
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
