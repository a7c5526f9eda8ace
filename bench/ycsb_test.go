package bench

import (
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

func TestYCSBMixes(t *testing.T) {
	// Percentages of operations. A read-and-update is a get and a put.
	for w, want := range map[Workload]struct{ gets, puts, scans, inserts float64 }{
		YCSBA: {50, 50, 0, 0}, YCSBB: {95, 5, 0, 0}, YCSBC: {100, 0, 0, 0},
		YCSBD: {95, 5, 0, 5}, YCSBE: {0, 5, 95, 5}, YCSBF: {100, 50, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			store := &memory{}
			d := loaded(t, store)
			store.puts = 0
			r := run(t, d, Phase{Workload: w, Callers: 4, Duration: 2 * time.Second})
			must(t, Err(r))
			off := func(calls int, percent float64) bool { return math.Abs(100*float64(calls)/float64(r.Ops)-percent) > 2 }
			inserts := store.pairs.Len() - small.Keys
			if off(store.gets, want.gets) || off(store.puts, want.puts) || off(store.scans, want.scans) || off(inserts, want.inserts) {
				t.Errorf("%s: %d operations made %d gets, %d puts, %d scans and %d keys", w, r.Ops, store.gets, store.puts, store.scans, inserts)
			}
		})
	}
}

func TestRanksFollowZipfsLaw(t *testing.T) {
	const draws = 100_000
	for _, n := range []int{1, 2, 3, 100, 50_000} {
		z, random, counts := newZipf(n), rand.New(rand.NewPCG(1, 2)), make([]int, n)
		for range draws {
			counts[z.rank(random)]++
		}
		var total, want, got float64
		for r := range n {
			total += math.Pow(float64(r+1), -skew)
		}
		for r, count := range counts {
			want, got = want+math.Pow(float64(r+1), -skew)/total, got+float64(count)/draws
			if math.Abs(got-want) > 0.025 {
				t.Fatalf("of %d ranks, those up to %d had %.3f of the draws, want %.3f", n, r, got, want)
			}
		}
	}
}

func TestPopularKeysSpreadOverTheRanges(t *testing.T) {
	data, ranges := Standard(), map[int]bool{}
	for rank := range 48 {
		ranges[data.scatter(rank)*48/data.Keys] = true
	}
	if len(ranges) < 24 {
		t.Errorf("the 48 most popular keys are in %d of 48 ranges", len(ranges))
	}
}
