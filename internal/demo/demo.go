// Package demo runs a cluster inside this process, writes to it while splitting its
// ranges, and then reads back what was acknowledged. It prints nothing itself.
package demo

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/router"
)

const (
	// splitsPerRun leaves a new cluster with sixteen equal ranges, which fit a screen.
	splitsPerRun = 15
	// maxSplitPause keeps the start of a long run worth watching.
	maxSplitPause = 2 * time.Second
)

// Config describes a demo's cluster.
type Config struct {
	// Nodes is how many to run. If Dir holds more, all of those run.
	Nodes int
	// Dir keeps the data. If it is empty, a temporary one lasts until Close.
	Dir string
	// Listen is the first node's address. The others take free ports.
	Listen string
	// OrFreePort lets the first node take a free port too, if Listen is in use.
	OrFreePort bool
	// Logger is the nodes'.
	Logger *slog.Logger
}

// Demo is a running cluster and its load.
type Demo struct {
	cluster cluster
	load    *load
}

// Frame is how the cluster stands at one moment of a run.
type Frame struct {
	Elapsed time.Duration
	// Writes counts those acknowledged so far, and Rate is how many a second since
	// the last frame.
	Writes uint64
	Rate   float64
	Ranges []Range
}

// Range is a range, with its share of a frame's Rate.
type Range struct {
	router.RangeInfo
	Rate float64
}

// Start returns once the cluster serves.
func Start(ctx context.Context, config Config) (*Demo, error) {
	d := &Demo{load: newLoad()}
	if err := d.cluster.start(ctx, config); err != nil {
		// A node that failed says so again when it is closed.
		_ = d.Close()
		return nil, err
	}
	return d, nil
}

// Addrs returns where the nodes listen, the first node first.
func (d *Demo) Addrs() []string { return d.cluster.addrs() }

// Dir returns where the data is.
func (d *Demo) Dir() string { return d.cluster.dir }

// Close stops the nodes, and removes their directory if it is a temporary one.
func (d *Demo) Close() error { return d.cluster.close() }

// Run writes and splits for the given time, and shows a frame every interval. If
// ctx ends, so does the run, and that is no error.
func (d *Demo) Run(ctx context.Context, duration, interval time.Duration, show func(Frame) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A deadline would replace the timeout of each call.
	defer time.AfterFunc(duration, stop).Stop()
	tasks, running := errgroup.WithContext(ctx)
	spawn := func(task func() error) {
		tasks.Go(func() error {
			if err := task(); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	for writer := range uint64(writers) {
		spawn(func() error { return d.load.write(running, d.cluster.db, writer) })
	}
	spawn(func() error { return d.split(running, min(duration/(2*splitsPerRun), maxSplitPause)) })
	spawn(func() error { return d.watch(running, interval, show) })
	return tasks.Wait()
}

// Verify reads back every write that Run had acknowledged, and returns how many.
func (d *Demo) Verify(ctx context.Context) (uint64, error) { return d.load.verify(ctx, d.cluster.db) }

func (d *Demo) split(ctx context.Context, pause time.Duration) error {
	for i := 0; i < splitsPerRun && sleep(ctx, pause); i++ {
		ranges, err := d.cluster.db.Ranges(ctx)
		if err != nil {
			return err
		}
		cut := nextCut(ranges)
		if cut == nil {
			break
		}
		if err := d.cluster.db.Split(ctx, cut); err != nil {
			return err
		}
	}
	return nil
}

func (d *Demo) watch(ctx context.Context, interval time.Duration, show func(Frame) error) error {
	began := time.Now()
	then, before := began, d.load.counts()
	for sleep(ctx, interval-time.Since(began)%interval) {
		ranges, err := d.cluster.db.Ranges(ctx)
		if err := errors.Join(d.cluster.failure(), err); err != nil {
			return err
		}
		now, after := time.Now(), d.load.counts()
		rate := func(span kv.Span) float64 {
			return float64(after.within(span)-before.within(span)) / now.Sub(then).Seconds()
		}
		frame := Frame{Elapsed: now.Sub(began), Writes: after.within(kv.Span{}), Rate: rate(kv.Span{})}
		for _, r := range ranges {
			frame.Ranges = append(frame.Ranges, Range{r, rate(kv.Span{Start: r.Start, End: r.End})})
		}
		if err := show(frame); err != nil {
			return err
		}
		then, before = now, after
	}
	return nil
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
