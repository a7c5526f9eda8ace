package placement

import (
	"cmp"
	"slices"
)

const (
	// noiseRatio is how much larger one load must read than another to be
	// believed larger. Readings 30% off, in opposite directions, differ by 1.86.
	noiseRatio = 2
	// Loads below these, in requests a second, are not worth a transfer.
	minNodeLoad  = 200
	minRangeLoad = 1
	// minRelief is the share of a node's load by which what it keeps must exceed
	// what its partner keeps. Below that a swap only moves the hot spot.
	minRelief = 0.1
)

// Swap is the reason for both of the transfers in a swap.
const Swap = "balance load"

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
		for _, h := range list {
			in[h.to] = append(in[h.to], h)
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
		for i, h := range in[busy.index] {
			if c := coolest[h.from]; p.status[h.slot] != statusImmovable && (c == nil || h.load < c.load) {
				coolest[h.from] = &in[busy.index][i]
			}
		}
		var best transferEdge
		var bestGain float64
		for _, h := range out[busy.index] {
			if back := coolest[h.to]; back != nil && p.status[h.slot] != statusImmovable {
				if gain := swapGain(busy, p.nodes[h.to], float64(h.load), float64(back.load)); gain > bestGain {
					best, bestGain = h, gain
				}
			}
		}
		if bestGain > 0 {
			p.swapLeaders(best.slot, coolest[best.to].slot)
		}
	}
}

// swapGain is half the fall in the sum of squared loads if busy gives quiet a
// range with load hot for one with load cool, or zero if that is small or in
// doubt.
//
// A swap helps exactly when busy both gives more and keeps more than quiet does.
// Each must hold by noiseRatio, so it holds for the true loads too: every swap
// lowers the sum of their squares, and noise cannot bring it back.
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
