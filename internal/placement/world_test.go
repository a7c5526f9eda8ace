package placement

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

// ids is shorthand for a set of voters.
type ids = []kv.NodeID

// newView returns a view of live nodes 1 to n, dealt in turn to the zones, with
// no user ranges and the system range on the first three.
func newView(n int, zones ...string) *View {
	v := &View{Replicas: 3, MaxMoves: 8}
	addNodes(v, n, zones...)
	v.System = Range{ID: kv.SystemRange, Voters: ids{1, 2, 3}[:largestOddUpTo(min(n, 3))], Leader: 1}
	return v
}

func addNodes(v *View, n int, zones ...string) {
	for range n {
		node := Node{ID: kv.NodeID(len(v.Nodes) + 1)}
		if len(zones) > 0 {
			node.Zone = zones[len(v.Nodes)%len(zones)]
		}
		v.Nodes = append(v.Nodes, node)
	}
}

// addRanges appends n ranges on the voters, led by the first.
func addRanges(v *View, n int, voters ...kv.NodeID) {
	for range n {
		id := kv.RangeID(len(v.Ranges) + 2)
		v.Ranges = append(v.Ranges, Range{ID: id, Voters: slices.Sorted(slices.Values(voters)), Leader: voters[0]})
	}
}

func nodeOf(v *View, id kv.NodeID) Node {
	for _, n := range v.Nodes {
		if n.ID == id {
			return n
		}
	}
	return Node{ID: id, Health: Dead}
}

// rangeOf returns a range and its right neighbour. Either may be nil.
func rangeOf(v *View, id kv.RangeID) (r, right *Range) {
	if id == kv.SystemRange {
		return &v.System, nil
	}
	for i := range v.Ranges {
		if v.Ranges[i].ID == id {
			if i+1 < len(v.Ranges) {
				right = &v.Ranges[i+1]
			}
			return &v.Ranges[i], right
		}
	}
	return nil, nil
}

func everyRange(v *View) []*Range {
	all := []*Range{&v.System}
	for i := range v.Ranges {
		all = append(all, &v.Ranges[i])
	}
	return all
}

// world carries out plans on a view, unreliably.
type world struct {
	t    *testing.T
	view *View
	rng  *rand.Rand
	// flaky is the chance that a move is lost, that it is delayed by another
	// round, and that a relocation takes another round.
	flaky float64
	// noise is how far off each reading of load may be, as a share.
	noise   float64
	delayed []Move
	done    []Move
}

func newWorld(t *testing.T, v *View, seed uint64) *world {
	return &world{t: t, view: v, rng: rand.New(rand.NewPCG(seed, 0))}
}

func (w *world) unlucky() bool { return w.rng.Float64() < w.flaky }

// plan makes and checks one plan, from noisy readings.
func (w *world) plan() []Move {
	w.t.Helper()
	seen := *w.view
	seen.Ranges = slices.Clone(seen.Ranges)
	for i := range seen.Ranges {
		seen.Ranges[i].Load *= 1 + w.noise*(2*w.rng.Float64()-1)
	}
	moves := Plan(&seen)
	if err := checkPlan(&seen, moves); err != nil {
		w.t.Fatalf("%v\nview: %+v", err, seen)
	}
	return moves
}

// runUntilStable runs rounds until nothing is planned, delayed or under way.
func (w *world) runUntilStable() {
	w.t.Helper()
	for range 2000 {
		moves := w.plan()
		moving := slices.ContainsFunc(everyRange(w.view), func(r *Range) bool { return r.Target != nil })
		if len(moves) == 0 && len(w.delayed) == 0 && !moving {
			return
		}
		w.finishRelocations()
		moves, w.delayed = append(w.delayed, moves...), nil
		for _, m := range moves {
			switch {
			case w.unlucky():
			case w.unlucky():
				w.delayed = append(w.delayed, m)
			default:
				w.start(m)
			}
		}
	}
	w.t.Fatalf("never came to rest; still planning %+v\nview: %+v", w.plan(), *w.view)
}

// start begins a move, unless the range has moved on so that it cannot.
func (w *world) start(m Move) {
	r, right := rangeOf(w.view, m.Range)
	if r == nil {
		return
	}
	switch {
	case m.Kind == Transfer && slices.Contains(r.Voters, m.Leader):
		r.Leader = m.Leader
	case m.Kind == Relocate && r.Target == nil:
		r.Target, r.Reconfiguring = m.Voters, true
	case m.Kind == Merge && r.Target == nil && right != nil && right.Target == nil:
		r.Bytes += right.Bytes
		gone := right.ID
		w.view.Ranges = slices.DeleteFunc(w.view.Ranges, func(r Range) bool { return r.ID == gone })
	default:
		return
	}
	w.done = append(w.done, m)
}

// finishRelocations ends some of the relocations under way, and abandons a few.
func (w *world) finishRelocations() {
	for _, r := range everyRange(w.view) {
		if r.Target == nil || w.unlucky() {
			continue
		}
		if !w.unlucky() {
			r.Voters, r.Reconfiguring, r.Lagging = r.Target, false, nil
		}
		r.Target = nil
		if !slices.Contains(r.Voters, r.Leader) {
			r.Leader = r.Voters[slices.IndexFunc(r.Voters, func(id kv.NodeID) bool { return nodeOf(w.view, id).Health == Live })]
		}
	}
}

func (w *world) count(kind Kind) int {
	return len(slices.DeleteFunc(slices.Clone(w.done), func(m Move) bool { return m.Kind != kind }))
}

// totals sums a quantity over the user ranges, for each usable node.
func totals(v *View, of func(*Range, kv.NodeID) float64) []float64 {
	var sums []float64
	for _, n := range v.Nodes {
		if !takesWork(n) {
			continue
		}
		sum := 0.0
		for i := range v.Ranges {
			if r := &v.Ranges[i]; slices.Contains(r.Voters, n.ID) {
				sum += of(r, n.ID)
			}
		}
		sums = append(sums, sum)
	}
	return sums
}

func replicaCount(*Range, kv.NodeID) float64     { return 1 }
func replicaBytes(r *Range, _ kv.NodeID) float64 { return float64(r.Bytes) }
func leaderLoad(r *Range, n kv.NodeID) float64   { return r.Load * leaderCount(r, n) }

func leaderCount(r *Range, n kv.NodeID) float64 {
	if r.Leader == n {
		return 1
	}
	return 0
}

// wantEven fails unless every total is within the share of the mean, or within 1.
func wantEven(t *testing.T, what string, totals []float64, share float64) {
	t.Helper()
	mean := 0.0
	for _, total := range totals {
		mean += total / float64(len(totals))
	}
	if slack := max(1, share*mean) + 1e-6; slices.Max(totals) > mean+slack || slices.Min(totals) < mean-slack {
		t.Errorf("%s are uneven: %v", what, totals)
	}
}
