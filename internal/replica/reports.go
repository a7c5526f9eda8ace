package replica

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// statusPageBytes keeps one page of status from holding up the loop.
const statusPageBytes = 256 << 10

// Counts sums up a node's replicas.
type Counts struct {
	// These are of user ranges only.
	Replicas, Leaders, Awake int
	Bytes                    int64
	// GarbageBytes is about how many of Bytes are overwritten or deleted versions.
	GarbageBytes int64
	Quarantined  int
	// Leaderless counts the replicas that know of no leader.
	Leaderless int
	// UnderReplicated counts the ranges that have too few voters that keep up. A range counts
	// on its leader's node or, while it has no leader, on each node that has a replica.
	UnderReplicated int
	DiskFull        bool
}

// reporter describes the node's replicas to placement and to operators. It wakes no group.
type reporter struct {
	index    *index
	activity *activity
	disk     *diskSpace
	drain    *drain
}

// status returns a page of the replicas, or of those that have changed since q.Seen.
func (p *reporter) status(q api.StatusRequest) api.NodeStatus {
	status := api.NodeStatus{
		Version: p.activity.version, Partial: q.Seen >= p.activity.lastRemoval,
		Stopping: p.drain.started, Full: p.disk.full, Tight: p.disk.Tight(),
	}
	if q.Seen == status.Version {
		return status
	}
	size := 0
	p.index.inOrder.Ascend(q.After+1, func(_ kv.RangeID, r *replica) bool {
		if size > statusPageBytes {
			status.More = true
			return false
		}
		if !r.removing && (!status.Partial || r.changedAt > q.Seen) {
			status.Replicas = append(status.Replicas, r.status())
			size += r.state.Desc.Size()
		}
		return true
	})
	return status
}

func (p *reporter) inspect(id kv.RangeID) api.Inspection {
	r := p.index.byID[id]
	if r == nil || r.removing {
		return api.Inspection{}
	}
	status := r.group.Status()
	return api.Inspection{
		Present: true, Leader: status.Leader, Term: status.Term,
		Commit: r.group.Committed(), Applied: r.state.Applied.Index, Quiesced: r.group.Quiesced(),
	}
}

func (p *reporter) counts(replicationFactor int) Counts {
	counts := Counts{DiskFull: p.disk.full}
	for r := range p.index.all {
		if r.removing {
			continue
		}
		if r.group.Status().Leader == 0 {
			counts.Leaderless++
			counts.UnderReplicated++
		} else if r.leader != nil && len(r.votersExcept(r.leader.leadership.lagging)) < replicationFactor {
			counts.UnderReplicated++
		}
		if r.quarantine != nil {
			counts.Quarantined++
		}
		if r.id == kv.SystemRange {
			continue
		}
		counts.Replicas++
		counts.Bytes += r.state.Bytes
		counts.GarbageBytes += min(r.state.GarbageBytes, r.state.Bytes)
		if !r.group.Quiesced() {
			counts.Awake++
		}
		if r.leader != nil {
			counts.Leaders++
		}
	}
	return counts
}
