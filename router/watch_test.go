package router_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

// tail is a watch from which a test pulls events.
type tail struct {
	store
	next   func() (router.Event, error, bool)
	cursor string
}

// open does not start the watch before its first event is asked for.
func (s store) open(from, to string, opts ...router.WatchOption) *tail {
	ctx, cancel := context.WithTimeout(s.ctx, time.Minute)
	next, stop := iter.Pull2(s.db.Watch(ctx, []byte(from), []byte(to), opts...))
	s.Cleanup(cancel)
	s.Cleanup(stop)
	return &tail{store: s, next: next}
}

// watch returns once the watch has begun.
func (s store) watch(from, to string, opts ...router.WatchOption) *tail {
	s.Helper()
	t := s.open(from, to, opts...)
	if first := t.event(); len(first.Changes) > 0 {
		s.Fatalf("the first event has changes: %v", first)
	}
	return t
}

func (t *tail) event() router.Event {
	t.Helper()
	event, err, _ := t.next()
	t.must(err)
	t.cursor = event.Cursor
	return event
}

func (t *tail) changes() []router.Change {
	t.Helper()
	for {
		if event := t.event(); len(event.Changes) > 0 {
			return event.Changes
		}
	}
}

// gets expects events with changes, each written as "a=1 b", where b is deleted.
func (t *tail) gets(events ...string) {
	t.Helper()
	for _, want := range events {
		var got []string
		for _, c := range t.changes() {
			if c.Deleted {
				got = append(got, string(c.Key))
			} else {
				got = append(got, fmt.Sprintf("%s=%s", c.Key, c.Value))
			}
		}
		t.equal(strings.Join(got, " "), want)
	}
}

func (t *tail) getsCheckpoint() {
	t.Helper()
	for event := t.event(); !event.Checkpoint; event = t.event() {
		if len(event.Changes) > 0 {
			t.Fatalf("got %v before the checkpoint", event.Changes)
		}
	}
}

func (t *tail) endsWith(kind error, phrases ...string) {
	t.Helper()
	_, err, _ := t.next()
	t.fails(err, kind, phrases...)
}

func TestWatchDeliversEachCommitOnce(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=old")
		live := s.watch("a", "e")
		start := live.cursor
		steps := []struct {
			do   func()
			want string
		}{
			{func() { s.put("e=outside a=1") }, "a=1"},
			{func() { s.must(s.db.Put(s.ctx, []byte("b"), nil)) }, "b="},
			{func() {
				s.must(s.db.Delete(s.ctx, []byte("absent")))
				s.must(s.db.Update(s.ctx, func(tx *router.Txn) error {
					s.set(tx, "d=2 e=outside c=2")
					return tx.Delete([]byte("a"))
				}))
			}, "a c=2 d=2"},
			{func() { s.must(s.db.DeleteRange(s.ctx, []byte("b"), []byte("c"))) }, "b"},
		}
		for _, step := range steps {
			step.do()
			live.gets(step.want)
		}
		live.getsCheckpoint()
		for _, step := range steps { // each from the cursor of the one before
			resumed := s.watch("a", "e", router.After(start))
			resumed.gets(step.want)
			start = resumed.cursor
		}
	})
}

func TestWatchResumesWithinItsInitialContents(t *testing.T) {
	t.Parallel()
	s := open(t, "b", "c")
	s.put("a=1 b=1 c=1")
	first := s.open("", "", router.Initial())
	first.gets("a=1")
	s.put("c=2")
	second := s.open("", "", router.After(first.cursor))
	second.gets("b=1", "c=1")
	second.getsCheckpoint()
	second.gets("c=2")
}

func TestWatchListsTheKeysOfARangeDeletion(t *testing.T) {
	t.Parallel()
	s := open(t, "k05000")
	pairs := make([]router.KeyValue, 12_000)
	for i := range pairs {
		pairs[i].Key = fmt.Appendf(nil, "k%05d", i)
	}
	s.must(s.db.PutMany(s.ctx, pairs))
	w := s.watch("k00010", "")
	s.must(s.db.DeleteRange(s.ctx, []byte("k"), nil))
	deleted := map[string]bool{}
	for len(deleted) < len(pairs)-10 {
		for _, c := range w.changes() {
			if !c.Deleted || deleted[string(c.Key)] || string(c.Key) < "k00010" {
				t.Fatalf("got %+v", c)
			}
			deleted[string(c.Key)] = true
		}
		w = s.watch("k00010", "", router.After(w.cursor))
	}
	w.getsCheckpoint()
}

func TestASlowWatcherMissesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes more than a node and a router keep in memory")
	}
	t.Parallel()
	s := open(t, "b")
	slow := s.watch("", "")
	const rounds = 12
	value := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, 3<<19) }
	for n := range rounds {
		s.must(s.db.Update(s.ctx, func(tx *router.Txn) error {
			s.must(tx.Put([]byte("a"), value(n)))
			return tx.Put([]byte("b"), value(n))
		}))
	}
	for n := range rounds {
		if got := slow.changes(); len(got) != 2 || !bytes.Equal(got[0].Value, value(n)) || !bytes.Equal(got[1].Value, value(n)) {
			t.Fatalf("transaction %d came as %d changes, or with other values", n, len(got))
		}
	}
	slow.getsCheckpoint()
}

func TestWatchRefusesBadInput(t *testing.T) {
	t.Parallel()
	s := open(t)
	cursor := s.watch("a", "b").cursor
	s.open("a", "c", router.After(cursor)).endsWith(router.ErrBadCursor, "other keys")
	s.open("a", "b", router.After(open(t).watch("a", "b").cursor)).endsWith(router.ErrBadCursor, "from cluster")
	for _, altered := range []string{"", "cursor", cursor[1:], cursor[:len(cursor)-1], cursor + "A"} {
		s.open("a", "b", router.After(altered)).endsWith(router.ErrBadCursor, "altered")
	}
	s.open("a", "b", router.After("")).endsWith(router.ErrInvalid)
	s.open("a", "b", router.After(cursor), router.Initial()).endsWith(router.ErrInvalid, "either")
	s.open("b", "a").endsWith(router.ErrInvalid, "no keys")
	s.open(strings.Repeat("k", router.MaxKeySize+2), "").endsWith(router.ErrTooLarge)
	s.open("", "", router.Hold("", time.Hour)).endsWith(router.ErrInvalid, "cannot be named")
	s.open("", "", router.Hold("a\nb", time.Hour)).endsWith(router.ErrInvalid, "cannot be named")
	s.open("", "", router.Hold("h", 0)).endsWith(router.ErrInvalid, "maximum age")
	holds, err := s.db.Holds(s.ctx)
	s.must(err)
	s.equal(fmt.Sprint(holds), "[]")
}

func TestWatchEndsWithItsContextOrItsDB(t *testing.T) {
	t.Parallel()
	s := open(t)
	ctx, cancel := context.WithCancel(s.ctx)
	canceled := store{T: t, ctx: ctx, db: s.db}.watch("", "")
	canceled.getsCheckpoint()
	closed := s.watch("", "")
	closed.getsCheckpoint()
	cancel()
	canceled.endsWith(context.Canceled)
	s.must(s.db.Close())
	closed.endsWith(router.ErrClosed)
}
