package placement

import (
	"slices"
	"testing"
)

func TestGrowthMovesNoMoreThanItMust(t *testing.T) {
	v := newView(6)
	addRanges(v, 48, 1, 2, 3)
	w := newWorld(t, v, 1)
	w.runUntilStable()
	if got := w.count(Relocate); got != 72 {
		t.Errorf("%d relocations filled three nodes with %v replicas, want 72", got, totals(v, replicaCount))
	}
}

func TestBalanceCountsMovesUnderWay(t *testing.T) {
	v := newView(4)
	addRanges(v, 4, 1, 2, 3)
	v.Ranges[0].Target, v.Ranges[1].Target, v.Ranges[2].Target = ids{1, 2, 4}, ids{1, 3, 4}, ids{2, 3, 4}
	if moves := Plan(v); slices.ContainsFunc(moves, func(m Move) bool { return m.Kind == Relocate }) {
		t.Errorf("planned %+v, though the moves under way even things out", moves)
	}
}

func TestBytesEvenOut(t *testing.T) {
	for _, zones := range [][]string{nil, {"a", "b", "c"}} {
		v := newView(6, zones...)
		addRanges(v, 30, 1, 2, 3)
		addRanges(v, 30, 4, 5, 6)
		for i := range 30 {
			v.Ranges[i].Bytes = 64 << 20
		}
		w := newWorld(t, v, 1)
		w.flaky = 0.2
		w.runUntilStable()
		wantEven(t, "bytes", totals(v, replicaBytes), 0.15)
		wantEven(t, "replicas", totals(v, replicaCount), 0)
	}
}

func TestOneHugeRangeStays(t *testing.T) {
	v := newView(6)
	addRanges(v, 6, 1, 2, 3)
	addRanges(v, 6, 4, 5, 6)
	v.Ranges[0].Bytes = 10 << 30
	w := newWorld(t, v, 1)
	w.runUntilStable()
	if got := w.count(Relocate); got != 0 {
		t.Errorf("%d relocations, want none", got)
	}
}

func TestLeadersEvenOutInOnePlan(t *testing.T) {
	v := newView(3)
	addRanges(v, 48, 1, 2, 3)
	w := newWorld(t, v, 1)
	for _, m := range w.plan() {
		w.start(m)
	}
	if got := totals(v, leaderCount); !slices.Equal(got, []float64{16, 16, 16}) || len(w.done) != 32 {
		t.Errorf("leaders are %v after %d moves, want 16 each after 32", got, len(w.done))
	}
}

func TestLeadersPassThroughAThirdNode(t *testing.T) {
	v := newView(3)
	addRanges(v, 2, 1, 2, 3)
	addRanges(v, 1, 2, 1, 3)
	v.Ranges[0].Lagging, v.Ranges[1].Lagging = ids{3}, ids{3}
	newWorld(t, v, 1).runUntilStable()
	if got := totals(v, leaderCount); !slices.Equal(got, []float64{1, 1, 1}) {
		t.Errorf("leaders are %v, want one each", got)
	}
}

func TestTransfersAreCapped(t *testing.T) {
	v := newView(3)
	addRanges(v, 3*maxTransfers, 1, 2, 3)
	if got := len(Plan(v)); got != maxTransfers {
		t.Errorf("%d transfers, want %d", got, maxTransfers)
	}
}

func TestLoad(t *testing.T) {
	// Ranges 0, 3, 6... start on one node.
	onOneNode := func(n int, hot, rest float64) func(int) float64 {
		return func(i int) float64 {
			if i%3 == 0 && i/3 < n {
				return hot
			}
			return rest
		}
	}
	for _, tc := range []struct {
		name      string
		ranges    int
		load      func(i int) float64
		transfers int // at most
		busiest   float64
	}{
		{"uniform", 48, onOneNode(0, 0, 1000), 0, 16000},
		{"uniform, with uneven counts", 4, onOneNode(0, 0, 1000), 0, 2000},
		{"trivial", 48, onOneNode(16, 5, 0), 0, 80},
		{"one hot range among empty ones", 48, onOneNode(1, 50000, 0), 0, 50000},
		{"one hot range among quiet ones", 48, onOneNode(1, 50000, 10), 0, 50150},
		{"three hot ranges together", 48, onOneNode(3, 5000, 0), 4, 5000},
		{"one node has all the load", 48, onOneNode(16, 1000, 0), 22, 8000},
	} {
		t.Run(tc.name, func(t *testing.T) {
			v := newView(3)
			addRanges(v, tc.ranges, 1, 2, 3)
			for i := range v.Ranges {
				v.Ranges[i].Leader, v.Ranges[i].Load = v.Nodes[i%3].ID, tc.load(i)
			}
			w := newWorld(t, v, 1)
			w.noise = 0.3
			for range 200 {
				w.runUntilStable()
			}
			if loads := totals(v, leaderLoad); len(w.done) > tc.transfers || slices.Max(loads) > tc.busiest {
				t.Errorf("loads are %v after %d transfers, want up to %v after up to %d", loads, len(w.done), tc.busiest, tc.transfers)
			}
			wantEven(t, "leaders", totals(v, leaderCount), 0)
		})
	}
}
