package ranges_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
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

// testNode is the ranges of one node, which restarts before every entry: what a step
// relies on must have been stored.
type testNode struct {
	*testing.T
	engine store.Engine
	ids    []kv.RangeID
}

func newTestNode(t *testing.T) *testNode {
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	node := &testNode{t, engine, []kv.RangeID{kv.SystemRange + 1}}
	node.must(err)
	t.Cleanup(func() { node.must(engine.Close()) })
	b := engine.NewBatch()
	replicastore.Bootstrap(b, kv.NodeRecord{Address: kv.Address{Node: 1}}, nil)
	node.must(b.Commit(false))
	return node
}

func (node *testNode) must(err error) {
	node.Helper()
	if err != nil {
		node.Fatal(err)
	}
}

func (node *testNode) state(key string) (s ranges.State) {
	v := store.NewView(node.engine)
	defer func() { node.must(v.Close()) }()
	for _, id := range node.ids {
		s, _ = ranges.Load(v, id)
		if s.Desc.Span.Contains([]byte(key)) {
			break
		}
	}
	return s
}

func (node *testNode) apply(s ranges.State, data []byte) apply.Effect {
	node.Helper()
	effect := node.offer(s, data)
	node.must(effect.Refusal)
	return effect
}

// offer is apply for an entry that may be refused.
func (node *testNode) offer(s ranges.State, data []byte) apply.Effect {
	node.Helper()
	entry := multiraft.Entry{Position: kv.Position{Index: s.Applied.Index + 1, Term: s.Applied.Term}, Data: data}
	rows, err := rowcache.New(1)
	node.must(err)
	effects, err := apply.NewMachine(node.engine, rows, 1).Apply([]multiraft.Committed{{Group: s.Desc.ID, Leading: true, Entries: []multiraft.Entry{entry}}})
	node.must(err)
	return effects[0]
}

func (node *testNode) split(key string) {
	s, id := node.state(key), node.ids[len(node.ids)-1]+1
	node.apply(s, raftcmd.Encode(ranges.Split{Generation: s.Desc.Generation, Key: []byte(key), Right: id}))
	node.ids = append(node.ids, id)
}

// mergeLast undoes the last split, which was at key, with the range that holds left.
func (node *testNode) mergeLast(left, key string) {
	right := node.state(key).Desc
	node.apply(node.state(left), raftcmd.Encode(ranges.BeginMerge{Generation: node.state(left).Desc.Generation, Right: right}))
	node.apply(node.state(key), raftcmd.Encode(ranges.Freeze{Right: right}))
	node.apply(node.state(left), raftcmd.Encode(ranges.CommitMerge{Right: right}))
}

// collect collects all garbage of key's range.
func (node *testNode) collect(key string) {
	s, v := node.state(key), store.NewView(node.engine)
	node.must(errors.Join(ranges.FindGarbage(v, &s, ranges.AgeMark{MaxWriteTS: s.MaxWriteTS, OracleTS: s.MaxWriteTS.Oracle + 1}, func(c ranges.GC) error {
		node.apply(node.state(key), raftcmd.Encode(c))
		return nil
	}), v.Close()))
}

// holds checks the newest values, and then the locks and transaction records.
func (node *testNode) holds(want string) {
	node.Helper()
	var got []string
	v := store.NewView(node.engine)
	for key, ver := range v.Scan(kv.Span{}, kv.MaxTimestamp, false) {
		got = append(got, fmt.Sprintf("%s=%s", key, ver.Value))
	}
	node.must(v.Close())
	for key, more := "", true; more; more = key != "" {
		s := node.state(key)
		for lock := range s.Locks.Within(kv.Span{}) {
			got = append(got, fmt.Sprintf("%s:%s", map[bool]string{false: "lock", true: "record"}[lock.IsTxnRecord()], lock.Key))
		}
		key = string(s.Desc.Span.End)
	}
	if strings.Join(got, " ") != want {
		node.Fatalf("the ranges hold %q, want %q", got, want)
	}
}
