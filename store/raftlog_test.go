package store

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
)

func TestGroupsKeepSeparateLogs(t *testing.T) {
	const last = 300
	// Each group drops a run of another length, on both sides of pointDeleteLimit.
	dropped := map[kv.RangeID]kv.Index{1: 0, 255: 1, 256: pointDeleteLimit, 257: pointDeleteLimit + 1, math.MaxUint64: last}
	hard := func(id kv.RangeID) HardState { return HardState{Term: kv.Term(id), Vote: 2, Commit: 3} }
	p := openOn(t, vfs.NewMem())
	var w LogWriter
	b := p.NewBatch()
	for id, through := range dropped {
		for i := kv.Index(1); i <= last; i++ {
			w.Append(b, id, Entry{kv.Position{Index: i, Term: kv.Term(i + 1)}, 2, fmt.Append(nil, id, i)})
		}
		w.Drop(b, id, 1, through)
		SetHardState(b, id, hard(id))
		SetTruncated(b, id, kv.Position{Index: through, Term: 7})
	}
	must(t, b.Commit(false))

	v := viewOf(t, p)
	for id, through := range dropped {
		next := through + 1
		for e := range v.Entries(id, 0) {
			if e.Index != next || e.Term != kv.Term(next+1) || e.Type != 2 || string(e.Data) != fmt.Sprint(id, next) {
				t.Fatalf("group %d has %+v in place of entry %d", id, e, next)
			}
			next++
		}
		if pos, _ := v.Truncated(id); next != last+1 || pos.Index != through || v.HardState(id) != hard(id) {
			t.Errorf("group %d has entries from %v up to %d, and %+v", id, pos, next, v.HardState(id))
		}
	}
	if _, ok := v.Truncated(2); ok || v.HardState(2) != (HardState{}) {
		t.Error("a group that was never stored has records")
	}

	b = p.NewBatch()
	b.Clear(ReplicaExtent(256))
	must(t, b.Commit(false))
	if got := viewOf(t, p).Replicas(); !slices.Equal(got, []kv.RangeID{1, 255, 257, math.MaxUint64}) {
		t.Errorf("after clearing 256, the replicas are %v", got)
	}
}
