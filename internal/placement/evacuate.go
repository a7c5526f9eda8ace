package placement

import "slices"

// evacuateLeaders takes leadership away from draining and stopping nodes.
func (p *planner) evacuateLeaders() {
	for s := systemSlot; s < p.end() && p.transfers < maxTransfers; s++ {
		if p.status[s] == closed || p.status[s] == sound {
			continue
		}
		r := p.at(s)
		from := p.node(r.Leader)
		// A draining node can wait for a split, merge or relocation to finish.
		// A stopping one would cut it short anyway.
		if from.usable() || p.status[s] == occupied && !from.Stopping {
			continue
		}
		var to *node
		for _, id := range r.Voters {
			if n := p.node(id); canLead(r, n) && (to == nil || n.leaders < to.leaders) {
				to = n
			}
		}
		if to != nil {
			p.transfer(s, to, "leader's node is draining or stopping")
		}
	}
}

// canLead reports whether a voter of r may be handed its leadership.
func canLead(r *Range, n *node) bool {
	return n.usable() && !slices.Contains(r.Lagging, n.ID) && (r.Target == nil || slices.Contains(r.Target, n.ID))
}
