package node

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// statusPageBytes keeps one page of status from holding up the loop.
const statusPageBytes = 256 << 10

func (s *server) status(_ context.Context, q api.StatusRequest) (api.NodeStatus, error) {
	s.asked.Store(true)
	return onLoop(s.env, func() (api.NodeStatus, error) {
		t := s.table
		status, size := api.NodeStatus{Version: t.version, Stopping: t.stopping, Full: t.disk.full, Tight: t.disk.Tight()}, 0
		status.Lag, status.Slow = s.host.Lag(), s.probation.active(s.tasks.Now())
		status.Partial = q.Seen >= t.pruned
		if q.Seen == t.version {
			return status, nil
		}
		t.ordered.Ascend(q.After+1, func(_ kv.RangeID, r *replica) bool {
			status.More = size > statusPageBytes
			if !status.More && !r.leaving && (!status.Partial || r.changed > q.Seen) {
				status.Replicas = append(status.Replicas, r.status())
				size += descriptorBytes(r.state.Desc)
			}
			return !status.More
		})
		return status, nil
	})
}

func (r *replica) status() api.ReplicaStatus {
	status := api.ReplicaStatus{Route: r.route(), Applied: r.state.Applied.Index, Bytes: r.state.Bytes, Last: r.group.Last()}
	if r.quarantine != nil {
		status.Quarantined, status.Last = true, kv.Position{}
	}
	if l := r.leader; l != nil {
		status.Leading, status.Lagging, status.Target = true, l.lagging(), l.target
		status.Pinned, status.Busy = l.pins > 0, l.reshapes > 0 || r.state.Merge != nil || r.state.Frozen || l.comparisons.disputed
		status.Cold, status.Load = l.meter.cold, l.meter.rate
	}
	return status
}

// touch notes that the replica's status may have changed.
func (r *replica) touch() {
	r.table.version++
	r.changed = r.table.version
	r.stir()
}

// lagging returns the followers that lag. Nothing tells when they change, so it notes that too.
func (l *leader) lagging() []kv.NodeID {
	if now := l.replica.group.Lagging(); !slices.Equal(now, l.lagged) {
		l.lagged = now
		l.replica.touch()
	}
	return l.lagged
}

// brief takes in what placement has to say.
func (s *server) brief(_ context.Context, b api.Instructions) (api.None, error) {
	s.book.Learn(b.Roster)
	s.settings.Store(new(s.defaults.With(b.Settings)))
	if b.Decommissioned {
		s.dismiss()
	}
	if b.Slow {
		began := s.probation.extend(s.tasks.Now())
		if began {
			s.log.Warn("this node is much slower than the others, and gives up its leaderships; check its processor and disk", "lag", s.host.Lag())
		}
	}
	return onLoop(s.env, func() (api.None, error) {
		for _, order := range b.Operators {
			if order.Desc != nil {
				s.obey(order)
			}
		}
		return api.None{}, nil
	})
}

func (s *server) obey(order api.Operator) {
	if order.Kind == api.RemoveStaleReplica {
		s.table.evict(order.Desc)
		return
	}
	r := s.table.byID[order.Desc.ID]
	if r == nil || r.leader == nil || r.state.Desc.Generation != order.Desc.Generation {
		return
	}
	switch order.Kind {
	case api.TransferLeader:
		if len(order.Nodes) == 1 && r.leader.mayYield(order) {
			_ = r.leader.handOver(order.Nodes[0], order.Reason) // placement will see what came of it
		}
	case api.MoveReplicas:
		r.leader.startRelocation(order.Nodes, order.Reason)
	case api.MergeRight:
		r.leader.startMerge(order.Reason)
	default:
	}
}
