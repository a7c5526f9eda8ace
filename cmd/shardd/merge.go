package main

import (
	"context"
	"fmt"
	"math"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// mergeWidth is how many merges are under way at once. Each may have to move a range.
const mergeWidth = 8

func mergeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge KEY...",
		Short: "Remove the cut at each key, joining the ranges on its two sides",
		Long: `Remove the cut at each key, joining the ranges on its two sides.

All replicas of both ranges must be up. Removing a cut that does not exist succeeds.`,
		Args: argCount(1, math.MaxInt),
	}
	c := clientFlags(cmd)
	q := quotedFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		keys, err := cutKeys(q, args)
		if err != nil {
			return fmt.Errorf("%w; nothing was merged", err)
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			err := mergeAll(ctx, db, keys)
			if err != nil && len(keys) > 1 {
				return fmt.Errorf("%w; some cuts may have been removed, and running the command again removes the rest", err)
			}
			return err
		})
	}
	return cmd
}

// mergeAll merges the ranges at sorted keys, on up to mergeWidth goroutines. A range can be in
// only one merge at a time, so each round takes every second key that is left.
func mergeAll(ctx context.Context, db *router.DB, keys []string) error {
	for step := 1; step <= len(keys); step *= 2 {
		tasks, ctx := errgroup.WithContext(ctx)
		tasks.SetLimit(mergeWidth)
		for i := step - 1; i < len(keys); i += 2 * step {
			tasks.Go(func() error {
				if err := db.Merge(ctx, []byte(keys[i])); err != nil {
					return fmt.Errorf("merging at %s: %w", kv.Quote([]byte(keys[i])), err)
				}
				return nil
			})
		}
		if err := tasks.Wait(); err != nil {
			return err
		}
	}
	return nil
}
