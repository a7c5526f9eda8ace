package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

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

// splitAll splits at sorted keys, many at once.
func splitAll(ctx context.Context, db *router.DB, keys []string) error {
	cuts := make([][]byte, len(keys))
	for i, key := range keys {
		cuts[i] = []byte(key)
	}
	return bulk.SplitAll(ctx, internalclient.Of(db), cuts)
}
