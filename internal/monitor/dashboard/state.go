package dashboard

import (
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/base/kv"
)

// clusterState is the cluster as one survey found it. It does not change once it is shared.
type clusterState struct {
	*admin.Status
	// began and observed are when the survey began, and when it read the nodes' traffic.
	began, observed, expires time.Time
	self                     kv.NodeID

	past   []pastState // oldest first, and ending with this one
	events feed
}

func (p *clusterState) refreshInterval() time.Duration {
	return max(minRefreshInterval, time.Duration(len(p.Ranges)*max(p.Settings.Replicas, 1))*refreshPerReplica)
}

// Holding counts a node's replicas of some set of ranges.
type Holding struct {
	// Replicas includes the Leaders and the Learners.
	Replicas int `json:"replicas"`
	Leaders  int `json:"leaders"`
	Learners int `json:"learners"`
}

func holdings(ranges []admin.RangeStatus) map[kv.NodeID]Holding {
	held := map[kv.NodeID]Holding{}
	for _, s := range ranges {
		for _, m := range s.Members {
			h := held[m.Node]
			h.Replicas++
			if m.Node == s.Leader {
				h.Leaders++
			} else if m.Role == kv.Learner {
				h.Learners++
			}
			held[m.Node] = h
		}
	}
	return held
}
