package watch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
)

const (
	// progressInterval is how long a watcher goes without an event. Its cursor must keep moving,
	// or other keys' garbage collection would pass it.
	progressInterval = 5 * time.Second
	// deletionEventBytes is the size at which the keys that range tombstones have deleted go on in
	// another event.
	deletionEventBytes = 256 << 10
)

// errStopped ends a watch whose consumer has left its loop.
var errStopped = errors.New("the consumer has stopped")

// Event is one step of a watch. The consumer may keep and change its bytes.
type Event struct {
	// Changes is what one commit did to the watched keys, in order of key. It is empty in
	// an event that only brings a cursor.
	Changes []Change
	// Cursor resumes the watch just after this event.
	Cursor string
	// Checkpoint is set if the events so far lead to a state that the watched keys really had
	// at one moment. Such an event has no changes.
	Checkpoint bool
}

// Change is a key's new value, or the deletion of its old one.
type Change struct {
	Key, Value []byte
	Deleted    bool
}

// Options says where a watch begins. With neither Resume nor Initial, that is its hold's cursor,
// or else the present.
type Options struct {
	Resume  bool
	Cursor  string
	Initial bool
	// Hold, if set, needs only its Name and its MaxAge.
	Hold *kv.Hold
}

func (o *Options) check(span kv.Span) error {
	switch {
	case span.Empty():
		return fmt.Errorf("%w: a watch of %v has no keys", kv.ErrInvalid, span)
	case o.Resume && o.Initial:
		return fmt.Errorf("%w: a watch starts either after a cursor or with the present contents", kv.ErrInvalid)
	case o.Hold != nil:
		return cmp.Or(kv.CheckSpan(span), o.Hold.Check())
	default:
		return kv.CheckSpan(span)
	}
}

// watcher is one watch. It runs on its consumer's goroutine.
type watcher struct {
	client *client.Client
	span   kv.Span
	yield  func(Event) bool

	cursor    cursor
	retention retention
	// emittedAt is when the last event was delivered. It is zero before the first.
	emittedAt time.Time
	// atCheckpoint is set if nothing has changed since the last checkpoint.
	atCheckpoint bool
}

