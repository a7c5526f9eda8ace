package mvcc

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// numbered is a test's engine of numbered keys. Each commit has the next timestamp.
type numbered struct {
	*testBatch
	now kv.OracleTS
}

func itemKey(i int) []byte { return fmt.Appendf(nil, "q%06d", i) }

// localTS is the timestamp of the latest commit, which a read at now sees and an earlier one does not.
func (n *numbered) localTS() kv.Timestamp { return (n.now - 1).Timestamp().Next() }

// stage writes, or deletes, the items in [from, to).
func (n *numbered) stage(from, to int, deleted bool) {
	n.now++
	for i := from; i < to; i++ {
		n.Put(n.gen, itemKey(i), &store.Version{TS: n.localTS(), Tombstone: deleted, Local: true, Value: []byte("v")})
	}
}

func (n *numbered) write(from, to int, deleted bool) {
	n.stage(from, to, deleted)
	n.must(n.Commit())
}

// read returns the keys of one page, and whether the reader saw a write above aged.
func (n *numbered) read(v *View, q api.ScanRequest, at, aged kv.OracleTS) (keys []string, recent bool) {
	r := Reader{At: at.Timestamp(), Aged: aged.Timestamp(), CacheGeneration: n.gen}
	for pairs := wire.NewReader(r.Scan(v, q.Span, &q).Pairs); pairs.More(); pairs.Bytes() {
		keys = append(keys, string(pairs.Bytes()))
	}
	return keys, r.Recent
}

// head checks the first item of a scan of everything, and returns the steps that it took.
func (n *numbered) head(want int, reverse bool) int64 {
	n.Helper()
	v := NewView(n.engine, n.rows)
	keys, _ := n.read(v, api.ScanRequest{Limit: 1, Reverse: reverse}, n.now, n.now)
	if !slices.Equal(keys, []string{string(itemKey(want))}) {
		n.Fatalf("the head is %q, want item %d", keys, want)
	}
	steps := v.Steps()
	n.must(v.Close())
	return steps
}

func TestDrainingTakesLinearSteps(t *testing.T) {
	const items = 4000
	for _, reverse := range []bool{false, true} {
		n := &numbered{testBatch: newTestBatch(t)}
		n.write(0, items, false)
		var most int64
		for i := range items {
			if reverse {
				i = items - 1 - i
			}
			most = max(most, n.head(i, reverse))
			n.write(i, i+1, true)
		}
		if most > 2*gapSteps {
			t.Errorf("reverse %v: finding the head took up to %d steps", reverse, most)
		}
	}
}

func TestTheEnginesOwnTombstonesAreSkipped(t *testing.T) {
	const items = 4000
	for reverse, left := range map[bool]int{false: items - 1, true: 0} {
		n := &numbered{testBatch: newTestBatch(t)}
		n.write(0, items, false)
		for i := range items { // as garbage collection does
			if i != left {
				n.Writer().Delete(store.VersionKey(itemKey(i), n.localTS()))
			}
		}
		n.must(n.Commit())
		if first, second := n.head(left, reverse), n.head(left, reverse); first < items || second > 4 {
			t.Errorf("reverse %v: the first scan took %d steps, and the second %d", reverse, first, second)
		}
	}
}

func TestFillingAGapDoesNotEvictTheOthers(t *testing.T) {
	n := &numbered{testBatch: newTestBatch(t)}
	n.write(0, 1000, true)
	v := NewView(n.engine, n.rows)
	n.read(v, api.ScanRequest{}, n.now, n.now) // one gap, with no end
	n.must(v.Close())
	n.write(1000, 3000, false)
	if steps := n.head(1000, false); steps > 4 {
		t.Errorf("finding the head took %d steps", steps)
	}
}

// plainRead is read, by a scan that knows no gaps.
func plainRead(v *View, q api.ScanRequest, at, aged kv.OracleTS) (keys []string, recent bool) {
	for key, ver := range v.Scan(q.Span, at.Timestamp(), q.Reverse) {
		recent = recent || aged.Timestamp().Less(ver.TS)
		if !ver.Tombstone {
			keys = append(keys, string(key))
		}
		if len(keys) == q.Limit {
			break
		}
	}
	return keys, recent
}

// Views stay open across writes, and are opened in the middle of commits, as the read pool's are.
func TestGapsChangeNoAnswer(t *testing.T) {
	const items = 300
	type openView struct {
		*View
		now kv.OracleTS
	}
	for seed := range uint64(3) {
		random := rand.New(rand.NewPCG(seed, 0))
		n := &numbered{testBatch: newTestBatch(t)}
		n.write(0, items, true)
		views := []openView{{NewView(n.engine, n.rows), n.now}}
		reopen := func(now kv.OracleTS) {
			views = append(views, openView{NewView(n.engine, n.rows), now})
			if len(views) > 3 {
				n.must(views[0].Close())
				views = views[1:]
			}
		}
		check := func() {
			v := views[random.IntN(len(views))]
			at := kv.OracleTS(max(1, int(v.now)-random.IntN(3)*random.IntN(4)))
			aged := kv.OracleTS(random.IntN(int(at) + 1))
			q := api.ScanRequest{Limit: 1 + random.IntN(12), Reverse: random.IntN(2) == 0}
			if random.IntN(2) == 0 {
				from := random.IntN(items)
				q.Span = kv.Span{Start: itemKey(from), End: itemKey(from + 1 + random.IntN(items))}
			}
			got, recent := n.read(v.View, q, at, aged)
			want, wantRecent := plainRead(v.View, q, at, aged)
			if !slices.Equal(got, want) || (wantRecent && !recent) {
				t.Fatalf("seed %d: %+v at %d gave %q and recent %v, want %q and %v", seed, q, at, got, recent, want, wantRecent)
			}
			r := Reader{At: v.now.Timestamp(), CacheGeneration: n.gen}
			changed := r.Changed(v.View, kv.Spans{q.Span}, at)
			if want := firstNewer(v.Scan(q.Span, r.At, false), at.Timestamp()); !bytes.Equal(changed, want) {
				t.Fatalf("seed %d: %q has changed in %v after %d, want %q", seed, changed, q.Span, at, want)
			}
		}
		for range 300 {
			from := random.IntN(items)
			if random.IntN(3) == 0 {
				n.stage(from, from+1+random.IntN(2), false)
			} else {
				n.stage(from, from+1+random.IntN(30), true)
			}
			n.out = interruptedBatch{n.engine.NewBatch(), func() {
				reopen(n.now - 1)
				check()
			}}
			n.must(n.Commit())
			check()
			reopen(n.now)
			for range 3 {
				check()
			}
		}
		for _, v := range views {
			n.must(v.Close())
		}
	}
}

// interruptedBatch calls a function just before it commits.
type interruptedBatch struct {
	store.Batch
	before func()
}

func (b interruptedBatch) Commit(sync bool) error {
	b.before()
	return b.Batch.Commit(sync)
}
