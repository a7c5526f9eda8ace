package encodings

import (
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// sample returns a value whose exported fields all differ, so that any change in how one
// is encoded shows in the bytes.
func sample[T any]() *T {
	var (
		value T
		next  uint8
	)
	fill(reflect.ValueOf(&value).Elem(), &next)
	return &value
}

func fill(v reflect.Value, next *uint8) {
	*next++
	switch {
	case !v.CanSet():
	case v.CanUint():
		v.SetUint(uint64(*next) | 1<<(v.Type().Bits()-1))
	case v.CanInt():
		v.SetInt(int64(*next))
	case v.Kind() == reflect.Bool:
		v.SetBool(*next%2 == 0)
	case v.Kind() == reflect.String:
		v.SetString(fmt.Sprint(*next))
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), next)
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), next)
		}
	default:
		panic(fmt.Sprint("a sample cannot have a ", v.Type()))
	}
}

// describeSamples adds the packed encodings.
func describeSamples(t *testing.T, d description) {
	d.add(sent|stored, "msgpack=bytes %x", wire.Marshal(sample[kv.Descriptor]()))
	d.add(sent|stored, "Write=bytes %x", sample[kv.Write]().Encode())
	d.add(sent|stored, "Step=bytes %x", sample[kv.TxnStep]().Encode())
	d.add(sent|stored, "WritesEntry=bytes %x", ranges.BeginWrites(nil, 200, *sample[kv.Timestamp]()))
	d.add(sent|stored, "CommandEntry=bytes %x", raftcmd.Encode(*sample[ranges.Split]()))
	d.add(sent, "ScanRequest=bytes %x", sample[api.ScanRequest]().Encode())
	d.add(sent, "Page=bytes %x", sample[api.Page]().Encode())
	d.add(sent, "ExportRequest=bytes %x", sample[api.ExportRequest]().Encode())
	d.add(sent, "ExportPage=bytes %x", sample[api.ExportPage]().Encode())
	d.add(sent, "ExportEntry=bytes %x", sample[api.ExportEntry]().Append(nil))
	d.add(sent, "LockRequest=bytes %x", sample[api.LockRequest]().Encode())
	d.add(sent, "Validation=bytes %x", sample[api.Validation]().Encode())
	d.add(sent, "NodeChanges=bytes %x", sample[api.NodeChanges]().Encode())
	d.add(sent, "StaleValue=bytes %x", sample[api.StaleValue]().Encode())
	d.add(sent, "ChangePage=bytes %x", sample[api.ChangePage]().Encode())
	d.add(sent, "Change=bytes %x", sample[kv.Change]().Append(nil))
	for name, m := range map[string]rpc.Message{
		"RequestFrame": sample[rpc.RequestFrame](), "ResponseFrame": sample[rpc.ResponseFrame](),
		"Chunk": sample[rpc.Chunk](), "Record": sample[rpc.Record[kv.Position]](),
	} {
		d.add(sent, "%s=bytes %x", name, slices.Concat(rpc.Marshal(m)...))
	}
	describeRaftFrame(d)
	describeReplica(t, d)
}

// describeRaftFrame adds what a host makes of a frame with one append, and how it would write that.
func describeRaftFrame(d description) {
	frame := []byte{9, 1, 0, 0x82, byte(pb.MsgApp), 10, 12, 13, 14, 15, 16, 17, 11, 18, 1, 2, 'c', 1, 19, 0, 2, 'e'}
	var read []string
	written, err := multiraft.FilterFrame(frame, func(group multiraft.GroupID, m *pb.Message) bool {
		read = append(read, fmt.Sprintf("%v %v %v %v %v %v %v %v %v %v %v", group, m.GetType(), m.GetFrom(), m.GetTo(), m.GetTerm(), m.GetLogTerm(), m.GetIndex(),
			m.GetCommit(), m.GetRejectHint(), m.GetReject(), m.Context))
		for _, e := range m.Entries {
			read = append(read, fmt.Sprintf("%v %v %v %v", e.GetIndex(), e.GetTerm(), e.GetType(), e.Data))
		}
		return true
	})
	d.add(sent, "RaftFrame=bytes %x read as %q (%v)", written, read, err)
}