// Watch yields the events of span, until yield returns false or an error ends it.
func Watch(ctx context.Context, feed *Feed, span kv.Span, o Options, yield func(Event) bool) error {
	if err := o.check(span); err != nil {
		return err
	}
	w := &watcher{client: feed.client, span: span, yield: yield, retention: retention{client: feed.client}}
	defer w.retention.release()
	err := w.begin(ctx, o)
	if err == nil && w.cursor.initial {
		err = w.emitContents(ctx)
	}
	if err == nil {
		err = w.follow(ctx, feed)
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// begin sets the cursor. Unlike the rest of a watch, it gives up on a cluster that is unavailable.
func (w *watcher) begin(ctx context.Context, o Options) (err error) {
	c := w.client
	ctx, cancel := c.Tasks.WithTimeout(ctx, c.Timeout)
	defer cancel()
	if o.Hold != nil {
		w.retention.hold = *o.Hold
		if err := resumeFromHold(ctx, c, &o); err != nil {
			return err
		}
	}
	if o.Resume {
		if w.cursor, err = parseCursor(o.Cursor); err != nil {
			return err
		}
	}
	now, err := w.present(ctx)
	switch {
	case err != nil:
		return err
	case o.Resume:
		err = w.cursor.checkResumable(&now)
	case o.Initial:
		w.cursor = now
		err = w.takeSnapshot(ctx)
	default:
		w.cursor = now
	}
	if err != nil {
		return err
	}
	w.retention.protect(&w.cursor.after)
	_, err = divide(ctx, c, kv.Spans{w.span}) // the feed asks the nodes that the route cache names
	return err
}

// resumeFromHold gives options that name no start their hold's cursor, if that hold exists.
func resumeFromHold(ctx context.Context, c *client.Client, o *Options) error {
	if o.Resume || o.Initial {
		return nil
	}
	found, err := client.Invoke(ctx, c, client.SystemRange, api.ListHolds, o.Hold.Name)
	if len(found) > 0 {
		o.Resume, o.Cursor = true, found[0].Hold.Cursor
	}
	return err
}

// present returns a cursor that lies after every change so far.
func (w *watcher) present(ctx context.Context) (cursor, error) {
	epoch, err := client.Invoke(ctx, w.client, client.SystemRange, api.GetEpoch, api.None{})
	if err != nil {
		return cursor{}, err
	}
	ts, err := w.client.Oracle.Next(ctx)
	return cursor{cluster: w.client.Directory.Cluster(), epoch: epoch, span: hashSpan(w.span), after: kv.EndOf(ts.Timestamp())}, err
}

// takeSnapshot moves the cursor to the start of the span's present contents.
func (w *watcher) takeSnapshot(ctx context.Context) error {
	snapshot, err := client.TakeSnapshot(ctx, w.client, kv.Spans{w.span})
	if err != nil {
		return err
	}
	snapshot.Protection.Release() // the watcher protects its own cursor
	w.cursor.initial = true
	w.cursor.after = kv.ChangeID{TS: snapshot.ReadTS.Timestamp()}
	return nil
}

// emitContents delivers what is left of the initial contents, a page to an event, and then a checkpoint.
func (w *watcher) emitContents(ctx context.Context) error {
	ts, rest := w.cursor.after.TS.Oracle, w.span
	if key := w.cursor.after.Key; key != nil {
		rest = rest.Intersect(kv.Span{Start: kv.After(key)})
	}
	for !rest.Empty() {
		changes, resume, err := w.readContents(ctx, rest, ts)
		if err == nil && len(changes) > 0 {
			err = w.emit(ctx, changes, kv.ChangeID{TS: ts.Timestamp(), Key: bytes.Clone(changes[len(changes)-1].Key)})
		}
		if err != nil {
			return err
		}
		if len(resume) == 0 {
			break
		}
		rest.Start = resume
	}
	// A recovery may have changed what the pages were read from.
	var now cursor
	err := persist(ctx, w.client, func(ctx context.Context) (err error) {
		now, err = w.present(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if now.epoch != w.cursor.epoch {
		return errEpochEnded
	}
	w.cursor.initial = false
	w.cursor.after = kv.EndOf(ts.Timestamp())
	w.atCheckpoint = true
	return w.emit(ctx, nil, w.cursor.after)
}

// readContents returns the first page of a span, and the key at which the next begins.
func (w *watcher) readContents(ctx context.Context, span kv.Span, ts kv.OracleTS) (changes []Change, resume []byte, err error) {
	var response api.Response
	request := api.Request{Op: api.OpScan, ReadTS: ts, Body: api.ScanRequest{Span: span}.Encode()}
	err = persist(ctx, w.client, func(ctx context.Context) (err error) {
		response, err = w.client.Read(ctx, api.Target{Key: span.Start}, func(api.Route) api.Request { return request })
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	page, err := api.DecodePage(bytes.Clone(response.Body))
	r := wire.NewReader(page.Pairs)
	for r.More() {
		changes = append(changes, Change{Key: r.Bytes(), Value: r.Bytes()})
	}
	return changes, page.Resume, cmp.Or(err, r.Err())
}

// follow delivers the changes after the cursor, as the feed finds them.
func (w *watcher) follow(ctx context.Context, feed *Feed) error {
	start := w.cursor.after.Passed()
	s := &subscription{span: w.span, ready: w.client.Tasks.NewSignal(), taken: start, filled: start, needsCheckpoint: !w.atCheckpoint}
	feed.add(s)
	defer feed.remove(s)
	for {
		s.ready.Wait(ctx, w.idleLimit())
		if ended := w.client.Ended(ctx, sched.Forever); ended != nil {
			return ended
		}
		taken, overflowed := s.take()
		if overflowed {
			feed.add(s)
		}
		if taken.through == 0 {
			continue
		}
		if err := w.emitBatch(ctx, &taken); err != nil {
			return err
		}
	}
}

// idleLimit is how long the watcher may go without an event. Each one renews its hold.
func (w *watcher) idleLimit() time.Duration {
	if hold := &w.retention.hold; hold.Name != "" {
		return min(progressInterval, hold.MaxAge/4)
	}
	return progressInterval
}

func (w *watcher) emitBatch(ctx context.Context, taken *batch) error {
	if taken.epoch.Exceeds(w.cursor.epoch) {
		return errEpochEnded
	}
	b := &backlog{client: w.client, through: taken.through, epoch: w.cursor.epoch, last: w.cursor.after}
	b.last.Key = bytes.Clone(b.last.Key)
	if err := b.open(ctx, taken); err != nil {
		return err
	}
	// The first event waits until here, where no write can get a timestamp below the cursor any more.
	if w.emittedAt.IsZero() {
		if err := w.emit(ctx, nil, w.cursor.after); err != nil {
			return err
		}
	}
	if err := w.emitBacklog(ctx, b, taken.checkpoint); err != nil {
		return err
	}
	w.cursor.after = kv.EndOf(taken.through.Timestamp())
	if w.client.Tasks.Now().Sub(w.emittedAt) >= w.idleLimit() {
		return w.emit(ctx, nil, w.cursor.after)
	}
	return nil
}

// emitBacklog delivers a backlog's changes, with a checkpoint at its place among them.
func (w *watcher) emitBacklog(ctx context.Context, b *backlog, checkpoint kv.OracleTS) error {
	next, more, err := b.pop(ctx)
	for err == nil {
		if checkpoint != 0 && (!more || checkpoint.Timestamp().Less(next.TS)) {
			w.atCheckpoint = true
			err = w.emit(ctx, nil, kv.EndOf(checkpoint.Timestamp()))
			checkpoint = 0
			continue
		}
		if !more {
			return nil
		}
		next, more, err = w.emitCommit(ctx, b, next)
	}
	return err
}

// emitCommit delivers a change with all that have its timestamp and its writer, and returns the one after those.
func (w *watcher) emitCommit(ctx context.Context, b *backlog, first kv.Change) (next kv.Change, more bool, err error) {
	var changes []Change
	size := 0
	for next = first; ; {
		changes = append(changes, Change{Key: next.Key, Value: next.Value, Deleted: next.Value == nil})
		size += next.Size()
		place := next.ChangeID
		next, more, err = b.pop(ctx)
		switch {
		case err != nil:
			return next, false, err
		case !more || next.TS != first.TS:
			// This cursor stays good even once garbage has been collected up to its timestamp.
			place = kv.EndOf(first.TS)
		case next.Writer != first.Writer:
			place.Key = nil
		case first.Writer == kv.RequestID{} && size >= deletionEventBytes:
			place.Key = bytes.Clone(place.Key)
		default:
			continue
		}
		return next, more, w.emit(ctx, changes, place)
	}
}

// emit delivers one event, which ends at a place.
func (w *watcher) emit(ctx context.Context, changes []Change, place kv.ChangeID) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// The hold is not set any sooner, so that a watch that is too old does not renew it.
	if w.emittedAt.IsZero() {
		if err := w.retention.setHold(ctx, &w.cursor); err != nil {
			return err
		}
	}
	w.cursor.after = place
	w.atCheckpoint = w.atCheckpoint && len(changes) == 0
	w.emittedAt = w.client.Tasks.Now()
	w.retention.awaitConsumer()
	if !w.yield(Event{Changes: changes, Cursor: w.cursor.String(), Checkpoint: w.atCheckpoint}) {
		return errStopped
	}
	w.retention.protect(&place)
	if w.atCheckpoint {
		w.retention.consumed(ctx, &w.cursor)
	}
	return nil
}
