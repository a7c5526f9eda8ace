package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [KEY]",
		Short: "Remove a key, or all keys in a span",
		Long: `Remove a key, if it is there, or all keys in a span.

A span is deleted atomically in each range, but not across ranges. The command
then says which bounds it deleted.`,
		Example: `  shardd delete greeting
  shardd delete --prefix session/
  shardd delete --from log/2024 --to log/2025
  shardd delete --quoted --prefix '"user\x00"'`,
		Args: argCount(0, 1),
	}
	var (
		c      = clientFlags(cmd)
		asJSON = jsonFlag(cmd)
		bounds = addSpanFlags(cmd, "delete")
		all    = cmd.Flags().Bool("all", false, "delete every key")
	)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		bounded, err := checkBounds(cmd, bounds.quoting)
		if err != nil {
			return err
		}
		if (len(args) == 1) == (bounded || *all) || (bounded && *all) {
			return errors.New("say what to delete in one way: a KEY, a span with --prefix, --from and --to, or --all")
		}
		if len(args) == 1 {
			key, err := bounds.key(args[0])
			if err != nil {
				return err
			}
			return c.with(cmd, func(ctx context.Context, db *router.DB) error { return db.Delete(ctx, key) })
		}
		span, err := bounds.span()
		if err != nil {
			return err
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			if err := db.DeleteRange(ctx, span.Start, span.End); err != nil {
				return err
			}
			reportDeleted(cmd, span, *asJSON)
			return nil
		})
	}
	return cmd
}

// checkBounds reports whether any bound was given. It refuses one that is empty, so that
// an unset variable in a script cannot widen the span.
func checkBounds(cmd *cobra.Command, q *quoting) (bounded bool, err error) {
	for _, name := range []string{"from", "to", "prefix"} {
		flag := cmd.Flags().Lookup(name)
		if !flag.Changed {
			continue
		}
		bounded = true
		if bound, err := q.bytes(flag.Value.String()); err == nil && len(bound) == 0 {
			return false, fmt.Errorf("--%s: it is empty, so nothing was deleted; leave out a bound that is open, or use --all to delete every key", name)
		}
	}
	return bounded, nil
}

// reportDeleted ignores a failure to print, since status 2 would say that nothing was deleted.
func reportDeleted(cmd *cobra.Command, span kv.Span, asJSON bool) {
	start, end := cellOr(span.Start, openStart), cellOr(span.End, openEnd)
	switch {
	case asJSON:
		_ = jsonLines(cmd.OutOrStdout()).Encode(newSpanJSON(span.Start, span.End))
	case span.Empty():
		cmd.PrintErrf("deleted nothing, as no key is both from %s and below %s\n", start, end)
	default:
		cmd.PrintErrf("deleted all keys from %s and below %s\n", start, end)
	}
}