// sampleWrites leaves versions of each sort, a range tombstone, a lock and a transaction record.
func sampleWrites() []byte {
	key := func(s string) []byte { return []byte(s + "\x00") }
	txn := kv.RequestID{Client: 7, Seq: 8}
	lock := kv.TxnStep{StartTS: 3, Primary: key("x"), Mutations: []kv.Mutation{{Key: key("x"), Value: []byte("1")}, {Key: key("y"), Value: []byte("2")}, {Key: key("yy"), Value: []byte("3"), Expiry: kv.ExpireAt(2000)}}}
	decide := kv.TxnStep{CommitTS: kv.Timestamp{Oracle: 9}, Spans: kv.Spans{kv.Point(key("x")), kv.Point(key("zz"))}}
	async := kv.TxnStep{StartTS: 4, Primary: key("w"), Spans: kv.Spans{kv.Point(key("w")), kv.Point(key("zz"))}, Mutations: []kv.Mutation{{Key: key("w"), Value: []byte("4")}}}
	entry := ranges.BeginWrites(nil, 2, kv.Timestamp{Oracle: 5, Logical: 6})
	for _, w := range []kv.Write{
		{Kind: kv.Put, ID: kv.RequestID{Client: 1, Seq: 2}, Key: key("a"), Value: []byte("value")},
		{Kind: kv.Delete, Key: key("b")},
		{Kind: kv.Put, Key: key("t"), Expiry: kv.ExpireAt(1000)},
		{Kind: kv.Increment, Key: key("c"), Delta: -12},
		{Kind: kv.DeleteRange, Key: key("c"), Value: key("d")},
		{Kind: kv.Prewrite, ID: txn, Key: key("x"), Value: lock.Encode()},
		{Kind: kv.Commit, ID: txn, Key: key("x"), Value: decide.Encode()},
		{Kind: kv.AsyncPrewrite, ID: kv.RequestID{Client: 7, Seq: 9}, Key: key("w"), Value: async.Encode()},
		{Kind: kv.CheckTxnStatus, ID: txn, Key: key("x"), Value: new(kv.TxnStep).Encode()},
	} {
		entry = append(entry, w.Encode()...)
	}
	return entry
}

// describeReplica adds all that a new cluster's node stores after a few entries, and what it
// would send of that. So it also notices when those entries come to do something else.
func describeReplica(t *testing.T, d description) {
	const id = kv.SystemRange + 1
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer func() { must(t, engine.Close()) }()
	b := engine.NewBatch()
	replicastore.Bootstrap(b, kv.NodeRecord{Address: kv.Address{Node: 1, Addr: "a:1"}}, map[string]string{"replicas": "3"})
	new(store.LogWriter).Append(b, id, *sample[store.Entry]())
	store.SetHardState(b, id, *sample[store.HardState]())
	store.SetTruncated(b, id, *sample[kv.Position]())
	must(t, b.Commit(false))
	must(t, replicastore.Destroy(engine, 9, 4))

	rows, err := rowcache.New(1)
	must(t, err)
	defer rows.Close()
	effects, err := apply.NewMachine(engine, rows, 1).Apply([]multiraft.Committed{{Group: id, Leading: true, Entries: []multiraft.Entry{
		{Position: kv.Position{Index: 2, Term: 3}, Data: raftcmd.Encode(ranges.Split{Generation: 1, Key: []byte("z"), Right: id + 1})},
		{Position: kv.Position{Index: 3, Term: 3}, Data: sampleWrites()},
	}}})
	must(t, err)
	d.add(sent, "Results=bytes %x", effects[1].Results)

	v := store.NewView(engine)
	for key, value := range v.All(store.Extent{Lower: []byte{0}, Upper: []byte{0xff}}) {
		d.add(stored, "key=%c %x holds %x", key[0], key[1:], value)
	}
	digest, err := replicastore.Digest(v, id, func() error { return nil })
	must(t, err)
	d.add(sent, "SnapshotDigest=bytes %x", digest)
	must(t, v.Close())
}
