package ranges_test

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

func prefix(i int) []byte { return fmt.Appendf(nil, "%086d", i) }

func keyUnder(i int) []byte { return append(prefix(i), "/key"...) }

// erasePrefix hides even a single key behind an erasure.
func erasePrefix(i int) kv.Write {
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
func (l *ledger) visible(n int, at kv.Timestamp) (count int) {
	rows, err := rowcache.New(1)
	l.must(err)
	v := ranges.NewMachine(l.engine, rows, 1).NewView()
	var s ranges.State
	for i := range n {
		if s.Desc == nil || !s.Desc.Span.Contains(keyUnder(i)) {
			s = l.state(string(keyUnder(i)))
		}
		if r := (ranges.Reader{At: at, RangeTombstones: s.RangeTombstones}); r.Get(v, keyUnder(i)) != nil {
			count++
		}
	}
	l.must(v.Close())
	return count
}

func TestAnyNumberOfErasuresApplyAtOnce(t *testing.T) {
	const n = 3300
	l := newLedger(t)
	l.send(1, forPrefixes(n, putUnder)...)
	for i, result := range l.send(3, forPrefixes(n, erasePrefix)...) {
		if result.Code != api.OK {
			t.Fatalf("erasure %d got code %d", i, result.Code)
		}
	}
	// It travels in the header of a snapshot.
	if s := l.state(""); len(wire.Marshal(&s)) > 1<<10 {
		t.Errorf("%d erasures make a state of %d bytes", n, len(wire.Marshal(&s)))
	}
	inside := string(append(prefix(n/2), '/'))
	l.split(inside)
	if before, after := l.visible(n, kv.OracleTS(2).Timestamp()), l.visible(n, kv.MaxTimestamp); before != n || after != 0 {
		t.Errorf("of %d keys, a reader from before finds %d and one from after %d", n, before, after)
	}
	l.collect("")
	l.collect(inside)
	l.holds("")
	if left := l.state("").RangeTombstones.Len() + l.state(inside).RangeTombstones.Len(); left > 0 {
		t.Errorf("collection left %d erasures", left)
	}
}

// Another replica may have applied the same entry before its upgrade.
func TestErasuresThatFormat1LoggedStopWhereTheyDidThen(t *testing.T) {
	const n, room = 400, 322
	l := newLedger(t)
	l.send(1, forPrefixes(n, putUnder)...)
	s := l.state("")
	entry := ranges.BeginWrites(nil, s.Desc.Generation, kv.OracleTS(2).Timestamp())
	entry[0] = 1
	for _, w := range forPrefixes(n, erasePrefix) {
		entry = append(entry, w.Encode()...)
	}
	l.apply(s, entry)
	if got := l.visible(n, kv.MaxTimestamp); got != n-room {
		t.Errorf("%d keys are left, not %d", got, n-room)
	}
}

func TestUpgradeGivesFormat1ErasuresTheRecordsOfNewOnes(t *testing.T) {
	l := newLedger(t)
	l.send(1, forPrefixes(3, putUnder)...)
	l.send(2, erasePrefix(1))
	digest := func() api.ReplicaDigest {
		v := store.NewView(l.engine)
		sum, err := ranges.Digest(v, l.ids[0], func() error { return nil })
		l.must(err)
		l.must(v.Close())
		return sum
	}
	want, s, b := digest(), l.state(""), l.engine.NewBatch()
	s.Format1Erasures = []ranges.RangeTombstone{{Span: kv.Span{Start: prefix(1), End: prefix(2)}, TS: s.MaxWriteTS}}
	store.Save(b, store.StateKey(s.Desc.ID), &s.Metadata)
	b.Clear(store.RangeTombstoneExtent(kv.Span{}))
	l.must(b.Commit(false))

	l.must(ranges.Upgrade(l.engine))
	if got := l.visible(3, kv.MaxTimestamp); got != 2 || digest() != want {
		t.Errorf("%d of 3 keys are left, and the digest is %x, not %x", got, digest(), want)
	}
}

// BenchmarkErase reports the time of one erasure, and of a read after it, among many.
func BenchmarkErase(b *testing.B) {
	trim := func(i int) kv.Write {
		return kv.Write{Kind: kv.DeleteRange, Key: prefix(0), Value: prefix(max(1, i-3)), Delta: 256}
	}
	for _, c := range []struct {
		name  string
		n     int
		erase func(int) kv.Write
	}{{"prefixes", 323, erasePrefix}, {"prefixes", 3230, erasePrefix}, {"prefixes", 32300, erasePrefix}, {"trims", 1600, trim}, {"trims", 16000, trim}} {
		b.Run(fmt.Sprint(c.name, "=", c.n), func(b *testing.B) {
			for b.Loop() {
				eraseMany(b, c.n, c.erase)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*c.n), "ns/erasure")
		})
	}
}

func eraseMany(b *testing.B, n int, erase func(int) kv.Write) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 64 << 20, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	batch := engine.NewBatch()
	ranges.Bootstrap(batch, kv.NodeRecord{Address: kv.Address{Node: 1}}, nil)
	must(batch.Commit(false))
	rows, err := rowcache.New(1)
	must(err)
	m := ranges.NewMachine(engine, rows, 1)
	for i := range n {
		put, erase := putUnder(i), erase(i)
		data := append(append(ranges.BeginWrites(nil, 1, kv.OracleTS(i+1).Timestamp()), put.Encode()...), erase.Encode()...)
		entry := multiraft.Entry{Position: kv.Position{Index: multiraft.InitialPosition.Index + kv.Index(i+1), Term: 1}, Data: data}
		effects, err := m.Apply([]multiraft.Committed{{Group: kv.SystemRange + 1, Entries: []multiraft.Entry{entry}}})
		must(err)
		v, r := m.NewView(), ranges.Reader{At: kv.MaxTimestamp, RangeTombstones: effects[0].State.RangeTombstones}
		r.Get(v, keyUnder(i/2))
		must(v.Close())
	}
	must(engine.Close())
}
