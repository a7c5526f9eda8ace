package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/shardd/shardd/bench"
)

// lab runs trials one at a time on the main goroutine. It holds their directories and the number
// of runs.
type lab struct {
	runs        int
	parent, bin string
	// dir is a temporary directory under parent, while the lab is in use.
	dir string
	log io.Writer
}

func labFlags(flags *pflag.FlagSet, runs int) *lab {
	l := &lab{log: os.Stderr}
	flags.IntVar(&l.runs, "runs", runs, "report the median of this many runs, each on fresh clusters")
	flags.StringVar(&l.parent, "dir", os.TempDir(), "`directory`, on a disk, under which to keep data during the run")
	flags.StringVar(&l.bin, "bin", "", "`directory` with programs named shardd and etcd, to use instead of building them")
	return l
}

// use checks the trials, prepares what they need, calls work, and cleans up.
func (l *lab) use(ctx context.Context, trials []trial, work func() error) (err error) {
	if l.runs < 1 {
		return errors.New("--runs must be at least 1")
	}
	needed := map[string]bool{}
	for _, t := range trials {
		if err := t.check(); err != nil {
			return err
		}
		if systems[t.System].pkg != "" {
			needed[t.System] = true
		}
	}
	l.parent, err = filepath.Abs(l.parent)
	if err != nil {
		return err
	}
	if inMemory(l.parent) {
		return fmt.Errorf("%s is in memory, where a sync costs nothing; name a directory on a disk with --dir", l.parent)
	}
	l.dir, err = os.MkdirTemp(l.parent, "shardd-compare-")
	if err != nil {
		return fmt.Errorf("%w; name a directory for the data with --dir", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(l.dir)) }()
	if l.bin == "" {
		l.bin = l.dir
		for name := range needed {
			fmt.Fprintln(l.log, "building", name)
			if err := build(ctx, name, l.bin); err != nil {
				return err
			}
		}
	}
	l.bin, err = filepath.Abs(l.bin)
	if err != nil {
		return err
	}
	return work()
}

// measure runs the trials. Those with the same setup share a cluster, and the setups alternate,
// so that a drift in the machine's speed affects all alike. A cluster that fails spoils only its
// own trials. It returns an error only if ctx ends.
func (l *lab) measure(ctx context.Context, trials []trial) (map[trial]measurement, error) {
	measured := map[trial]measurement{}
	groups := byCluster(trials)
	for run := range l.runs {
		for _, group := range groups {
			s := group[0].setup
			if (run > 0 && s.Probe.long()) || measured[group[0]].Failure != "" {
				continue
			}
			progress := &bench.Progress{W: l.log, Terminal: term.IsTerminal(int(os.Stderr.Fd())), Label: s.String() + ": "}
			if l.runs > 1 && !s.Probe.long() {
				progress.Label = fmt.Sprintf("run %d of %d, %s", run+1, l.runs, progress.Label)
			}
			samples, err := l.runCluster(ctx, group, progress)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			for i, t := range group {
				m := measured[t]
				m.trial = t
				if err != nil {
					m.Failure = err.Error()
				} else {
					m.Samples = append(m.Samples, samples[i])
				}
				measured[t] = m
			}
			if err != nil {
				fmt.Fprintf(l.log, "%sfailed: %v\n", progress.Label, err)
			}
		}
	}
	return measured, nil
}

// runCluster runs trials of one setup on a fresh cluster.
func (l *lab) runCluster(ctx context.Context, trials []trial, progress *bench.Progress) (samples []sample, err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := trials[0].setup
	c := &cluster{binary: filepath.Join(l.bin, s.System), dir: filepath.Join(l.dir, "data"), network: loopback{}, died: fail}
	defer func() {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		err = errors.Join(err, c.destroy())
	}()
	fmt.Fprintf(progress.W, "%sstarting\n", progress.Label)
	r, err := newRig(ctx, c, s, progress)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.db.Close() }()
	for _, t := range trials {
		sample, err := r.take(ctx, t)
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
	}
	return samples, nil
}
