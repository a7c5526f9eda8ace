package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// splitWidth is how many splits are under way at once.
const splitWidth = 64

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
			err := splitAll(ctx, db, keys)
			if err != nil && len(keys) > 1 {
				return fmt.Errorf("%w; some cuts may have been made, and running the command again makes the rest", err)
			}
			return err
		})
	}
	return cmd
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

// splitAll splits at sorted keys, on up to splitWidth goroutines. A range can make only one
// split at a time, so it splits at the median first, which leaves two ranges that can split in
// parallel.
func splitAll(ctx context.Context, db *router.DB, keys []string) error {
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.SetLimit(splitWidth)
	var split func(keys []string) error
	split = func(keys []string) error {
		for len(keys) > 0 {
			median := len(keys) / 2
			if err := db.Split(ctx, []byte(keys[median])); err != nil {
				return fmt.Errorf("splitting at %s: %w", kv.Quote([]byte(keys[median])), err)
			}
			upper := keys[median+1:]
			if !tasks.TryGo(func() error { return split(upper) }) {
				if err := split(upper); err != nil {
					return err
				}
			}
			keys = keys[:median]
		}
		return nil
	}
	tasks.Go(func() error { return split(keys) })
	return tasks.Wait()
}
