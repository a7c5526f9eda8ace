package ranges

import (
	"bytes"
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/base/wire/wiretest"
	"github.com/shardd/shardd/store"
)

// FuzzEntry checks that a command means the same once a follower has passed it on.
func FuzzEntry(f *testing.F) {
	desc := &kv.Descriptor{ID: 2, Members: kv.Members{{Replica: 1, Node: 1}}}
	for k := range decoders {
		f.Add([]byte{byte(k), 0x90})
	}
	f.Add(Encode(Split{Key: []byte("k")}))
	f.Add(Encode(BeginMerge{Right: desc}))
	f.Add(Encode(Publish{[]*kv.Descriptor{desc}}))
	f.Add(Encode(GC{Garbage: []byte{2, 'u', 0}}))
	f.Add(append(BeginWrites(nil, 1, kv.Timestamp{}), (&kv.Write{Kind: kv.Put, Key: []byte("k")}).Encode()...))
	f.Fuzz(func(t *testing.T, entry []byte) {
		if len(entry) == 0 {
			return
		}
		var (
			command Command
			err     error
		)
		wiretest.Frugal(t, entry, func() {
			Grows(entry)
			command, err = decode(entry)
		})
		if err != nil {
			return
		}
		if again, err := decode(Encode(command)); err != nil || again.kind() != kind(entry[0]) || !bytes.Equal(Encode(again), Encode(command)) {
			t.Errorf("%+v came back as %+v (%v)", command, again, err)
		}
	})
}

// FuzzSnapshot checks that a snapshot is refused, or else can be read to its end or to a fault.
func FuzzSnapshot(f *testing.F) {
	pair := func(key, value []byte) []byte { return wire.AppendBytes(wire.AppendBytes(nil, key), value) }
	lock := &Lock{Key: []byte("k"), Txn: kv.RequestID{Seq: 1}, Value: []byte("v")}
	user := State{Metadata: Metadata{Desc: &kv.Descriptor{ID: 2}, Format1Erasures: []RangeTombstone{{}}}, AppliedState: AppliedState{Locked: true}}
	f.Add(wire.Marshal(&user), pair(store.AppendLockKey(nil, lock.Key, kv.RequestID{}), lock.append(nil)),
		pair(store.VersionKey([]byte("k\x00"), kv.Timestamp{Oracle: 1}), []byte("\x00clientid\x01value")))
	f.Add(wire.Marshal(&user), []byte{}, pair([]byte("u"), nil))
	system := wire.Marshal(&State{Metadata: Metadata{Desc: &kv.Descriptor{ID: kv.SystemRange}}})
	f.Add(system, append(pair(counterKey(Timestamps), []byte{7}), pair(nodeKey(1), wire.Marshal(&kv.NodeRecord{}))...), []byte{})
	f.Add(system, pair(store.SystemKey(counterRecord, nil), []byte{7}), []byte{})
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
		in, chunks := NewIncoming(engine, s), [][]byte{first, nil, second, nil, nil}
		defer in.Discard()
		if len(first) == 0 {
			chunks = chunks[1:]
		}
		err = in.Stage(func() (chunk []byte, err error) {
			chunk, chunks = chunks[0], chunks[1:]
			return chunk, nil
		})
		if err != nil || in.Install(store.Records{}) != nil {
			return
		}
		v := store.NewView(engine)
		_, loaded := Load(v, s.Desc.ID)
		new(System).load(v)
		Measure(v, s.Desc.Span)
		for range v.Scan(s.Desc.Span, kv.MaxTimestamp, true) {
			continue
		}
		if v.Close() == nil && !loaded {
			t.Errorf("%v was installed, and is not there", s.Desc)
		}
	})
}
