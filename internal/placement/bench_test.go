package placement

import (
	"math/rand/v2"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

// largeView returns 1,000,000 ranges dealt evenly over 1,000 nodes in 5 zones,
// on replica sets that vary.
func largeView() *View {
	const nodes, zones, rounds = 1000, 5, 1000
	rng := rand.New(rand.NewPCG(1, 1))
	v := newView(nodes, "a", "b", "c", "d", "e")
	v.MaxMoves, v.MergeBelow = 256, 16<<20
	for range rounds {
		second, third := 1+zones*rng.IntN(nodes/zones), 2+zones*rng.IntN(nodes/zones)
		for i := range nodes {
			addRanges(v, 1, kv.NodeID(1+i), kv.NodeID(1+(i+second)%nodes), kv.NodeID(1+(i+third)%nodes))
			r := &v.Ranges[len(v.Ranges)-1]
			r.Bytes, r.Load = 32<<20+rng.Int64N(32<<20), 10*rng.Float64()
		}
	}
	return v
}

func BenchmarkPlan(b *testing.B) {
	for _, bc := range []struct {
		name   string
		change func(*View)
	}{
		{"balanced", func(*View) {}},
		{"empty-nodes", func(v *View) { addNodes(v, 10, "a", "b", "c", "d", "e") }},
		{"dead-node", func(v *View) { v.Nodes[500].Health = Dead }},
		{"skewed", func(v *View) {
			for i := range v.Ranges {
				if r := &v.Ranges[i]; r.Leader <= 100 {
					r.Bytes, r.Load = 4*r.Bytes, 10*r.Load
				}
			}
		}},
	} {
		b.Run(bc.name, func(b *testing.B) {
			v := largeView()
			bc.change(v)
			b.ReportAllocs()
			var moves []Move
			for b.Loop() {
				moves = Plan(v)
			}
			b.ReportMetric(float64(len(moves)), "moves")
		})
	}
}
