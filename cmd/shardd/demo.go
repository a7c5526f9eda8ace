package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/tools/demo"
	"github.com/shardd/shardd/rpc"
)

func demoCommand() *cobra.Command {
	var config demo.Config
	var duration durationFlag
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a local cluster split under load",
		Long: `Run a cluster inside this process, and watch it on its dashboard for about a minute:
a range splits under load, leaders spread, a hot spot is split off, a node dies,
another joins, and cold ranges merge. The story waits a little for its page to be
opened, and the demo runs for as long as one is.

The other commands work against it meanwhile. At the end, or on Ctrl-C, it reads
back every write that was acknowledged.`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if config.Nodes < 1 || config.Nodes > demo.MaxNodes {
				return fmt.Errorf("--nodes must be from 1 to %d, not %d", demo.MaxNodes, config.Nodes)
			}
			config.OrFreePort = !cmd.Flags().Changed("listen")
			config.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
			return runDemo(cmd.Context(), config, time.Duration(duration))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Nodes, "nodes", 4, "start with `N` nodes")
	flags.StringVar(&config.Dir, "dir", "", "keep the data in this `directory` (default: a temporary one, removed at the end)")
	flags.StringVar(&config.Listen, "listen", rpc.DefaultAddr, "`HOST:PORT` of the first node; the others take free ports")
	flags.StringVar(&config.HTTP, "http", "", "`HOST:PORT` of the dashboard (default: the first node's port plus 1000)")
	flags.Var(&duration, "duration", "how long to run (default: until the story ends and no page is open)")
	flags.Lookup("duration").DefValue = ""
	return cmd
}

func runDemo(ctx context.Context, config demo.Config, duration time.Duration) (err error) {
	tuneGC()
	// No signal may end the process before it has cleaned up. The first ends the
	// load, and a closed pipe does so by failing a write.
	signal.Ignore(syscall.SIGPIPE)
	stopSignals := []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
	running, release := signal.NotifyContext(ctx, stopSignals...)
	defer release()

	d, err := demo.Start(running, config)
	if err != nil {
		if running.Err() != nil {
			return nil
		}
		return err
	}
	defer func() { err = cmp.Or(err, d.Close()) }()
	if config.OrFreePort && d.Addr() != config.Listen {
		fmt.Fprintf(os.Stderr, "%s is in use, so the demo takes a free port.\n", config.Listen)
	}
	if _, err := fmt.Printf("Watch it at %s\n", d.URL()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Running %s, with data in %s. Ctrl-C ends it sooner.\nMeanwhile, try: shardd ranges --addr %s\n",
		counted(d.Nodes(), "node"), d.Dir(), d.Addr())
	if err := d.Run(running, duration, newNarrator().show); err != nil {
		return err
	}

	verifying, release := signal.NotifyContext(ctx, stopSignals...)
	defer release()
	fmt.Fprintln(os.Stderr, "\nReading back every acknowledged write...")
	verified, err := d.Verify(verifying)
	if err != nil && verifying.Err() != nil {
		return errors.New("interrupted before every write was verified")
	} else if err != nil {
		return fmt.Errorf("verifying: %w", err)
	}
	_, err = fmt.Printf("verified all %s acknowledged writes\n", humanize.Comma(int64(verified)))
	return err
}
