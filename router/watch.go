package router

import (
	"bytes"
	"context"
	"iter"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/watch"
)

// DefaultHoldAge is the maximum age that the command line and the public API give a hold.
const DefaultHoldAge = 24 * time.Hour

// Event is one step of a watch. The caller may keep and change its bytes.
//
//   - Changes is what one commit did to the watched keys, in order of key. It is empty in an
//     event that only brings a cursor.
//   - Cursor is text that resumes the watch just after this event; see [After].
//   - Checkpoint is set if the events so far lead to a state that the watched keys really had at
//     one moment. Such an event has no changes.
type Event = watch.Event

// Change has a Key, and either its new Value or Deleted.
type Change = watch.Change

// WatchOption configures a watch.
type WatchOption func(*watch.Options)

// After resumes a watch of the same keys just after the event that had the cursor.
func After(cursor string) WatchOption {
	return func(o *watch.Options) { o.Resume, o.Cursor = true, cursor }
}

// Initial begins a watch with the present contents of its keys, followed by a checkpoint.
func Initial() WatchOption { return func(o *watch.Options) { o.Initial = true } }

// Hold has the cluster keep a watch's changes under a name, so that it can resume after an absence
// of up to maxAge. The hold follows the checkpoints that the watcher has finished with, a few
// seconds behind. With neither After nor Initial, a watch resumes from its hold, if that exists.
//
// No garbage that is younger than a hold is collected, anywhere in the cluster.
func Hold(name string, maxAge time.Duration) WatchOption {
	return func(o *watch.Options) { o.Hold = &kv.Hold{Name: name, MaxAge: maxAge} }
}

func watchSpan(ctx context.Context, db *DB, from, to []byte, opts []WatchOption) iter.Seq2[Event, error] {
	span := kv.Span{Start: bytes.Clone(from), End: bytes.Clone(to)}
	var options watch.Options
	for _, opt := range opts {
		opt(&options)
	}
	return func(yield func(Event, error) bool) {
		if err := watch.Watch(ctx, db.feed, span, options, func(e Event) bool { return yield(e, nil) }); err != nil {
			yield(Event{}, err)
		}
	}
}

// HoldInfo describes a hold.
type HoldInfo struct {
	Name string
	// Cursor is where a watch resumes from the hold.
	Cursor string
	// Age is the time since a watcher last moved the hold. Past MaxAge, the hold keeps nothing.
	Age, MaxAge time.Duration
}

// Expired reports whether the hold has stopped keeping changes.
func (h HoldInfo) Expired() bool { return h.Age > h.MaxAge }

func listHolds(ctx context.Context, c *client.Client) (holds []HoldInfo, err error) {
	found, err := client.Invoke(ctx, c, client.SystemRange, api.ListHolds, "")
	for _, h := range found {
		holds = append(holds, HoldInfo{Name: h.Hold.Name, Cursor: h.Hold.Cursor, Age: h.Age, MaxAge: h.Hold.MaxAge})
	}
	return holds, err
}
