package placement

import (
	"cmp"
	"slices"
)

const (
	// noiseRatio is the factor by which one measured load must exceed another to count as
	// larger. Two readings of the same load that are 30% off, in opposite directions, differ by
	// 1.86.
	noiseRatio = 2
	// Loads below these, in requests a second, are not worth a transfer.
	minNodeLoad  = 200
	minRangeLoad = 1
	// minRelief is a share of the busy node's load. Leaving out the two swapped ranges, the busy
	// node's load must exceed its partner's by that much, or the swap only moves the hot spot.
	minRelief = 0.1
)

// swapReason is the reason for both of the transfers in a swap.
const swapReason = "balance load"

// loadIsSkewed reports whether any two nodes differ enough for a swap.
func loadIsSkewed(p *planner) bool {
	least, most, _ := minMaxSum(p.cluster, func(n *node) float64 { return n.load })
	return most >= minNodeLoad && most > noiseRatio*least
}

// balanceLoad lets each busy node swap the leadership of one hot range for that
// of a cool one, which leaves the counts as they are.
func balanceLoad(p *planner, out [][]transferEdge) {
	if !loadIsSkewed(p) {
		return
	}
	in := make([][]transferEdge, len(p.nodes))
	for i := range in {
		in[i] = make([]transferEdge, 0, len(out[i])) // about right, with even counts
	}
	for _, list := range out {
		for _, edge := range list {
			in[edge.to] = append(in[edge.to], edge)
		}
	}
	busiest := slices.Clone(p.usable)
	slices.SortStableFunc(busiest, func(a, b *node) int { return cmp.Compare(b.load, a.load) })
	coolest := make([]*transferEdge, len(p.nodes)) // what each node could give back
	for _, busy := range busiest {
		if busy.load < minNodeLoad || p.transfers+2 > maxTransfers {
			return
		}
		clear(coolest)
		for i, edge := range in[busy.index] {
			if c := coolest[edge.from]; p.status[edge.slot] != statusImmovable && (c == nil || edge.load < c.load) {
				coolest[edge.from] = &in[busy.index][i]
			}
		}
		var best transferEdge
		var bestGain float64
		for _, edge := range out[busy.index] {
			if back := coolest[edge.to]; back != nil && p.status[edge.slot] != statusImmovable {
				if gain := swapGain(busy, p.nodes[edge.to], float64(edge.load), float64(back.load)); gain > bestGain {
					best = edge
					bestGain = gain
				}
			}
		}
		if bestGain > 0 {
			p.swapLeaders(best.slot, coolest[best.to].slot)
		}
	}
}

// swapGain returns half the fall in the sum of squared node loads if busy gives quiet a range
// with load hot, in exchange for one with load cool. It returns zero if the fall is small, or
// could be measurement noise.
//
// A swap helps exactly when busy gives away more load than quiet does, and also keeps more. Both
// must hold by a factor of noiseRatio, so that they hold for the true loads too. Every swap then
// lowers the true sum of squares, and noise cannot cause it to be undone.
func swapGain(busy, quiet *node, hot, cool float64) float64 {
	busyKeeps, quietKeeps := busy.load-hot, quiet.load-cool
	if hot <= noiseRatio*cool || busyKeeps <= noiseRatio*quietKeeps {
		return 0
	}
	meanRange := busy.load / float64(busy.leaders)
	if hot-cool < max(minRangeLoad, meanRange/2) || busyKeeps-quietKeeps < minRelief*busy.load {
		return 0
	}
	return (hot - cool) * (busyKeeps - quietKeeps)
}
