package ranges_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
)

func TestAReplicaStopsOnWhatItDoesNotWhollyUnderstand(t *testing.T) {
	key := []byte("k")
	put := (&kv.Write{Kind: kv.Put, Key: key, Value: []byte("v")}).Encode()
	afterPut := func(rest []byte) []byte { return slices.Concat(ranges.BeginWrites(nil, 1, kv.Timestamp{}), put, rest) }
	step := (&kv.TxnStep{Mutations: []kv.Mutation{{Key: key}}}).Encode()
	split := raftcmd.Encode(ranges.Split{Generation: 1, Key: key, Right: 3})
	longerSplit := append(slices.Clone(split), 0)
	longerSplit[1]++ // the length of msgpack's array

	for name, c := range map[string]struct {
		entry []byte
		cause string
	}{
		"a command's kind":    {[]byte{200, 0x90}, "unknown kind of command 200"},
		"a surplus field":     {longerSplit, "ranges.Split"},
		"bytes after it":      {append(split, 0), "1 trailing bytes"},
		"a role":              {raftcmd.Encode(ranges.ChangeMembers{Generation: 1, Members: kv.Members{{Role: 9}}}), "unknown role 9"},
		"a counter":           {raftcmd.Encode(sysrange.Allocate{Counter: 9}), "unknown counter 9"},
		"a membership":        {raftcmd.Encode(sysrange.SetMembership{Node: 1, To: 9}), "unknown membership 9"},
		"keys to collect":     {raftcmd.Encode(ranges.GC{Generation: 1, Garbage: []byte{2, 'u', 0, 0}}), "its list of keys"},
		"a write's kind":      {afterPut((&kv.Write{Kind: 59, ID: kv.RequestID{Seq: 1}, Key: key, Value: step}).Encode()), "unknown kind of write 59"},
		"bytes after a write": {afterPut([]byte{1}), "not a whole write"},
		"bytes after a step":  {afterPut((&kv.Write{Kind: kv.OnePhaseCommit, ID: kv.RequestID{Seq: 1}, Key: key, Value: append(step, 0)}).Encode()), "step of kind 6"},
		"a short header":      {afterPut(nil)[:1], "header"},
	} {
		t.Run(name, func(t *testing.T) {
			node := newTestNode(t)
			before := node.state("")
			rows, err := rowcache.New(1)
			node.must(err)
			entry := multiraft.Entry{Position: kv.Position{Index: before.Applied.Index + 1, Term: 1}, Data: c.entry}
			_, err = apply.NewMachine(node.engine, rows, 1).Apply([]multiraft.Committed{{Group: before.Desc.ID, Entries: []multiraft.Entry{entry}}})
			if !errors.Is(err, raftcmd.ErrNotUnderstood) || !strings.Contains(err.Error(), c.cause) {
				t.Errorf("got %v, want an error with %q", err, c.cause)
			}
			if after := node.state(""); after.AppliedState != before.AppliedState {
				t.Fatalf("the replica went on to %+v", after.AppliedState)
			}
			node.holds("")
		})
	}
}
