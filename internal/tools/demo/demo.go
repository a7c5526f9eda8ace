// Package demo runs a cluster inside this process, takes it through a story under
// load, and then reads back what was acknowledged. It prints nothing itself.
//
// The goroutine that calls Run owns the story. The load has goroutines of its own, and the
// page's buttons run on the HTTP server's, so the cluster has a lock.
package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/monitor/dashboard"
)

// Config describes a demo's cluster.
type Config struct {
	// Nodes is how many to start with. If Dir holds more, all of those run.
	Nodes int
	// Dir keeps the data. If it is empty, a temporary one lasts until Close.
	Dir string
	// Listen and HTTP are the first node's, as in shardd.Config. The others take free ports.
	Listen, HTTP string
	// OrFreePort lets the first node take a free port too, if Listen is in use.
	OrFreePort bool
	// Logger is the nodes'.
	Logger *slog.Logger
}

// Demo is a running cluster and its load.
type Demo struct {
	cluster  cluster
	load     *load
	story    *story
	audience audience
	// progress is where the story stands, for the page.
	progress atomic.Pointer[progress]
	// splitLoad is the cluster's setting, once the story has begun to split.
	splitLoad atomic.Int64
}

// Frame is how the cluster stands at one moment of a run.
type Frame struct {
	Elapsed time.Duration
	// Writes counts those acknowledged so far.
	Writes uint64
	View   *dashboard.View
	// Events is the news since the last frame that bears on the story, oldest first.
	Events []dashboard.Event
	// Chapter is set if one begins after those events.
	Chapter *Chapter
	// Waiting says why the story is not going on, if it is not.
	Waiting string
}

// Start returns once the cluster serves.
func Start(ctx context.Context, config Config) (*Demo, error) {
	d := &Demo{load: newLoad(), audience: audience{linger: Linger}}
	d.story = newStory(d)
	d.progress.Store(&progress{})
	d.splitLoad.Store(fullRate / loadShares)
	err := d.cluster.start(ctx, config)
	if err == nil && d.URL() == "" {
		err = errors.New("the demo needs its HTTP port; name one with --http HOST:PORT")
	}
	if err != nil {
		// A node that failed says so again when it is closed.
		_ = d.Close()
		return nil, err
	}
	d.addControls()
	return d, nil
}

// Nodes counts those that the demo has started.
func (d *Demo) Nodes() int { return len(d.cluster.servers()) }

// Addr returns where the first node listens.
func (d *Demo) Addr() string { return d.cluster.first.Addr() }

// URL returns where the dashboard is.
func (d *Demo) URL() string { return d.cluster.first.URL() }

// Dir returns where the data is.
func (d *Demo) Dir() string { return d.cluster.dir }

// Close stops the nodes, and removes their directory if it is a temporary one.
func (d *Demo) Close() error { return d.cluster.close() }

// Run tells the story, and shows a frame about once a second. It lasts for duration or,
// if that is zero, as long as the story does or a page is open. If ctx ends, so does the run,
// and that is no error.
func (d *Demo) Run(ctx context.Context, duration time.Duration, show func(Frame) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if duration > 0 { // a deadline would replace the timeout of each call
		defer time.AfterFunc(duration, stop).Stop()
	}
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
	for range readers {
		spawn(func() error { return d.load.read(running, d.cluster.db) })
	}
	spawn(func() error {
		err := d.narrate(running, duration > 0, show)
		if err == nil && running.Err() == nil {
			stop()
		}
		return err
	})
	return tasks.Wait()
}

// Verify reads back every write that Run had acknowledged, and returns how many. It
// first restarts the nodes that were killed, as a range may need them.
func (d *Demo) Verify(ctx context.Context) (uint64, error) {
	if err := d.cluster.restartAll(); err != nil {
		return 0, err
	}
	return d.load.verify(ctx, d.cluster.db)
}

// narrate returns when the story is over, unless it is to stay on.
func (d *Demo) narrate(ctx context.Context, stay bool, show func(Frame) error) error {
	began := time.Now()
	for {
		view, err := d.view(ctx)
		if err := errors.Join(d.cluster.failure(), err); err != nil {
			return err
		}
		frame := Frame{Elapsed: time.Since(began), Writes: d.load.written(), View: view}
		over, err := d.story.advance(ctx, &frame, stay)
		if err != nil {
			return err
		}
		if over {
			return show(frame)
		}
		d.progress.Store(&progress{Chapter: cmp.Or(frame.Chapter, d.progress.Load().Chapter), Waiting: frame.Waiting})
		if err := show(frame); err != nil || !sleep(ctx, time.Duration(view.Wait)*time.Millisecond) {
			return err
		}
	}
}

// view fetches the dashboard's view as the page does. So the terminal agrees with it, and a page that is
// opened late has the past to show.
func (d *Demo) view(ctx context.Context) (*dashboard.View, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.URL()+dashboard.ViewPath, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the dashboard answers %s", response.Status)
	}
	view := new(dashboard.View)
	return view, json.NewDecoder(response.Body).Decode(view)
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
