package placement

import (
	"math"

	"github.com/shardd/shardd/internal/base/kv"
)

// spreadOverZones moves a replica out of each range's most crowded zone, if another zone holds
// at least two fewer of its replicas. This uses as many zones as possible. It also turns five
// voters placed 3-1-1, which lose their quorum with one zone, into 2-2-1.
func spreadOverZones(p *planner) {
	if len(p.zones) < 2 {
		return
	}
	for s := systemSlot; s < p.end() && p.relocationsLeft() > 0; s++ {
		if p.status[s] != statusHealthy {
			continue
		}
		r := p.at(s)
		var from *node
		crowd := 0
		for _, id := range r.Voters {
			if id == r.Leader {
				continue // A crowded zone always has a follower to give.
			}
			n := p.node(id)
			if in := p.inZone(r.Voters, n.zone); in > crowd || in == crowd && n.replicas > from.replicas {
				from = n
				crowd = in
			}
		}
		if to := p.pickNewVoter(r.Voters, crowd-2); to != nil && !to.Tight {
			p.replace(s, from, to, "spread over zones")
		}
	}
}

// pickNewVoter picks a node to join voters: the emptiest in the zones that hold the
// fewest of them. It returns nil if those zones hold more than maxCrowd.
func (c *cluster) pickNewVoter(voters []kv.NodeID, maxCrowd int) *node {
	for crowd := 0; crowd <= maxCrowd; crowd++ {
		if n := c.emptiest(voters, math.MaxInt, func(z *zone) bool { return c.inZone(voters, z) == crowd }); n != nil {
			return n
		}
	}
	return nil
}

// keepsSpread reports whether one of voters can move between two zones and
// leave them spread no worse.
func (c *cluster) keepsSpread(voters []kv.NodeID, from, to *zone) bool {
	return from == to || c.inZone(voters, to) < c.inZone(voters, from)
}
