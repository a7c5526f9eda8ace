package placement

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
)

// CanDrain says why decommissioning the node could not finish, or returns nil.
// Nodes that are down or stopping count as usable: the drain waits for them.
func CanDrain(v *View, node kv.NodeID) error {
	c := newCluster(v.Nodes)
	if c.node(node) == c.unknown {
		return fmt.Errorf("node %d is not in the cluster", node)
	}
	// A range never drops a voter to let a node go. Each range on the node therefore needs as
	// many other nodes as it has voters, or is growing to have.
	need := c.wantedVoters(v.Replicas)
	consider := func(r *Range) {
		for _, voters := range [][]kv.NodeID{r.Voters, r.Target} {
			if slices.Contains(voters, node) {
				need = max(need, min(len(voters), v.Replicas))
			}
		}
	}
	consider(&v.System)
	for i := range v.Ranges {
		consider(&v.Ranges[i])
	}
	others := 0
	for _, n := range c.nodes {
		if n.ID != node && n.staying() {
			others++
		}
	}
	switch {
	case others >= need:
		return nil
	case others == 0:
		return fmt.Errorf("node %d cannot be decommissioned: every other node, if any, is dead or draining; add %s first",
			node, nodeCount(need))
	}
	return fmt.Errorf("node %d cannot be decommissioned: ranges need %d replicas, and it would leave only %s neither dead nor draining; add %s first, or lower the replication factor from %d to %d",
		node, need, nodeCount(others), nodeCount(need-others), v.Replicas, largestOddUpTo(others))
}

func nodeCount(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}
