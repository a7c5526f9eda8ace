package placement

import (
	"cmp"
	"math"
	"slices"
)

const (
	// replicaSlack is the share of the mean by which two nodes' replica counts
	// may differ. Without it every few splits would cost a snapshot.
	replicaSlack = 0.05
	// sampleSize is about how many of a node's ranges one plan considers.
	sampleSize = 64
)

// balanceReplicas evens out replica counts and, once nothing is moving, bytes.
func balanceReplicas(p *planner) {
	// A node that is down is expected back, and any balancing done without it
	// would then have to be done again.
	if p.relocationsLeft() <= 0 || len(p.usable) < 2 || slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Health == Down }) {
		return
	}
	balanceReplicaCounts(p)
	if p.relocations == 0 {
		balanceBytes(p)
	}
}

// balanceReplicaCounts moves replicas from the fullest nodes to the emptiest.
// Each move spans a gap of two or more, so it lowers the sum of squared counts.
func balanceReplicaCounts(p *planner) {
	least, most, sum := minMaxSum(p.cluster, func(n *node) int { return n.replicas })
	slack := max(1, int(replicaSlack*float64(sum)/float64(len(p.usable))))
	if most-least <= slack {
		return
	}
	offers := sampleReplicas(p, func(r *Range, from *node) bool { return receiver(p, r, from, slack) != nil })
	donors := slices.DeleteFunc(slices.Clone(p.usable), func(n *node) bool { return len(offers[n.index]) == 0 })
	for len(donors) > 0 && p.relocationsLeft() > 0 {
		from := slices.MaxFunc(donors, emptierFirst)
		if !moveReplicaOff(p, from, offers[from.index], slack) {
			donors = slices.DeleteFunc(donors, func(n *node) bool { return n == from })
		}
	}
}

// receiver returns where from's replica of r would go to even out counts, or nil.
func receiver(p *planner, r *Range, from *node, slack int) *node {
	return p.emptiest(r.Voters, from.replicas-slack, func(z *zone) bool { return p.keepsSpread(r.Voters, from.zone, z) })
}

// moveReplicaOff moves one of the offered replicas off a node, and reports whether it could.
func moveReplicaOff(p *planner, from *node, offers []slot, slack int) bool {
	type choice struct {
		slot       slot
		to         *node
		isFollower bool
		sizeError  float64
		// scatter breaks ties, so that a new node does not get a run of
		// neighbours, which tend to be busy together.
		scatter uint64
	}
	var best choice
	for _, s := range offers {
		r := p.at(s)
		to := receiver(p, r, from, slack)
		if to == nil || to.Tight || p.status[s] == statusImmovable {
			continue
		}
		// Ranges of this size close the gap in bytes along with the gap in counts.
		ideal := float64(from.bytes-to.bytes) / float64(from.replicas-to.replicas)
		c := choice{
			slot:       s,
			to:         to,
			isFollower: r.Leader != from.ID,
			sizeError:  math.Abs(float64(r.Bytes) - ideal),
			scatter:    uint64(r.ID) * uint64(from.ID) * 0x9e3779b97f4a7c15,
		}
		if best.to == nil || cmp.Or(
			cmp.Compare(c.to.replicas, best.to.replicas),
			trueFirst(c.isFollower, best.isFollower),
			cmp.Compare(c.sizeError, best.sizeError),
			cmp.Compare(c.scatter, best.scatter),
		) < 0 {
			best = c
		}
	}
	if best.to == nil {
		return false
	}
	p.replace(best.slot, from, best.to, "balance replicas")
	return true
}

// sampleReplicas lists, by node index, replicas that balancing may move and
// that pass the filter. Each list is spaced over the key space, and is empty
// only if the node has no such replica.
func sampleReplicas(p *planner, filter func(*Range, *node) bool) [][]slot {
	samples := make([][]slot, len(p.nodes))
	skip := make([]int, len(p.nodes))
	for s := firstUserSlot; s < p.end(); s++ {
		if p.status[s] != statusHealthy {
			continue
		}
		r := p.at(s)
		for _, id := range r.Voters {
			n := p.node(id)
			switch {
			case skip[n.index] > 0:
				skip[n.index]--
			case (!r.UserChoseLeader || id != r.Leader) && filter(r, n):
				samples[n.index] = append(samples[n.index], s)
				skip[n.index] = n.replicas / sampleSize
			}
		}
	}
	return samples
}
