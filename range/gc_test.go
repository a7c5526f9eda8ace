package ranges_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/raftcmd"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// churn makes garbage of every kind, in more keys than the simulator has: enough for
// a GC pass to take several entries, and to delete runs of keys as one extent.
type churn struct {
	*testNode
	*rand.Rand
	now   kv.OracleTS
	model map[int]string
}

const churnKeys = 600

func churnKey(i int) []byte { return fmt.Appendf(nil, "%04d%s", i, strings.Repeat("-", 400)) }

// send applies writes, in one entry, to the range of the first.
func (node *testNode) send(now kv.OracleTS, writes ...kv.Write) []ranges.Result {
	s := node.state(string(writes[0].Key))
	entry := ranges.BeginWrites(nil, s.Desc.Generation, now.Timestamp())
	for _, w := range writes {
		entry = append(entry, w.Encode()...)
	}
	return node.apply(s, entry).Results
}

func (c *churn) write() {
	var writes []kv.Write
	put := func(i int) {
		c.model[i] = fmt.Sprint(c.Uint32())
		writes = append(writes, kv.Write{Kind: kv.Put, Key: churnKey(i), Value: []byte(c.model[i])})
	}
	from := c.IntN(churnKeys - 1)
	to := min(churnKeys, from+1+c.IntN(1<<c.IntN(11)))
	switch c.IntN(5) {
	case 0:
		for range 30 + c.IntN(8) {
			put(from)
		}
	case 1:
		writes = append(writes, kv.Write{Kind: kv.DeleteRange, Key: churnKey(from), Value: churnKey(to), Delta: int64(c.IntN(2) * churnKeys)})
		maps.DeleteFunc(c.model, func(i int, _ string) bool { return from <= i && i < to })
	default:
		for i := from; i < to; i++ {
			put(i)
		}
	}
	c.now += 2
	c.send(c.now, writes...)
}

func (c *churn) reads(at kv.Timestamp, want map[int]string) {
	rows, err := rowcache.New(1)
	c.must(err)
	r, v := mvcc.Reader{At: at, RangeTombstones: c.state("").RangeTombstones}, apply.NewMachine(c.engine, rows, 1).NewView()
	for i := range churnKeys {
		if got := string(r.Get(v, churnKey(i))); got != want[i] {
			c.Fatalf("at %v key %d holds %q, want %q", at, i, got, want[i])
		}
	}
	c.must(v.Close())
}

func TestCollectionTakesAllGarbageAndNothingElse(t *testing.T) {
	several, refused := 0, 0
	for seed := range uint64(12) {
		c := &churn{testNode: newTestNode(t), Rand: rand.New(rand.NewPCG(seed, 0)), model: map[int]string{}}
		for range 30 {
			c.write()
		}
		mark, marked := ranges.AgeMark{MaxWriteTS: c.state("").MaxWriteTS, OracleTS: c.now + 1}, maps.Clone(c.model)
		for range seed % 2 * 5 {
			c.write()
		}
		s, v := c.state(""), store.NewView(c.engine)
		err := ranges.FindGarbage(v, &s, mark, func(collect ranges.GC) error {
			if !collect.Last {
				several++
			}
			if seed%4 >= 2 { // while the pass is under way
				c.write()
			}
			defer c.reads(kv.MaxTimestamp, c.model)
			defer c.reads(mark.OracleTS.Timestamp(), marked)
			return c.offer(c.state(""), raftcmd.Encode(collect)).Refusal
		})
		c.must(v.Close())
		if errors.Is(err, ranges.ErrStale) {
			refused++
		} else {
			c.must(err)
		}

		c.collect("")
		c.reads(kv.MaxTimestamp, c.model)
		s, v = c.state(""), store.NewView(c.engine)
		versions := 0
		for range v.History(kv.Span{}) {
			versions++
		}
		if size := mvcc.Measure(v, kv.Span{}); versions != len(c.model) || s.Bytes != size || s.GarbageBytes != 0 || s.RangeTombstones.Len() > 0 {
			t.Errorf("seed %d: %d keys are left with %d versions in %d bytes, %d range tombstones, and %+v", seed, len(c.model), versions, size, s.RangeTombstones.Len(), s.AppliedState)
		}
		c.must(v.Close())
	}
	if several == 0 || refused == 0 {
		t.Errorf("%d passes took several entries, and %d were overtaken", several, refused)
	}
}
