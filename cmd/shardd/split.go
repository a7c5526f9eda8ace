package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/bulk"
	internalclient "github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

func splitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "split KEY...",
		Short: "Cut the keyspace so that a range starts at each key",
		Long: `Cut the keyspace so that a range starts at each key.

A split moves no data. Asking for a cut that exists succeeds.`,
		Args: argCount(1, math.MaxInt),
	}
	c := clientFlags(cmd)
	q := quotedFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, err := cutKeys(q, args)
		if err != nil {
			return fmt.Errorf("%w; nothing was split", err)
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			stopExplaining := explainWait(ctx, cmd, db, keys)
			err := splitAll(ctx, db, keys)
			stopExplaining()
			if err != nil && len(keys) > 1 {
				return fmt.Errorf("%w; some cuts may have been made, and running the command again makes the rest", err)
			}
			return err
		})
	}
	return cmd
}

// explainWait says so if a split that has not ended promptly lacks a quorum. The split goes on,
// since the nodes may be about to return.
func explainWait(ctx context.Context, cmd *cobra.Command, db *router.DB, keys []string) (stop func()) {
	const promptly = 500 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	var explaining sync.WaitGroup
	explaining.Go(func() {
		if !sched.Sleep(ctx, sched.Real{}, promptly) {
			return
		}
		status := admin.NewExaminer(internalclient.Of(db)).Examine(ctx)
		for _, key := range keys {
			if id, lacking := status.LacksQuorumToSplit([]byte(key)); lacking && ctx.Err() == nil {
				cmd.PrintErrf("%s has no quorum, so the split waits; shardd status says which nodes are down\n", admin.RangeName(id))
				return
			}
		}
	})
	return func() {
		cancel()
		explaining.Wait()
	}
}

// cutKeys returns the keys that args name, in order, each once.
func cutKeys(q *quoting, args []string) ([]string, error) {
	keys := make([]string, len(args))
	for i, arg := range args {
		key, err := q.key(arg)
		if err != nil {
			return nil, fmt.Errorf("key %d of %d: %w", i+1, len(args), err)
		}
		keys[i] = string(key)
	}
	return slices.Compact(slices.Sorted(slices.Values(keys))), nil
}

// splitAll splits at sorted keys, many at once.
func splitAll(ctx context.Context, db *router.DB, keys []string) error {
	cuts := make([][]byte, len(keys))
	for i, key := range keys {
		cuts[i] = []byte(key)
	}
	return bulk.SplitAll(ctx, internalclient.Of(db), cuts)
}
