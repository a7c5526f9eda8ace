package placement

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base/kv"
)

// The checks here restate the rules without the planner's own helpers.

func takesWork(n Node) bool { return n.Health == Live && !n.Draining && !n.Stopping }
func isLive(n Node) bool    { return n.Health == Live }
func isDown(n Node) bool    { return n.Health == Down }
func isLeaving(n Node) bool { return n.Health == Dead || n.Draining }

func countNodes(v *View, voters ids, is func(Node) bool) int {
	total := 0
	for _, id := range voters {
		if is(nodeOf(v, id)) {
			total++
		}
	}
	return total
}

func countZones(v *View, voters ids) int {
	var zones []string
	for _, id := range voters {
		if z := nodeOf(v, id).Zone; !slices.Contains(zones, z) {
			zones = append(zones, z)
		}
	}
	return len(zones)
}

func minus(a, b ids) ids {
	return slices.DeleteFunc(slices.Clone(a), func(id kv.NodeID) bool { return slices.Contains(b, id) })
}

// checkPlan returns the first rule that a plan breaks.
func checkPlan(v *View, moves []Move) error {
	used := map[kv.RangeID]bool{}
	kinds := map[Kind]int{}
	started := 0
	for _, m := range moves {
		r, right := rangeOf(v, m.Range)
		var err error
		switch {
		case r == nil || r.Leader == 0 || used[m.Range] || m.Reason == "":
			err = errors.New("range is unknown, leaderless or moved twice, or no reason is given")
		case m.Kind == Transfer:
			err = checkTransfer(v, r, m.Leader)
		case m.Kind == Relocate:
			err = checkRelocate(v, r, m)
			started++
		case right == nil || used[right.ID]:
			err = errors.New("no neighbour is free to merge")
		default:
			err = checkMerge(v, r, right)
			used[right.ID] = true
			if !slices.Equal(r.Voters, right.Voters) {
				started++
			}
		}
		if err != nil {
			return fmt.Errorf("%+v on %+v: %w", m, r, err)
		}
		used[m.Range] = true
		kinds[m.Kind]++
	}
	allowed := v.MaxMoves
	for _, r := range everyRange(v) {
		if r.Target != nil {
			allowed--
		}
	}
	if started > max(0, allowed) || kinds[Transfer] > maxTransfers || kinds[Merge] > maxMerges {
		return fmt.Errorf("too many moves: %v by kind, with %d relocations allowed", kinds, allowed)
	}
	return nil
}

func checkTransfer(v *View, r *Range, to kv.NodeID) error {
	switch {
	case to == r.Leader || !slices.Contains(r.Voters, to):
		return errors.New("not to a follower")
	case !takesWork(nodeOf(v, to)) || slices.Contains(r.Lagging, to):
		return errors.New("to a node that must not lead")
	case takesWork(nodeOf(v, r.Leader)) && (r.UserChoseLeader || r.Busy || r.Target != nil || r.ID == kv.SystemRange):
		return errors.New("balances a leader that must stay")
	}
	return nil
}

func checkRelocate(v *View, r *Range, m Move) error {
	added, dropped := minus(m.Voters, r.Voters), minus(r.Voters, m.Voters)
	size, live := len(m.Voters), countNodes(v, m.Voters, isLive)
	balance := strings.HasPrefix(m.Reason, "balance")
	switch {
	case r.Busy || r.Target != nil:
		return errors.New("range is occupied")
	case !slices.IsSorted(m.Voters) || len(slices.Compact(slices.Clone(m.Voters))) != size:
		return errors.New("voters are not a sorted set")
	case len(added)+len(dropped) == 0 && !r.Reconfiguring:
		return errors.New("changes nothing")
	case countNodes(v, added, takesWork) != len(added):
		return errors.New("adds an unusable node")
	case 2*live <= size:
		return errors.New("no live majority")
	case live < min(size, countNodes(v, r.Voters, isLive)):
		return errors.New("gives up a live voter for a silent one")
	case size > v.Replicas || size < min(len(r.Voters), v.Replicas) || size != len(r.Voters) && size%2 == 0:
		return errors.New("wrong number of voters")
	case !balance:
		return nil
	case r.ID == kv.SystemRange || r.UserChoseLeader && slices.Contains(dropped, r.Leader):
		return errors.New("balances a replica that must stay")
	case countZones(v, m.Voters) < countZones(v, r.Voters):
		return errors.New("loses a zone")
	case slices.ContainsFunc(v.Nodes, isDown):
		return errors.New("balances while a node is down")
	}
	return nil
}

func checkMerge(v *View, left, right *Range) error {
	for _, r := range []*Range{left, right} {
		if !r.Cold || r.Leader == 0 || r.Reconfiguring || r.Busy || r.Target != nil || countNodes(v, r.Voters, isLive) != len(r.Voters) {
			return fmt.Errorf("range %d is not ready", r.ID)
		}
	}
	if added := minus(left.Voters, right.Voters); countNodes(v, added, takesWork) != len(added) {
		return errors.New("adds an unusable node")
	}
	if right.Manual || left.Bytes+right.Bytes >= v.MergeBelow {
		return errors.New("the cut must stay")
	}
	return nil
}

// checkStable returns what is left undone in a view that Plan is content with.
func checkStable(v *View) error {
	var usable ids
	for _, n := range v.Nodes {
		if takesWork(n) {
			usable = append(usable, n.ID)
		}
	}
	for _, r := range everyRange(v) {
		size := len(r.Voters)
		if r.Busy || !isLive(nodeOf(v, r.Leader)) || 2*countNodes(v, r.Voters, isLive) <= size {
			continue
		}
		spares := len(minus(usable, r.Voters))
		var problem string
		switch {
		case r.Reconfiguring:
			problem = "is reconfiguring"
		case size > v.Replicas || size < v.Replicas && spares >= 2:
			problem = "has the wrong number of voters"
		case countNodes(v, r.Voters, isLeaving) > 0 && spares > 0:
			problem = "is on a dead or draining node"
		case countNodes(v, r.Voters, takesWork) == size && countZones(v, r.Voters) < min(size, countZones(v, usable)):
			problem = "could be in more zones"
		case !takesWork(nodeOf(v, r.Leader)) && countNodes(v, minus(r.Voters, r.Lagging), takesWork) > 0:
			problem = "is led by a draining or stopping node"
		default:
			continue
		}
		return fmt.Errorf("%+v %s", *r, problem)
	}
	return nil
}
