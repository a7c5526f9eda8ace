package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

func putCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "put KEY [VALUE]",
		Short:   "Set a key to a value, or to standard input",
		Example: "  shardd put greeting hello\n  shardd put photo < photo.jpg\n  shardd put session/7 ann --ttl 30m\n  shardd put -- balance -5",
		Args:    argCount(1, 2),
	}
	c := clientFlags(cmd)
	q := quotedFlag(cmd)
	var ttl ttlFlag
	cmd.Flags().Var(&ttl, "ttl", "delete the key after this long (default: never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := q.key(args[0])
		if err != nil {
			return err
		}
		var value []byte
		if len(args) == 2 {
			value, err = q.bytes(args[1])
		} else {
			value, err = readValue(key)
		}
		if err != nil {
			return err
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error { return db.Put(ctx, key, value, ttl.options()...) })
	}
	return cmd
}

// readValue returns all of standard input, as the value for key.
func readValue(key []byte) ([]byte, error) {
	if isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr, "reading the value from standard input; end it with Ctrl-D")
	}
	value, err := io.ReadAll(io.LimitReader(os.Stdin, router.MaxValueSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the value: %w", err)
	}
	if len(value) > router.MaxValueSize {
		return nil, fmt.Errorf("%w: the value for key %s on standard input is past the limit of %d bytes (4 MiB); spread it over several keys",
			router.ErrTooLarge, kv.Quote(key), router.MaxValueSize)
	}
	return value, nil
}

func getCommand() *cobra.Command {
	var stale bool
	cmd := keyCommand("get KEY", "Print the bytes of a key's value", func(ctx context.Context, db *router.DB, key []byte) error {
		var opts []router.GetOption
		if stale {
			opts = append(opts, router.Stale())
		}
		value, err := db.Get(ctx, key, opts...)
		if err != nil {
			return err
		}
		if isTerminal(os.Stdout) && !bytes.HasSuffix(value, []byte("\n")) {
			value = append(value, '\n')
		}
		_, err = os.Stdout.Write(value)
		return err
	})
	cmd.Flags().BoolVar(&stale, "stale", false, "let any one replica answer, even without a majority; the value may be out of date")
	return cmd
}

// keyCommand is a client command of one key, which it checks before it connects.
func keyCommand(use, short string, run func(context.Context, *router.DB, []byte) error) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: argCount(1, 1)}
	c := clientFlags(cmd)
	q := quotedFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := q.key(args[0])
		if err != nil {
			return err
		}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error { return run(ctx, db, key) })
	}
	return cmd
}
