package placement

import (
	"cmp"
	"slices"
)

const (
	// Two nodes swap replicas only if their bytes differ by more than both
	// minByteGap and this share of the mean.
	byteSlack  = 0.2
	minByteGap = 64 << 20
	// A swap must move at least one net byte from the heavy node to the light one for every
	// maxCopiedPerGain bytes that it copies.
	maxCopiedPerGain = 8
)

// balanceBytes swaps large replicas on heavy nodes for small ones on light nodes, which leaves
// the replica counts unchanged. If only one move of a swap happens, balanceReplicaCounts tends
// to complete the swap, since it chooses replicas by size.
func balanceBytes(p *planner) {
	least, most, sum := minMaxSum(p.cluster, func(n *node) int64 { return n.bytes })
	slack := max(minByteGap, int64(byteSlack*float64(sum)/float64(len(p.usable))))
	if most-least <= slack {
		return
	}
	held := sampleReplicas(p, func(*Range, *node) bool { return true })
	// waiting is sorted lightest first. A node is removed once it has been tried as the heavy
	// node, or has been the light node of a swap.
	waiting := slices.Clone(p.usable)
	slices.SortStableFunc(waiting, func(a, b *node) int { return cmp.Compare(a.bytes, b.bytes) })
	for len(waiting) > 1 && p.relocationsLeft() >= 2 {
		heavy := waiting[len(waiting)-1]
		waiting = waiting[:len(waiting)-1]
		// Zones may rule out the lightest node, but never one in heavy's own zone.
		partners := []int{0}
		if i := slices.IndexFunc(waiting, func(n *node) bool { return n.zone == heavy.zone }); i > 0 {
			partners = append(partners, i)
		}
		for _, i := range partners {
			if light := waiting[i]; heavy.bytes-light.bytes > slack && !light.Tight && swapReplicas(p, heavy, light, held) {
				waiting = slices.Delete(waiting, i, i+1)
				break
			}
		}
	}
}

// swapReplicas plans the swap that best evens out two nodes' bytes, and reports
// whether any was worth its cost.
func swapReplicas(p *planner, heavy, light *node, held [][]slot) bool {
	gap := heavy.bytes - light.bytes
	smalls := replicasFor(p, heavy, light, held[light.index])
	var bestLarge, bestSmall slot
	var bestGain int64
	for _, large := range replicasFor(p, light, heavy, held[heavy.index]) {
		for _, small := range smalls {
			out, back := p.at(large).Bytes, p.at(small).Bytes
			gain := min(out-back, gap-(out-back))
			if gain > bestGain && gain >= (out+back)/maxCopiedPerGain {
				bestLarge = large
				bestSmall = small
				bestGain = gain
			}
		}
	}
	if bestGain == 0 {
		return false
	}
	p.replace(bestLarge, heavy, light, "balance bytes")
	p.replace(bestSmall, light, heavy, "balance bytes")
	return true
}

// replicasFor returns the replicas held by from that could move to the node to.
// Followers come first, so that they win ties.
func replicasFor(p *planner, to, from *node, held []slot) []slot {
	var followers, leaders []slot
	for _, s := range held {
		r := p.at(s)
		switch {
		case p.status[s] == statusImmovable, slices.Contains(r.Voters, to.ID), !p.keepsSpread(r.Voters, from.zone, to.zone):
		case r.Leader == from.ID:
			leaders = append(leaders, s)
		default:
			followers = append(followers, s)
		}
	}
	return append(followers, leaders...)
}
