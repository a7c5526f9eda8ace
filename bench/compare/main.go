// Command compare runs the same benchmark on three shardd processes and on three
// etcd processes, one system at a time, and prints the ratios. From the root of
// the repository:
//
//	go run -C bench/compare .
//
// It is a module of its own so that shardd does not depend on etcd's server.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/shardd/shardd/bench"
)

func main() {
	// The load shares processors with the servers, so spend memory rather than time on it.
	debug.SetGCPercent(400)
	// Signals stay caught to the end, so that a second Ctrl-C cannot stop the cleanup.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE)
	o, err := parseOptions(os.Args[1:])
	if err == nil {
		err = compare(ctx, o)
	}
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(2)
	}
}

// system is a store that can be built and run as a local cluster.
type system struct {
	name string
	// pkg is its main package, which is built with the dependencies of module.
	module, pkg string
	// start returns once the cluster is ready for load.
	start func(context.Context, *cluster, options) (store, error)
}

type store interface {
	bench.Store
	Close() error
}

func compare(ctx context.Context, o options) (err error) {
	dir, err := os.MkdirTemp(o.dir, "shardd-compare-")
	if err != nil {
		return fmt.Errorf("%w; name a directory for the data with --dir", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if inMemory(dir) {
		return fmt.Errorf("%s is in memory, where a sync costs nothing; name a directory on a disk with --dir", filepath.Dir(dir))
	}
	if o.bin == "" {
		o.bin = dir
		for _, s := range o.systems {
			fmt.Fprintln(os.Stderr, "building", s.name)
			if err := build(ctx, s, dir); err != nil {
				return err
			}
		}
	}

	// The systems take turns, so that a drift in the machine's speed falls on both.
	runs := map[string][][]bench.Result{}
	for run := range o.runs {
		for _, s := range o.systems {
			progress := &bench.Progress{W: os.Stderr, Terminal: term.IsTerminal(int(os.Stderr.Fd())), Label: s.name + ": "}
			if o.runs > 1 {
				progress.Label = fmt.Sprintf("run %d of %d, %s", run+1, o.runs, progress.Label)
			}
			results, err := measure(ctx, s, dir, o, progress)
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			runs[s.name] = append(runs[s.name], results)
		}
	}
	r := newReport(o, runs[sharddSystem.name], runs[etcdSystem.name])
	if o.json {
		return errors.Join(r.writeJSON(os.Stdout), r.err())
	}
	return errors.Join(r.writeTable(os.Stdout), r.err())
}

// measure runs every phase on a fresh cluster. The dataset is loaded even if nothing
// reads it, so that puts meet an equally full store whatever else is measured.
func measure(ctx context.Context, s system, dir string, o options, progress *bench.Progress) (results []bench.Result, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c := &cluster{binary: filepath.Join(o.bin, s.name), dir: filepath.Join(dir, "data"), died: fail}
	defer func() {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		err = errors.Join(err, c.destroy())
	}()
	fmt.Fprintf(progress.W, "%sstarting %d nodes\n", progress.Label, nodes)
	db, err := s.start(ctx, c, o)
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	driver, err := bench.NewDriver(db, o.plan.Dataset, progress)
	if err != nil {
		return nil, err
	}
	if err := driver.Load(ctx); err != nil {
		return nil, err
	}
	for _, phase := range o.phases {
		if !c.settle(ctx) && ctx.Err() == nil {
			fmt.Fprintf(progress.W, "%sstill busy after %v; measuring anyway\n", progress.Label, settlePatience)
		}
		result, err := driver.Run(ctx, phase)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	return results, nil
}
