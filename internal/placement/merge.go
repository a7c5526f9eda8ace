package placement

import "slices"

const maxMerges = 32 // in one plan

// mergeColdRanges joins small, cold neighbours in disjoint pairs.
func mergeColdRanges(p *planner) {
	if p.view.MergeBelow <= 0 {
		return
	}
	merges := 0
	for s := firstUserSlot; s+1 < p.end() && merges < maxMerges; s++ {
		left, right := p.at(s), p.at(s+1)
		if right.Manual || left.Bytes+right.Bytes >= p.view.MergeBelow || !mergeable(p, s) || !mergeable(p, s+1) {
			continue
		}
		if !slices.Equal(left.Voters, right.Voters) {
			// The merge first moves the right range to the left one's nodes. That counts as a
			// relocation, so those nodes must be usable, and no fewer than the right range has
			// now.
			if p.relocationsLeft() <= 0 || p.status[s] != statusHealthy || len(left.Voters) < len(right.Voters) {
				continue
			}
			p.relocations++
		}
		p.addToTotals(s+1, right.Voters, right.Leader, -1)
		for _, id := range left.Voters {
			p.node(id).bytes += right.Bytes
		}
		p.status[s], p.status[s+1] = statusImmovable, statusImmovable
		p.moves = append(p.moves, Move{Kind: Merge, Range: left.ID, Reason: "merge cold neighbours"})
		merges++
	}
	p.sortByReplicas()
}

func mergeable(p *planner, s slot) bool {
	r := p.at(s)
	return p.canStartMove(s) && r.Cold && !r.Reconfiguring && p.all(r.Voters, (*node).live)
}
