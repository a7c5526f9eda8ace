package replicastore

import (
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/system/sysrange"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// FuzzSnapshot checks that a snapshot is refused, or else can be read to its end or to an error.
func FuzzSnapshot(f *testing.F) {
	pair := func(key, value []byte) []byte { return wire.AppendBytes(wire.AppendBytes(nil, key), value) }
	lock := &mvcc.Lock{Key: []byte("k"), Txn: kv.RequestID{Seq: 1}, Value: []byte("v")}
	user := ranges.State{Metadata: ranges.Metadata{Desc: &kv.Descriptor{ID: 2}, Format1RangeTombstones: []mvcc.RangeTombstone{{}}}, AppliedState: ranges.AppliedState{Locked: true}}
	f.Add(wire.Marshal(&user), pair(store.AppendLockKey(nil, lock.Key, kv.RequestID{}), lock.Append(nil)),
		pair(store.VersionKey([]byte("k\x00"), kv.Timestamp{Oracle: 1}), []byte("\x00clientid\x01value")))
	f.Add(wire.Marshal(&user), []byte{}, pair([]byte("u"), nil))
	system := wire.Marshal(&ranges.State{Metadata: ranges.Metadata{Desc: &kv.Descriptor{ID: kv.SystemRange}}})
	f.Add(system, append(pair(store.SystemKey('c', []byte{byte(sysrange.Timestamps)}), []byte{7}), pair(store.SystemKey('n', wire.AppendFixed(nil, kv.NodeID(1))), wire.Marshal(&kv.NodeRecord{}))...), []byte{})
	f.Add(system, pair(store.SystemKey('c', nil), []byte{7}), []byte{})
	f.Fuzz(func(t *testing.T, state, first, second []byte) {
		s, err := DecodeState(state)
		if err != nil {
			return
		}
		engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = engine.Close() }()
		in, chunks := NewIncoming(engine, s), [][]byte{first, nil, second}
		defer in.Discard()
		if len(first) == 0 {
			chunks = chunks[1:]
		}
		err = in.Stage(func() (chunk []byte, err error) {
			if len(chunks) > 0 { // any further extent is empty
				chunk, chunks = chunks[0], chunks[1:]
			}
			return chunk, nil
		})
		if err != nil || in.Install(store.Records{}) != nil {
			return
		}
		v := store.NewView(engine)
		_, loaded := ranges.Load(v, s.Desc.ID)
		new(sysrange.State).Load(v)
		mvcc.Measure(v, s.Desc.Span)
		for range v.Scan(s.Desc.Span, kv.MaxTimestamp, true) {
			continue
		}
		if v.Close() == nil && !loaded {
			t.Errorf("%v was installed, and is not there", s.Desc)
		}
	})
}
