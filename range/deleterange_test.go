package ranges_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

func prefix(i int) []byte { return fmt.Appendf(nil, "%086d", i) }

func keyUnder(i int) []byte { return append(prefix(i), "/key"...) }

// deletePrefix hides even a single key behind a range tombstone.
func deletePrefix(i int) kv.Write {
	return kv.Write{Kind: kv.DeleteRange, Key: prefix(i), Value: prefix(i + 1)}
}

// forPrefixes returns a write for each of the first n prefixes.
func forPrefixes(n int, write func(int) kv.Write) (writes []kv.Write) {
	for i := range n {
		writes = append(writes, write(i))
	}
	return writes
}

func putUnder(i int) kv.Write { return kv.Write{Kind: kv.Put, Key: keyUnder(i), Value: []byte("v")} }

// visible counts the keys under the first n prefixes that a read at a timestamp finds.
func (node *testNode) visible(n int, at kv.Timestamp) (count int) {
	rows, err := rowcache.New(1)
	node.must(err)
	v := apply.NewMachine(node.engine, rows, 1).NewView()
	var s ranges.State
	for i := range n {
		if s.Desc == nil || !s.Desc.Span.Contains(keyUnder(i)) {
			s = node.state(string(keyUnder(i)))
		}
		if r := (mvcc.Reader{At: at, RangeTombstones: s.RangeTombstones}); r.Get(v, keyUnder(i)) != nil {
			count++
		}
	}
	node.must(v.Close())
	return count
}

func TestAnyNumberOfRangeTombstonesApplyAtOnce(t *testing.T) {
	const n = 3300
	node := newTestNode(t)
	node.send(1, forPrefixes(n, putUnder)...)
	for i, result := range node.send(3, forPrefixes(n, deletePrefix)...) {
		if result.Code != api.OK {
			t.Fatalf("range tombstone %d got code %d", i, result.Code)
		}
	}
	// It travels in the header of a snapshot.
	if s := node.state(""); len(wire.Marshal(&s)) > 1<<10 {
		t.Errorf("%d range tombstones make a state of %d bytes", n, len(wire.Marshal(&s)))
	}
	inside := string(append(prefix(n/2), '/'))
	node.split(inside)
	if before, after := node.visible(n, kv.OracleTS(2).Timestamp()), node.visible(n, kv.MaxTimestamp); before != n || after != 0 {
		t.Errorf("of %d keys, a reader from before finds %d and one from after %d", n, before, after)
	}
	node.collect("")
	node.collect(inside)
	node.holds("")
	if left := node.state("").RangeTombstones.Len() + node.state(inside).RangeTombstones.Len(); left > 0 {
		t.Errorf("collection left %d range tombstones", left)
	}
}

// Another replica may have applied the same entry before its upgrade.
func TestDeleteRangesThatFormat1LoggedStopWhereTheyDidThen(t *testing.T) {
	const n, fitting = 400, 322
	node := newTestNode(t)
	node.send(1, forPrefixes(n, putUnder)...)
	s := node.state("")
	entry := ranges.BeginWrites(nil, s.Desc.Generation, kv.OracleTS(2).Timestamp())
	entry[0] = 1
	for _, w := range forPrefixes(n, deletePrefix) {
		entry = append(entry, w.Encode()...)
	}
	node.apply(s, entry)
	if got := node.visible(n, kv.MaxTimestamp); got != n-fitting {
		t.Errorf("%d keys are left, not %d", got, n-fitting)
	}
}

func TestUpgradeGivesFormat1RangeTombstonesTheirOwnRecords(t *testing.T) {
	node := newTestNode(t)
	node.send(1, forPrefixes(3, putUnder)...)
	node.send(2, deletePrefix(1))
	digest := func() api.ReplicaDigest {
		v := store.NewView(node.engine)
		sum, err := replicastore.Digest(v, node.ids[0], func() error { return nil })
		node.must(err)
		node.must(v.Close())
		return sum
	}
	want, s, b := digest(), node.state(""), node.engine.NewBatch()
	s.Format1RangeTombstones = []mvcc.RangeTombstone{{Span: kv.Span{Start: prefix(1), End: prefix(2)}, TS: s.MaxWriteTS}}
	store.Save(b, store.StateKey(s.Desc.ID), &s.Metadata)
	b.Clear(store.RangeTombstoneExtent(kv.Span{}))
	node.must(b.Commit(false))

	node.must(replicastore.Upgrade(node.engine))
	if got := node.visible(3, kv.MaxTimestamp); got != 2 || digest() != want {
		t.Errorf("%d of 3 keys are left, and the digest is %x, not %x", got, digest(), want)
	}
}

// BenchmarkDeleteRange reports the time of one range tombstone, and of a read after it, among many.
func BenchmarkDeleteRange(b *testing.B) {
	trim := func(i int) kv.Write {
		return kv.Write{Kind: kv.DeleteRange, Key: prefix(0), Value: prefix(max(1, i-3)), Delta: 256}
	}
	for _, c := range []struct {
		name string
		n    int
		del  func(int) kv.Write
	}{{"prefixes", 323, deletePrefix}, {"prefixes", 3230, deletePrefix}, {"prefixes", 32300, deletePrefix}, {"trims", 1600, trim}, {"trims", 16000, trim}} {
		b.Run(fmt.Sprint(c.name, "=", c.n), func(b *testing.B) {
			for b.Loop() {
				deleteMany(b, c.n, c.del)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.n), "ns/delete")
		})
	}
}

func deleteMany(b *testing.B, n int, del func(int) kv.Write) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	batch := engine.NewBatch()
	replicastore.Bootstrap(batch, kv.NodeRecord{Address: kv.Address{Node: 1}}, nil)
	must(batch.Commit(false))
	rows, err := rowcache.New(1)
	must(err)
	m := apply.NewMachine(engine, rows, 1)
	for i := range n {
		put, del := putUnder(i), del(i)
		data := append(append(ranges.BeginWrites(nil, 1, kv.OracleTS(i+1).Timestamp()), put.Encode()...), del.Encode()...)
		entry := multiraft.Entry{Position: kv.Position{Index: multiraft.InitialPosition.Index + kv.Index(i+1), Term: 1}, Data: data}
		effects, err := m.Apply([]multiraft.Committed{{Group: kv.SystemRange + 1, Entries: []multiraft.Entry{entry}}})
		must(err)
		v, r := m.NewView(), mvcc.Reader{At: kv.MaxTimestamp, RangeTombstones: effects[0].State.RangeTombstones}
		r.Get(v, keyUnder(i/2))
		must(v.Close())
	}
	must(engine.Close())
}
