package sim

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/watch"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

// committedWrites is every version that has reached a disk, which is what watchers must be told of.
type committedWrites struct {
	byKey [len(keys)]map[kv.Timestamp]committedWrite
	// rangeDeletes has the first key of each DeleteRange.
	rangeDeletes map[kv.RequestID][]byte
}

type committedWrite struct {
	writer kv.RequestID
	value  string // empty for a deletion
}

func newCommittedWrites() *committedWrites {
	c := &committedWrites{rangeDeletes: map[kv.RequestID][]byte{}}
	for key := range keys {
		c.byKey[key] = map[kv.Timestamp]committedWrite{}
	}
	return c
}

func (c *committedWrites) sent(w *kv.Write) {
	if w.Kind == kv.DeleteRange {
		c.rangeDeletes[w.ID] = bytes.Clone(w.Key)
	}
}

func (c *committedWrites) written(key []byte, ver *store.Version) {
	if first, ok := c.rangeDeletes[ver.Writer]; ok && bytes.Equal(first, key) {
		deleted := kv.Span{Start: key, End: ver.Value}
		for i := range keys {
			if deleted.Contains([]byte(keys[i])) {
				c.byKey[i][ver.TS] = committedWrite{writer: ver.Writer}
			}
		}
	} else if i := keyIndex(key); i >= 0 {
		c.byKey[i][ver.TS] = committedWrite{writer: ver.Writer, value: string(ver.Value)}
	}
}

// changes returns the timestamps at which a key changed, in order.
func (c *committedWrites) changes(key int) (found []kv.Timestamp) {
	previous := ""
	for _, ts := range slices.SortedFunc(maps.Keys(c.byKey[key]), kv.Timestamp.Compare) {
		value := c.byKey[key][ts].value
		if value != "" || previous != "" {
			found = append(found, ts)
		}
		previous = value
	}
	return found
}

// subscriber watches some keys, and builds a copy of them. It stores each event together with its
// cursor, so it outlasts its client's process.
type subscriber struct {
	*simulation
	lo, hi   int
	from, to []byte
	// runs has one for each time that it has started afresh. The last may still be going on.
	runs []*watchRun
	// resumable is set while the last run can go on.
	resumable bool
}

// watchRun is the events of one unbroken chain of cursors.
type watchRun struct {
	cursor string
	// Changes are owed from start. Those up to closed have all come, and last is the latest event's timestamp.
	start, closed, last kv.Timestamp
	// loading is set until the initial contents have come.
	loading bool
	seen    [len(keys)][]seenChange
	events  int

	copy  contents
	known [len(keys)]bool
	// unread is set if the copy has changed since it last went into the history. It existed no earlier than earliest.
	unread   bool
	earliest time.Duration
}

type seenChange struct {
	ts    kv.Timestamp
	value string
	event int
}

func (s *simulation) newSubscriber() *subscriber {
	sub := &subscriber{simulation: s, hi: len(keys)}
	if s.w.chance(0.5) {
		sub.lo, sub.hi, sub.from, sub.to = (&caller{workload: s.workload}).anySpan(len(keys))
	}
	s.subscribers = append(s.subscribers, sub)
	return sub
}

// run watches, with pauses and restarts, until it gets a checkpoint in a cluster that has been healed.
func (s *subscriber) run(ctx context.Context, c *caller) {
	restarts := pick(s.w, 0, 0.02, 0.3)
	for {
		done, err := s.watchOnce(ctx, c, restarts)
		switch {
		case done:
			return
		case errors.Is(err, router.ErrTooOld):
			s.w.note("watcher too old")
			s.resumable = false
		case err != nil && !errors.Is(err, router.ErrUnavailable):
			s.w.failf("a watch failed: %v", err)
		}
		c.p.sleep(s.w.between(0, pick(s.w, 0, 100*time.Millisecond, 100*time.Millisecond, 4*time.Second)))
	}
}

