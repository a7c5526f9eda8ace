//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/router"
)

// fill puts values that do not compress at the numbered keys, roughly in the order given.
func fill(t testing.TB, db *router.DB, order []int, valueBytes int) {
	t.Helper()
	var (
		callers errgroup.Group
		next    atomic.Int64
	)
	for caller := range 32 {
		callers.Go(func() error {
			random, value := rand.NewChaCha8([32]byte{byte(caller)}), make([]byte, valueBytes)
			for i := next.Add(1); i <= int64(len(order)); i = next.Add(1) {
				_, _ = random.Read(value)
				if err := db.Put(t.Context(), fmt.Appendf(nil, "data/%09d", order[i-1]), value); err != nil {
					return err
				}
			}
			return nil
		})
	}
	must(t, callers.Wait())
}

func shuffled(n int) []int { return rand.New(rand.NewPCG(1, 2)).Perm(n) }

// sizes returns the ranges' sizes, in rising order.
func sizes(ranges []router.RangeInfo) (bytes []int64) {
	for _, r := range ranges {
		bytes = append(bytes, r.Bytes)
	}
	slices.Sort(bytes)
	return bytes
}

func TestRangesSplitAndMergeBack(t *testing.T) {
	t.Parallel()
	const keys, valueBytes, limit = 2000, 1 << 10, 256 << 10
	c := startCluster(t, 3)
	db := c.dial()
	for name, value := range map[string]string{"range-max-size": "256KiB", "history": "5s", "merge-after": "1s"} {
		must(t, db.SetSetting(t.Context(), name, value))
	}
	c.run("split", "kept").succeeds()
	c.run("put", "kept", "yes").succeeds()

	fill(t, db, shuffled(keys), valueBytes)
	var split []int64
	eventually(t, "no range is too large", func() bool {
		ranges := rangesOf(t, db)
		split = sizes(ranges[:len(ranges)-1])
		return slices.Max(split) <= limit
	})
	if split[0] < limit/5 {
		t.Errorf("the ranges' sizes are uneven: %v", split)
	}
	if n := len(keysOf(t, db)); n != keys+1 {
		t.Errorf("%d keys are there, want %d", n, keys+1)
	}

	c.run("delete", "--prefix", "data/").prints("")
	if left := keysOf(t, db); !slices.Equal(left, []string{"kept"}) {
		t.Errorf("%d keys are left", len(left))
	}
	eventually(t, "all is collected and merged, up to the user's cut", func() bool {
		ranges := rangesOf(t, db)
		return len(ranges) == 2 && ranges[0].Bytes == 0 && string(ranges[0].End) == "kept"
	})
	c.run("get", "kept").prints("yes")
	c.isWhole(2, 3)
}
