package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/tools/chaos"
)

func chaosCommand() *cobra.Command {
	var (
		config   chaos.Config
		parent   string
		duration = durationFlag(time.Minute)
	)
	cmd := &cobra.Command{
		Use:   "chaos",
		Short: "Inject faults into a cluster of its own, and check every answer",
		Long: `Start nodes on loopback, and kill, pause, partition, add and remove them while ranges
split and merge under load. It affects no other cluster.

It fails unless all calls are strictly serializable, no node stops by itself, and every
range recovers whenever the faults end. Ctrl-C ends the faults, and it still checks.`,
		Args: argCount(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			switch {
			case config.Nodes < chaos.MinNodes || config.Nodes > chaos.MaxNodes:
				return fmt.Errorf("--nodes must be from %d to %d, not %d", chaos.MinNodes, chaos.MaxNodes, config.Nodes)
			case config.Rate < 1:
				return errors.New("--rate must be at least 1")
			case !cmd.Flags().Changed("seed"):
				config.Seed = rand.Uint64N(1e6)
			}
			config.Program, err = os.Executable()
			if err != nil {
				return err
			}
			config.Dir, err = os.MkdirTemp(parent, "shardd-chaos-")
			if err != nil {
				return err
			}
			config.Duration = time.Duration(duration)
			config.Log = cmd.ErrOrStderr()
			cmd.PrintErrf("seed %d, in %s\n", config.Seed, config.Dir)
			ctx, release := interruptible(cmd.Context())
			defer release()
			context.AfterFunc(ctx, release) // a second signal ends the process at once
			s, err := chaos.Run(ctx, config)
			if err != nil {
				return fmt.Errorf("%w\nthe nodes' data and logs are kept in %s", err, config.Dir)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "ok: %s (%s) are strictly serializable, with %d more in doubt and %d not done\n"+
				"through %s, %s, %s, %s and %s; recovered %s, within %.1f s at worst\n",
				counted(s.Done, "call"), counted(s.Transactions, "transaction"), s.Unknown, s.Refused,
				counted(s.Faults, "fault"), counted(s.Splits, "split"), counted(s.Merges, "merge"), counted(s.Joins, "join"), counted(s.Departures, "departure"),
				counted(s.Recoveries, "time"), s.SlowestRecovery.Seconds())
			return errors.Join(err, os.RemoveAll(config.Dir))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Nodes, "nodes", 4, "start with `N` nodes")
	flags.Var(&duration, "duration", "how long the faults go on")
	flags.IntVar(&config.Rate, "rate", 500, "make at most `N` calls a second")
	flags.Uint64Var(&config.Seed, "seed", 0, "choose the faults by this `number` (default: at random)")
	flags.StringVar(&parent, "dir", "", "make the run's own directory in this `directory` (default: the temporary one)")
	return cmd
}
