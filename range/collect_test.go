package ranges_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/rowcache"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// churn makes garbage of every shape, in more keys than the simulator has: enough for
// a sweep to take several entries, and to delete runs of keys at a stroke.
type churn struct {
	*ledger
	*rand.Rand
	tick  kv.OracleTS
	model map[int]string
}

const churnKeys = 600

func churnKey(i int) []byte { return fmt.Appendf(nil, "%04d%s", i, strings.Repeat("-", 400)) }

// send applies writes, in one entry, to the range of the first.
func (l *ledger) send(tick kv.OracleTS, writes ...kv.Write) []ranges.Result {
	s := l.state(string(writes[0].Key))
	entry := ranges.BeginWrites(nil, s.Desc.Generation, tick.Timestamp())
	for _, w := range writes {
		entry = append(entry, w.Encode()...)
	}
	return l.apply(s, entry).Results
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
	c.tick += 2
	c.send(c.tick, writes...)
}

func (c *churn) reads(at kv.Timestamp, want map[int]string) {
	rows, err := rowcache.New(1)
	c.must(err)
	r, v := ranges.Reader{At: at, RangeTombstones: c.state("").RangeTombstones}, ranges.NewMachine(c.engine, rows, 1).NewView()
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
		c := &churn{ledger: newLedger(t), Rand: rand.New(rand.NewPCG(seed, 0)), model: map[int]string{}}
		for range 30 {
			c.write()
		}
		mark, marked := ranges.AgeMark{MaxWriteTS: c.state("").MaxWriteTS, OracleTS: c.tick + 1}, maps.Clone(c.model)
		for range seed % 2 * 5 {
			c.write()
		}
		s, v := c.state(""), store.NewView(c.engine)
		err := ranges.FindGarbage(v, &s, mark, func(collect ranges.GC) error {
			if !collect.Last {
				several++
			}
			if seed%4 >= 2 { // under the sweep
				c.write()
			}
			defer c.reads(kv.MaxTimestamp, c.model)
			defer c.reads(mark.OracleTS.Timestamp(), marked)
			return c.offer(c.state(""), ranges.Encode(collect)).Refusal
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
		if size := ranges.Measure(v, kv.Span{}); versions != len(c.model) || s.Bytes != size || s.GarbageBytes != 0 || s.RangeTombstones.Len() > 0 {
			t.Errorf("seed %d: %d keys are left with %d versions in %d bytes, %d erasures, and %+v", seed, len(c.model), versions, size, s.RangeTombstones.Len(), s.AppliedState)
		}
		c.must(v.Close())
	}
	if several == 0 || refused == 0 {
		t.Errorf("%d sweeps took several entries, and %d were overtaken", several, refused)
	}
}
