package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/bench"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

// spreadTimeout is how long a benchmark waits for leaders to spread after its splits.
const spreadTimeout = 20 * time.Second

func benchCommand() *cobra.Command {
	var (
		b         = benchmark{plan: bench.Plan{Dataset: bench.Standard()}}
		duration  = durationFlag(10 * time.Second)
		valueSize = sizeFlag(b.plan.ValueSize)
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure the throughput and latency of a running cluster",
		Long: `Measure the throughput and latency of a running cluster.

Each caller makes its next call as soon as the last is answered. With --rate, calls
fall due at a fixed rate instead, and latencies count from when each was due.

Keys are picked uniformly, but are Zipfian in the ycsb workloads. They are loaded
first if a workload reads them. A scan fetches 100.

Only keys under --prefix are used. There must be none at the start, and all are
deleted at the end, also after Ctrl-C. So are the cuts that --ranges made.

A call that fails is not in the figures, and makes the exit status 2.`,
		Args: argCount(0, 0),
	}
	c := clientFlags(cmd)
	asJSON := jsonFlag(cmd)
	flags := cmd.Flags()
	c.ordinary = true
	workloads := flags.StringArray("workload", []string{"put,get"}, "`list` of what to measure, from: "+bench.WorkloadNames())
	callers := flags.Int("callers", 512, "calls under way at once")
	flags.IntVar(&b.plan.Rate, "rate", 0, "calls due each second (default: as many as are answered)")
	flags.Var(&duration, "duration", "how long to measure each workload, after a warm-up a fifth as long")
	flags.IntVar(&b.plan.Keys, "keys", b.plan.Keys, "number of keys")
	flags.Var(&valueSize, "value-size", "size of each value")
	ranges := flags.Int("ranges", 1, "cut the keys into this many ranges for the run")
	flags.StringVar(&b.plan.Prefix, "prefix", b.plan.Prefix, "`text` that starts every key; nine digits follow")
	q := quotedFlag(cmd)
	flags.BoolVar(&b.overwrite, "overwrite", false, "delete any keys already under the prefix, instead of refusing")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		b.plan.Workloads, err = bench.ParseWorkloads(*workloads...)
		if err != nil {
			return err
		}
		prefix, err := q.bytes(b.plan.Prefix)
		if err != nil {
			return fmt.Errorf("--prefix: %w", err)
		}
		b.plan.Prefix = string(prefix)
		b.plan.Callers = []int{*callers}
		b.plan.Duration = time.Duration(duration)
		b.plan.ValueSize = int(valueSize)
		if b.plan.ValueSize > router.MaxValueSize {
			return fmt.Errorf("--value-size is %d bytes, and a value is at most %d", b.plan.ValueSize, router.MaxValueSize)
		}
		b.phases, err = b.plan.Phases()
		if err != nil {
			return err
		}
		b.cuts, err = b.plan.Cuts(*ranges)
		if err != nil {
			return err
		}
		b.progress = &bench.Progress{W: cmd.ErrOrStderr(), Terminal: isTerminal(os.Stderr)}
		return c.with(cmd, func(ctx context.Context, db *router.DB) error {
			results, err := b.run(ctx, bench.Shardd{DB: db})
			return errors.Join(err, writeResults(cmd.OutOrStdout(), results, *asJSON), bench.Err(results...))
		})
	}
	return cmd
}

// benchmark is one run of shardd bench. Its methods run on the main goroutine, and bench.Driver
// starts the callers.
type benchmark struct {
	plan      bench.Plan
	phases    []bench.Phase
	cuts      []string
	overwrite bool
	progress  *bench.Progress
}

// run returns the results of the phases that were completed, even with an error.
func (b *benchmark) run(ctx context.Context, store bench.Shardd) ([]bench.Result, error) {
	prefix := kv.Quote([]byte(b.plan.Prefix))
	occupied, err := store.Occupied(ctx, b.plan.Dataset)
	if occupied && b.overwrite {
		err = store.Clean(ctx, b.plan.Dataset)
	} else if occupied {
		err = fmt.Errorf("there are keys under %s already; choose another --prefix, or pass --overwrite to delete them", prefix)
	}
	if err != nil {
		return nil, err
	}
	b.cuts, err = store.Uncut(ctx, b.cuts)
	if err != nil { // existing splits are the user's, and must not be merged afterwards
		return nil, err
	}

	measuring, release := interruptible(ctx)
	results, err := b.measure(measuring, store)
	release() // from here on, a signal ends the process at once
	if cleanErr := store.Clean(ctx, b.plan.Dataset); cleanErr != nil {
		err = errors.Join(err, fmt.Errorf("keys are left under %s, which a run with --overwrite deletes: %w", prefix, cleanErr))
	}
	if mergeErr := store.MergeAll(ctx, b.cuts, b.progress); mergeErr != nil {
		err = errors.Join(err, fmt.Errorf("cuts are left under %s, which shardd merge removes: %w", prefix, mergeErr))
	}
	return results, err
}

func (b *benchmark) measure(ctx context.Context, store bench.Shardd) (results []bench.Result, err error) {
	driver, err := bench.NewDriver(store, b.plan.Dataset, b.progress)
	if err != nil {
		return nil, err
	}
	if len(b.cuts) > 0 {
		if err := splitAll(ctx, store.DB, b.cuts); err != nil {
			return nil, err
		}
		if err := store.AwaitSpread(ctx, spreadTimeout); errors.Is(err, bench.ErrUneven) {
			fmt.Fprintf(b.progress.W, "%v; measuring anyway\n", err)
		} else if err != nil {
			return nil, err
		}
	}
	if b.plan.Reads() {
		if err := driver.Load(ctx); err != nil {
			return nil, err
		}
	}
	for _, phase := range b.phases {
		result, err := driver.Run(ctx, phase)
		if err != nil {
			return results, err
		}
		if result.Unsent > int64(phase.Callers) {
			fmt.Fprintf(b.progress.W, "%v: fell behind, with %d calls unsent; lower --rate or raise --callers\n", phase, result.Unsent)
		}
		results = append(results, result)
	}
	return results, nil
}

func writeResults(w io.Writer, results []bench.Result, asJSON bool) error {
	if !asJSON && len(results) > 0 {
		return bench.WriteTable(w, results)
	}
	for _, r := range results {
		if err := jsonLines(w).Encode(r); err != nil {
			return err
		}
	}
	return nil
}
