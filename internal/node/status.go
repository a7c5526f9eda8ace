package node

import (
	"context"
	"slices"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/rpc"
)

// statusPageBytes keeps one page of status from holding up the loop.
const statusPageBytes = 256 << 10

func (s *server) status(_ context.Context, q rpc.StatusRequest) (rpc.NodeStatus, error) {
	s.asked.Store(true)
	return onLoop(s.env, func() (rpc.NodeStatus, error) {
		t := s.table
		status, size := rpc.NodeStatus{Version: t.version, Stopping: t.stopping, Full: t.disk.full, Tight: t.disk.Tight()}, 0
		status.Lag, status.Slow = s.host.Lag(), s.probation.active(s.tasks.Now())
		if status.Partial = q.Seen >= t.pruned; q.Seen == t.version {
			return status, nil
		}
		t.ordered.Ascend(q.After+1, func(_ kv.RangeID, r *replica) bool {
			if status.More = size > statusPageBytes; !status.More && !r.leaving && (!status.Partial || r.changed > q.Seen) {
				status.Replicas = append(status.Replicas, r.status())
				size += descriptorBytes(r.state.Desc)
			}
			return !status.More
		})
		return status, nil
	})
}

func (r *replica) status() rpc.ReplicaStatus {
	status := rpc.ReplicaStatus{Route: r.route(), Applied: r.state.Applied.Index, Bytes: r.state.Bytes, Last: r.group.Last()}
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
func (s *server) brief(_ context.Context, b rpc.Briefing) (rpc.None, error) {
	s.book.Learn(b.Roster)
	s.settings.Store(new(s.defaults.With(b.Settings)))
	if b.Dismissed {
		s.dismiss()
	}
	if b.Slow {
		began := s.probation.extend(s.tasks.Now())
		if began {
			s.log.Warn("this node is much slower than the others, and gives up its leaderships; check its processor and disk", "lag", s.host.Lag())
		}
	}
	return onLoop(s.env, func() (rpc.None, error) {
		for _, order := range b.Orders {
			if order.Desc != nil {
				s.obey(order)
			}
		}
		return rpc.None{}, nil
	})
}

func (s *server) obey(order rpc.Order) {
	if order.Kind == rpc.OrderEvict {
		s.table.evict(order.Desc)
		return
	}
	r := s.table.byID[order.Desc.ID]
	if r == nil || r.leader == nil || r.state.Desc.Generation != order.Desc.Generation {
		return
	}
	switch order.Kind {
	case rpc.OrderTransfer:
		if len(order.Nodes) == 1 && r.leader.mayYield(order) {
			_ = r.leader.handOver(order.Nodes[0], order.Reason) // placement will see what came of it
		}
	case rpc.OrderRelocate:
		r.leader.startRelocation(order.Nodes, order.Reason)
	case rpc.OrderMerge:
		r.leader.startMerge(order.Reason)
	default:
	}
}
