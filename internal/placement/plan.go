package placement

import (
	"slices"

	"github.com/shardd/shardd/internal/kv"
)

// Plan returns the moves that should start now, at most one for each range.
func Plan(v *View) []Move {
	var usable []kv.NodeID
	for _, n := range v.Nodes {
		if n.Health == Live && !n.Draining && !n.Stopping {
			usable = append(usable, n.ID)
		}
	}
	want := (min(v.Replicas, len(usable)) - 1) | 1
	all := append([]Range{v.System}, v.Ranges...)
	budget, leaders := v.MaxMoves, map[kv.NodeID]int{}
	for _, r := range v.Ranges {
		leaders[r.Leader]++
		if r.Target != nil {
			budget--
		}
	}
	var moves []Move
	for i, r := range all {
		if r.Leader == 0 || r.Busy || r.Target != nil {
			continue
		}
		if (len(r.Voters) < want || r.Unsettled) && budget > 0 {
			voters := slices.Clone(r.Voters)
			for _, n := range usable {
				if len(voters) < want && !slices.Contains(voters, n) {
					voters = append(voters, n)
				}
			}
			slices.Sort(voters)
			budget--
			moves = append(moves, Move{Kind: Relocate, Range: r.ID, Voters: voters, Reason: "add replicas"})
			continue
		}
		if i == 0 || r.Pinned {
			continue
		}
		to := r.Leader
		for _, n := range r.Voters {
			if slices.Contains(usable, n) && !slices.Contains(r.Lagging, n) && leaders[n] < leaders[to] {
				to = n
			}
		}
		if leaders[to]+1 < leaders[r.Leader] {
			leaders[to]++
			leaders[r.Leader]--
			moves = append(moves, Move{Kind: Transfer, Range: r.ID, Leader: to, Reason: "balance leaders"})
		}
	}
	return moves
}
