package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/router"
)

func deleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete [KEY]",
		Short: "Remove a key, or all keys in a span",
		Long: `Remove a key, if it is there, or all keys in a span.

A span is deleted atomically in each range, but not across ranges.`,
		Example: "  shardd delete greeting\n  shardd delete --prefix session/\n  shardd delete --from log/2024 --to log/2025",
		Args:    argCount(0, 1),
	}
	var (
		c                = clientFlags(cmd)
		from, to, prefix boundFlag
		all              = cmd.Flags().Bool("all", false, "delete every key")
	)
	cmd.Flags().Var(&from, "from", "least `key` to delete")
	cmd.Flags().Var(&to, "to", "delete only keys below this `key`")
	cmd.Flags().Var(&prefix, "prefix", "delete only keys that start with this `text`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		bounded := from != "" || to != "" || prefix != ""
		if (len(args) == 1) == (bounded || *all) || (bounded && *all) {
			return errors.New("say what to delete in one way: a KEY, a span with --prefix, --from and --to, or --all")
		}
		if len(args) == 1 {
			key := []byte(args[0])
			if err := kv.CheckKey(key); err != nil {
				return err
			}
			return c.with(cmd, func(ctx context.Context, db *router.DB) error { return db.Delete(ctx, key) })
		}
		span := kv.Span{Start: []byte(from), End: []byte(to)}
		if to != "" && from > to {
			return fmt.Errorf("--from %s is above --to %s; swap them", kv.Quote(span.Start), kv.Quote(span.End))
		}
		span = span.Intersect(kv.Span{Start: []byte(prefix), End: router.PrefixEnd([]byte(prefix))})
		return c.with(cmd, func(ctx context.Context, db *router.DB) error { return db.DeleteRange(ctx, span.Start, span.End) })
	}
	return cmd
}

// boundFlag limits what is deleted. It is never set to nothing, so that an unset
// variable in a script cannot widen the span.
type boundFlag string

func (b *boundFlag) Set(text string) error {
	if text == "" {
		return errors.New("it is empty, so nothing was deleted; leave out a bound that is open, or use --all to delete every key")
	}
	*b = boundFlag(text)
	return nil
}

func (b *boundFlag) String() string { return string(*b) }

func (*boundFlag) Type() string { return "key" }
