package main

import (
	"cmp"
	"context"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/router"
)

func scanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scan",
		Short:   "List keys and their values, in order",
		Example: "  shardd scan --prefix user/ --limit 10\n  shardd scan --from a --to m --reverse --json",
		Args:    argCount(0, 0),
	}
	var (
		c       = clientFlags(cmd)
		asJSON  = jsonFlag(cmd)
		bounds  = addSpanFlags(cmd, "list")
		limit   = cmd.Flags().Int("limit", 0, "list at most `N` keys (default: all)")
		reverse = cmd.Flags().Bool("reverse", false, "list from the last key to the first")
	)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		span, err := bounds.span()
		if err != nil {
			return err
		}
		var opts []router.ScanOption
		if cmd.Flags().Changed("limit") {
			opts = append(opts, router.Limit(*limit))
		}
		if *reverse {
			opts = append(opts, router.Reverse())
		}
		write := writePairsTable
		if *asJSON {
			write = writePairsJSON
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			return buffered(cmd.OutOrStdout(), func(w io.Writer) error {
				return write(w, db.Scan(ctx, span.Start, span.End, opts...))
			})
		})
	}
	return cmd
}

func writePairsTable(w io.Writer, pairs iter.Seq2[router.KeyValue, error]) error {
	t := newTable(w, "KEY", "VALUE")
	for pair, err := range pairs {
		if err != nil {
			return cmp.Or(err, t.flush())
		}
		if err := t.row(cell(pair.Key), cell(pair.Value)); err != nil {
			return err
		}
	}
	return t.flush()
}

type pairJSON struct {
	Key         *string `json:"key,omitempty"`
	KeyBase64   []byte  `json:"key_base64,omitempty"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

func writePairsJSON(w io.Writer, pairs iter.Seq2[router.KeyValue, error]) error {
	lines := jsonLines(w)
	for pair, err := range pairs {
		if err != nil {
			return err
		}
		var p pairJSON
		p.Key, p.KeyBase64 = textOrBase64(pair.Key)
		p.Value, p.ValueBase64 = textOrBase64(pair.Value)
		if err := lines.Encode(p); err != nil {
			return err
		}
	}
	return nil
}
