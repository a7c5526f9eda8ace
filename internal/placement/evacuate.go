package placement

import "slices"

// evacuateLeaders takes leadership away from draining, stopping, full and slow nodes.
func evacuateLeaders(p *planner) {
	anySlow := slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Slow })
	for s := systemSlot; s < p.end() && p.transfers < maxTransfers; s++ {
		if p.status[s] == statusImmovable || p.status[s] == statusHealthy && !anySlow {
			continue
		}
		r := p.at(s)
		from := p.node(r.Leader)
		// A draining node can wait for a split, merge or relocation to finish. A stopping node
		// cannot, since its exit would interrupt the operation anyway.
		if from.fitToLead() || p.status[s] == statusBusy && !from.Stopping {
			continue
		}
		var to *node
		for _, id := range r.Voters {
			if n := p.node(id); canLead(r, n) && (to == nil || n.leaders < to.leaders) {
				to = n
			}
		}
		switch {
		case to == nil:
		case from.usable():
			p.transfer(s, to, "leader's node is slow")
		default:
			p.transfer(s, to, "leader's node is draining or stopping")
		}
	}
}

// canLead reports whether a voter of r may be handed its leadership.
func canLead(r *Range, n *node) bool {
	return n.fitToLead() && !slices.Contains(r.Lagging, n.ID) && (r.Target == nil || slices.Contains(r.Target, n.ID))
}
