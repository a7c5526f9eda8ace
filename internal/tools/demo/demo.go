// Package demo runs a cluster inside this process, takes it through a story under
// load, and then reads back what was acknowledged. It prints nothing itself.
//
// The goroutine that calls Run owns the story. The load has goroutines of its own, and the
// page's buttons run on the HTTP server's, so the cluster has a lock.
package demo

import (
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

// Linger is how long a run without a duration goes on after a button was pressed.
const Linger = 5 * time.Minute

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
	cluster cluster
	load    *load
	// chapter and pressed are shared with the page.
	chapter atomic.Pointer[Chapter]
	pressed atomic.Pointer[time.Time]
	// splitLoad is the cluster's setting, once the story has begun to split.
	splitLoad atomic.Int64
	// skipPauses ends each scene as soon as it is done, with no time to read. Tests set it.
	skipPauses bool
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
}

// Start returns once the cluster serves.
func Start(ctx context.Context, config Config) (*Demo, error) {
	d := &Demo{load: newLoad()}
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
// if that is zero, as long as the story and any Linger. If ctx ends, so does the run,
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
	story, began := newStory(d), time.Now()
	for {
		view, err := d.view(ctx)
		if err := errors.Join(d.cluster.failure(), err); err != nil {
			return err
		}
		frame := Frame{Elapsed: time.Since(began), Writes: d.load.written(), View: view, Events: story.newEvents(view)}
		pressed := d.pressed.Load()
		if story.over(&frame) && !stay && (pressed == nil || time.Since(*pressed) > Linger) {
			return show(frame)
		}
		if frame.Chapter, err = story.advance(ctx, &frame); err != nil && !transient(err) {
			return err
		} else if frame.Chapter != nil {
			d.chapter.Store(frame.Chapter)
		}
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
