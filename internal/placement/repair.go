package placement

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
)

// repair gives ranges the wanted number of voters, on nodes that are staying.
func repair(p *planner) {
	want := p.wantedVoters(p.view.Replicas)
	// The queues are in order of urgency: the system range, ranges with one live replica, and
	// then ranges that can lose zero, one, or several more voters and keep their quorum.
	var queues [5][]slot
	for s := range p.end() {
		r := p.at(s)
		if !p.canStartMove(s) || repairReason(p, s, want) == "" {
			continue
		}
		live := p.count(r.Voters, (*node).live)
		spare := live - (len(r.Voters)/2 + 1)
		urgency := 2 + min(spare, 2)
		switch {
		case spare < 0:
			continue // Without a quorum a move would only hold up the others.
		case s == systemSlot:
			urgency = 0
		case live == 1:
			urgency = 1
		}
		queues[urgency] = append(queues[urgency], s)
	}
	for _, queue := range queues {
		for _, s := range queue {
			if p.relocationsLeft() <= 0 {
				return
			}
			r := p.at(s)
			if voters := repairedVoters(p, r, want); r.Reconfiguring || !slices.Equal(voters, r.Voters) {
				p.relocate(s, voters, repairReason(p, s, want))
			}
		}
	}
}

// repairReason names what a range needs, or returns "".
func repairReason(p *planner, s slot, want int) string {
	r := p.at(s)
	switch {
	case len(r.Voters) < want:
		return "add replicas"
	case len(r.Voters) > p.view.Replicas:
		return "remove surplus replicas"
	case p.status[s] == statusHealthy:
		return ""
	case !p.all(r.Voters, (*node).staying):
		return "replace dead or draining replicas"
	case r.Reconfiguring:
		return "clean up an abandoned move"
	}
	return ""
}

// repairedVoters returns the best voters for a range that has a live majority. The result has at
// least as many live nodes as before, or only live nodes, so it has a live majority too.
func repairedVoters(p *planner, r *Range, want int) []kv.NodeID {
	outside := len(p.usable) - p.count(r.Voters, (*node).usable)
	available := outside + p.count(r.Voters, (*node).staying)
	size := max(largestOddUpTo(min(want, available)), min(len(r.Voters), p.view.Replicas))
	notLiveLeft := size - p.count(r.Voters, (*node).live) // places left for nodes that are not live

	voters := make([]kv.NodeID, 0, size)
	keep := func(is func(*node) bool) {
		for len(voters) < size {
			n := bestToKeep(p, r, voters, func(n *node) bool { return is(n) && (n.live() || notLiveLeft > 0) })
			if n == 0 {
				return
			}
			if !p.node(n).live() {
				notLiveLeft--
			}
			voters = append(voters, n)
		}
	}
	keep((*node).usable)
	keep(func(n *node) bool { return n.staying() && n.live() })
	keep((*node).staying)
	for len(voters) < size {
		n := p.pickNewVoter(voters, len(voters))
		if n == nil {
			break
		}
		voters = append(voters, n.ID)
	}
	// Voters that cannot be replaced stay. Dead ones are kept last, so that they are the first
	// to be replaced when spare nodes are scarce.
	keep((*node).live)
	keep(func(n *node) bool { return n.Health == Down })
	keep(func(*node) bool { return true })
	slices.Sort(voters)
	return voters
}

// bestToKeep picks an eligible voter to join kept, or returns zero.
func bestToKeep(p *planner, r *Range, kept []kv.NodeID, eligible func(*node) bool) kv.NodeID {
	var best kv.NodeID
	for _, id := range r.Voters {
		n, rival := p.node(id), p.node(best)
		if slices.Contains(kept, id) || !eligible(n) {
			continue
		}
		if best == 0 || cmp.Or(
			cmp.Compare(p.inZone(kept, n.zone), p.inZone(kept, rival.zone)),
			trueFirst(id == r.Leader, best == r.Leader),
			trueFirst(!slices.Contains(r.Lagging, id), !slices.Contains(r.Lagging, best)),
			emptierFirst(n, rival),
		) < 0 {
			best = id
		}
	}
	return best
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return +1
}
