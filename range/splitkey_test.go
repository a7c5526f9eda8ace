package ranges_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

func TestFindSplitKey(t *testing.T) {
	const writes = 1000
	random := rand.New(rand.NewPCG(1, 1)).Perm(writes)
	for name, c := range map[string]struct {
		key   func(write int) int
		limit float64 // as a share of the range's size
		left  float64 // likewise; zero for no split
	}{
		"random":            {func(i int) int { return random[i] }, 1, 0.5},
		"ascending":         {func(i int) int { return i }, 1, 0.75},
		"descending":        {func(i int) int { return writes - i }, 1, 0.25},
		"far past a limit":  {func(i int) int { return i }, 0.1, 0.5},
		"one heavy key":     {func(i int) int { return min(random[i], writes/10) }, 1, 0.1},
		"versions of a key": {func(int) int { return 7 }, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			v := written(t, writes, c.key)
			s := &ranges.State{Metadata: ranges.Metadata{Desc: &kv.Descriptor{}}}
			s.Bytes = mvcc.Measure(v, kv.Span{})
			point, ok := ranges.FindSplitKey(v, s, int64(c.limit*float64(s.Bytes)))
			if share := float64(point.LeftBytes) / float64(s.Bytes); ok != (c.left > 0) || share < c.left-0.02 || share > c.left+0.02 {
				t.Fatalf("the split at %q (%v) leaves %.2f on the left, want %.2f", point.Key, ok, share, c.left)
			}
			if left := mvcc.Measure(v, kv.Span{End: point.Key}); ok && left != point.LeftBytes {
				t.Errorf("%d bytes are left of the split, which reports %d", left, point.LeftBytes)
			}
		})
	}
}

// written returns a view of an engine that has taken writes to numbered keys.
func written(t *testing.T, writes int, key func(write int) int) *store.View {
	engine, err := store.Open("/data", store.Options{FS: vfs.NewMem(), CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	var w store.VersionWriter
	b := engine.NewBatch()
	for i := range writes {
		w.Put(b, fmt.Appendf(nil, "%04d", key(i)), &store.Version{TS: kv.Timestamp{Oracle: kv.OracleTS(1 + i)}, Value: make([]byte, 100)})
	}
	if err := b.Commit(false); err != nil {
		t.Fatal(err)
	}
	v := store.NewView(engine)
	t.Cleanup(func() { _, _ = v.Close(), engine.Close() })
	return v
}