func (s *subscriber) watchOnce(ctx context.Context, c *caller, restarts float64) (done bool, err error) {
	var opts []router.WatchOption
	if s.resumable {
		s.w.reached["watch resumed"]++
		opts = append(opts, router.After(s.runs[len(s.runs)-1].cursor))
	} else {
		r := &watchRun{loading: s.w.chance(0.7), earliest: s.w.now}
		s.runs = append(s.runs, r)
		if r.loading {
			opts = append(opts, router.Initial())
		}
	}
	for event, err := range c.db.Watch(ctx, s.from, s.to, opts...) {
		if err != nil {
			return false, err
		}
		s.take(c, s.runs[len(s.runs)-1], event)
		s.resumable = true
		if s.stopping && event.Checkpoint {
			return true, nil
		}
		if !s.stopping && s.w.chance(restarts) {
			break
		}
	}
	return false, nil
}

func (s *subscriber) take(c *caller, r *watchRun, event router.Event) {
	ts, err := watch.Timestamp(event.Cursor)
	if err != nil || ts.Less(r.last) {
		s.w.failf("an event at %v follows one at %v: %v", ts, r.last, err)
	}
	s.w.logf("watcher of %d to %d at %v, checkpoint %v: %q", s.lo, s.hi, ts, event.Checkpoint, fmt.Sprint(event.Changes))
	if r.cursor == "" {
		r.start = ts
	}
	r.cursor, r.last = event.Cursor, ts
	r.closed = r.closed.Max(ts.Prev())
	r.events++
	for _, change := range event.Changes {
		key := keyIndex(change.Key)
		if key < s.lo || key >= s.hi || change.Deleted != (change.Value == nil) {
			s.w.failf("a watcher of [%q, %q) was sent %+v", s.from, s.to, change)
			return
		}
		r.copy[key], r.known[key], r.unread = string(change.Value), true, true
		if r.loading {
			continue
		}
		r.seen[key] = append(r.seen[key], seenChange{ts, string(change.Value), r.events})
		if ops := s.writes.byID[s.writes.committed.byKey[key][ts].writer].ops; len(ops) > 0 {
			r.earliest = max(r.earliest, ops[0].began)
		}
	}
	if event.Checkpoint {
		s.checkpoint(c, r)
	}
}

// checkpoint puts the copy into the history, as a read.
func (s *subscriber) checkpoint(c *caller, r *watchRun) {
	r.closed = r.last
	if !r.unread && !r.loading {
		return
	}
	op := c.begin()
	op.began = r.earliest
	for key := s.lo; key < s.hi; key++ {
		r.known[key] = r.known[key] || r.loading
		if r.known[key] {
			op.accesses = append(op.accesses, access{kind: saw, key: key, value: r.copy[key]})
		}
	}
	r.loading, r.unread = false, false
	s.w.reached["checkpoint read"]++
	_ = c.end(op, nil)
}

// check returns an error unless the events are exactly the committed changes, with each commit in one.
func (s *subscriber) check() error {
	type commit struct {
		ts     kv.Timestamp
		writer kv.RequestID
	}
	committed := s.writes.committed
	for _, r := range s.runs {
		eventOf := map[commit]int{}
		for key := s.lo; key < s.hi; key++ {
			seen := r.seen[key]
			for _, ts := range committed.changes(key) {
				// The run may have ended among the commits that share its last timestamp.
				if !r.start.Less(ts) || (len(seen) == 0 && r.closed.Less(ts)) {
					continue
				}
				write := committed.byKey[key][ts]
				if len(seen) == 0 || seen[0].ts != ts || seen[0].value != write.value {
					return fmt.Errorf("a watcher from %v to %v was owed %q=%q at %v, and then got %v", r.start, r.last, keys[key], write.value, ts, seen)
				}
				if event, again := eventOf[commit{ts, write.writer}]; again && event != seen[0].event {
					return fmt.Errorf("a watcher got the commit at %v in two events", ts)
				}
				eventOf[commit{ts, write.writer}] = seen[0].event
				seen = seen[1:]
			}
			if len(seen) > 0 {
				return fmt.Errorf("a watcher got changes of %q that were not committed, or got them twice: %v", keys[key], seen)
			}
		}
	}
	return nil
}
