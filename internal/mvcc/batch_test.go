package mvcc

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

// testBatch is a batch on an empty engine, with one cache generation.
type testBatch struct {
	*testing.T
	Batch
	gen rowcache.Generation
}

func newTestBatch(t *testing.T) *testBatch {
	b := &testBatch{T: t}
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	b.must(err)
	rows, err := rowcache.New(1 << 16)
	b.must(err)
	b.Batch = NewBatch(engine, rows)
	b.gen = rows.NewGeneration()
	t.Cleanup(func() {
		b.must(errors.Join(b.CloseView(), engine.Close()))
		rows.Close()
	})
	return b
}

func (b *testBatch) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func span(start, end string) kv.Span { return kv.Span{Start: []byte(start), End: []byte(end)} }

func TestBatchesAndReadersFindTheSameConflicts(t *testing.T) {
	b := newTestBatch(t)
	b.Put(b.gen, []byte("b"), &store.Version{TS: kv.OracleTS(10).Timestamp(), Value: []byte("v")})
	b.Put(b.gen, []byte("d"), &store.Version{TS: kv.OracleTS(20).Timestamp().Next(), Tombstone: true})
	tombstones := RangeTombstones{}.With(RangeTombstone{Span: span("m", "p"), TS: kv.OracleTS(30).Timestamp()})
	cases := []struct {
		read   kv.Span
		readTS kv.OracleTS
		want   string
	}{
		{kv.Point([]byte("b")), 9, "b"},
		{kv.Point([]byte("b")), 10, ""},
		{kv.Point([]byte("c")), 1, ""},
		{kv.Point([]byte("d")), 20, "d"},
		{span("a", "m"), 10, "d"},
		{span("a", "d"), 10, ""},
		{span("a", "m"), 21, ""},
		{kv.Point([]byte("n")), 29, "n"},
		{span("e", "z"), 29, "m"},
		{span("e", "z"), 30, ""},
		{span("p", "z"), 1, ""},
	}
	check := func(who string, changed func(kv.Span, kv.OracleTS) []byte) {
		for _, c := range cases {
			if got := string(changed(c.read, c.readTS)); got != c.want {
				t.Errorf("%s: a read of %v at %d conflicts at %q, want %q", who, c.read, c.readTS, got, c.want)
			}
		}
	}
	inBatch := func(read kv.Span, readTS kv.OracleTS) []byte { return b.Changed(b.gen, tombstones, read, readTS) }
	check("a batch that holds the writes", inBatch)
	b.must(b.Commit())
	check("a later batch", inBatch)

	r := Reader{At: kv.MaxTimestamp, RangeTombstones: tombstones, CacheGeneration: b.gen}
	check("a reader", func(read kv.Span, readTS kv.OracleTS) []byte { return r.Changed(b.View(), kv.Spans{read}, readTS) })

	r.At = kv.OracleTS(20).Timestamp()
	for _, read := range []kv.Span{span("a", "z"), kv.Point([]byte("d"))} {
		if key := r.Changed(b.View(), kv.Spans{read}, 10); key != nil {
			t.Errorf("a write of %q above the reader's timestamp conflicts with a read of %v", key, read)
		}
	}
}

func TestAnEntryLeavesEarlierCopiesOfTheLocksAlone(t *testing.T) {
	b := newTestBatch(t)
	first := &Lock{Key: []byte("a"), Txn: kv.RequestID{Seq: 1}}
	second := &Lock{Key: []byte("b"), Txn: kv.RequestID{Seq: 2}}
	expect := func(which string, locks Locks, want string) {
		got := ""
		for lock := range locks.Within(kv.Span{}) {
			got += string(lock.Key)
		}
		if got != want {
			t.Errorf("the %s locks are on %q, want %q", which, got, want)
		}
	}

	var locks Locks
	b.BeginEntry()
	b.AddLock(&locks, first)
	earlier := locks
	b.BeginEntry()
	b.AddLock(&locks, second)
	b.DropLock(&locks, first)
	b.must(b.Commit())

	expect("earlier", earlier, "a")
	expect("current", locks, "b")
	expect("stored", LoadLocks(b.View().View, kv.Span{}), "b")
}
