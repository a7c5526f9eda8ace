package apply_test

import (
	"log/slog"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRowsStayCachedThroughASplit(t *testing.T) {
	const left, right = kv.SystemRange + 1, kv.SystemRange + 2
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer func() { must(t, engine.Close()) }()
	b := engine.NewBatch()
	replicastore.Bootstrap(b, kv.NodeRecord{Address: kv.Address{Node: 1, Addr: "a:1"}}, nil)
	must(t, b.Commit(false))
	rows, err := rowcache.New(1 << 16)
	must(t, err)
	defer rows.Close()

	machine := apply.NewMachine(engine, rows, 1)
	follow := func(id kv.RangeID, index kv.Index, data []byte) ranges.State {
		entry := multiraft.Entry{Position: kv.Position{Index: index, Term: 2}, Data: data}
		effects, err := machine.Apply([]multiraft.Committed{{Group: id, Entries: []multiraft.Entry{entry}}})
		must(t, err)
		return effects[0].State
	}
	put := kv.Write{Kind: kv.Put, Key: []byte("z"), Value: []byte("value")}
	first := kv.InitialPosition.Index + 1
	follow(left, first, append(ranges.BeginWrites(nil, 1, kv.Timestamp{Oracle: 1}), put.Encode()...))
	follow(left, first+1, raftcmd.Encode(ranges.Split{Generation: 1, Key: []byte("m"), Right: right}))
	state := follow(right, first, nil)

	if _, cached := rows.Get(nil, state.CacheGeneration, put.Key); !cached {
		t.Error("the right half has lost its cached row")
	}
}
