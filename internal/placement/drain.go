package placement

import (
	"fmt"

	"github.com/shardd/shardd/internal/kv"
)

// CanDrain says why decommissioning the node could not finish, or returns nil.
func CanDrain(v *View, node kv.NodeID) error {
	known, others := false, 0
	for _, n := range v.Nodes {
		switch {
		case n.ID == node:
			known = true
		case n.Health != Dead && !n.Draining:
			others++
		}
	}
	if !known {
		return fmt.Errorf("node %d is not in the cluster", node)
	}
	if others < v.Replicas {
		return fmt.Errorf("each range needs %d replicas, but only %d other nodes are usable", v.Replicas, others)
	}
	return nil
}
