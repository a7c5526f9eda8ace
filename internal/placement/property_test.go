package placement

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

// randomView returns a lopsided cluster. A troubled one also has zones, failed
// and departing nodes, and ranges in every state.
func randomView(seed uint64, troubled bool) *View {
	rng := rand.New(rand.NewPCG(seed, 1))
	sometimes := func(oneIn int) bool { return troubled && rng.IntN(oneIn) == 0 }
	v := &View{Replicas: 1 + 2*rng.IntN(3), MaxMoves: 1 + rng.IntN(16)}
	if sometimes(2) {
		v.MergeBelow = 100 << 20
	}
	firstID := kv.NodeID(1)
	if sometimes(4) {
		firstID = 1 << rng.IntN(40)
	}
	zones := []string{"", "a", "b", "c", "d"}[:1+rng.IntN(5)]
	for i := range kv.NodeID(1 + rng.IntN(10)) {
		n := Node{ID: firstID + i, Draining: sometimes(10), Stopping: sometimes(15)}
		if troubled {
			n.Zone = zones[rng.IntN(len(zones))]
		}
		if sometimes(7) {
			n.Health = Down + Health(rng.IntN(2))
		}
		v.Nodes = append(v.Nodes, n)
	}
	oldNodes := 1 + rng.IntN(len(v.Nodes))
	randomRange := func(id kv.RangeID) Range {
		r := Range{
			ID: id, Bytes: rng.Int64N(1 << (20 + rng.IntN(10))), Load: rng.Float64() * float64(int(1)<<rng.IntN(12)),
			Reconfiguring: sometimes(10), Busy: sometimes(20), UserChoseLeader: sometimes(10), Manual: sometimes(5), Cold: sometimes(2),
		}
		size := largestOddUpTo(min(oldNodes, 1+rng.IntN(5)))
		if sometimes(10) {
			size = min(oldNodes, size+1)
		}
		for _, i := range rng.Perm(oldNodes)[:size] {
			n := v.Nodes[i]
			r.Voters = append(r.Voters, n.ID)
			if r.Leader == 0 && n.Health == Live && !sometimes(10) {
				r.Leader = n.ID
			} else if sometimes(10) {
				r.Lagging = append(r.Lagging, n.ID)
			}
		}
		slices.Sort(r.Voters)
		return r
	}
	v.System = randomRange(kv.SystemRange)
	for i := range kv.RangeID(rng.IntN(60)) {
		v.Ranges = append(v.Ranges, randomRange(i+2))
	}
	return v
}

func TestRandomClustersComeToRest(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			troubled := seed%4 != 0
			v := randomView(seed, troubled)
			w := newWorld(t, v, seed)
			w.flaky = 0.2
			w.runUntilStable()
			if err := checkStable(v); err != nil {
				t.Fatalf("%v\nnodes: %+v", err, v.Nodes)
			}
			if !troubled {
				wantEven(t, "replicas", totals(v, replicaCount), 0.15)
				wantEven(t, "leaders", totals(v, leaderCount), 0.15)
			}
			if moves := w.plan(); len(moves) > 0 {
				t.Fatalf("moved after coming to rest: %+v", moves)
			}
		})
	}
}

func TestPlanIsPure(t *testing.T) {
	for seed := range uint64(200) {
		v, twin := randomView(seed, true), randomView(seed, true)
		moves := Plan(v)
		if !reflect.DeepEqual(moves, Plan(v)) {
			t.Fatalf("seed %d: two plans from one view differ", seed)
		}
		for _, m := range moves {
			clear(m.Voters) // They must not alias the view.
		}
		if !reflect.DeepEqual(v, twin) {
			t.Fatalf("seed %d: the view changed", seed)
		}
	}
}

func TestGrowToSixNodesAndBack(t *testing.T) {
	for _, zones := range [][]string{nil, {"a", "b", "c"}} {
		for _, ranges := range []int{1, 7, 48, 200} {
			t.Run(fmt.Sprint(ranges, zones), func(t *testing.T) {
				v := newView(3, zones...)
				addRanges(v, ranges, 1, 2, 3)
				w := newWorld(t, v, 1)
				w.flaky = 0.1
				settleEvenly := func() {
					t.Helper()
					w.runUntilStable()
					wantEven(t, "replicas", totals(v, replicaCount), 0.15)
					wantEven(t, "leaders", totals(v, leaderCount), 0.15)
					if err := checkStable(v); err != nil {
						t.Error(err)
					}
				}
				settleEvenly()
				addNodes(v, 3, zones...)
				settleEvenly()
				for i := range 3 {
					v.Nodes[i].Draining = true
				}
				settleEvenly()
			})
		}
	}
}
