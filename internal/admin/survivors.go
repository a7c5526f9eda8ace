package admin

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// recoveryStep is one request to a node, to start ranges in place of lost ones.
type recoveryStep struct {
	Node kv.NodeID
	// Source is its replica that has the latest data, or nil if none survives anywhere.
	Source *api.ReplicaStatus
	// Spans is the keys for which that is so. It is empty for the system range.
	Spans kv.Spans
}

// survivor is a replica on a node that is left.
type survivor struct {
	node kv.NodeID
	*api.ReplicaStatus
}

// survivors is a range's replicas, the latest first.
type survivors []survivor

func latestFirst(a, b survivor) int {
	return cmp.Or(
		cmp.Compare(b.Route.Desc.Generation, a.Route.Desc.Generation),
		cmp.Compare(b.Last.Term, a.Last.Term), cmp.Compare(b.Last.Index, a.Last.Index), cmp.Compare(a.node, b.node))
}

// planSteps works out what is lost for good if the nodes that have reported are all that
// is left. Each key goes to the latest replica that holds it, so a range that was caught
// in a split or a merge needs no care of its own. The system range comes first, and the
// others follow in key order. It fails if some range may yet come back by itself.
func planSteps(reports []*Report) (steps []recoveryStep, err error) {
	var (
		all  survivors
		byID = map[kv.RangeID]survivors{}
		up   = map[kv.NodeID]bool{}
		// emptyHome is where ranges start again of which no replica survives.
		emptyHome = reports[max(0, slices.IndexFunc(reports, func(r *Report) bool { return !r.Full }))].Node
	)
	for _, report := range reports {
		up[report.Node] = true
		for i := range report.Replicas {
			all = append(all, survivor{report.Node, &report.Replicas[i]})
		}
	}
	slices.SortFunc(all, latestFirst)
	for _, s := range all {
		byID[s.Route.Desc.ID] = append(byID[s.Route.Desc.ID], s)
	}

	if system := byID[kv.SystemRange]; len(system) == 0 {
		steps = append(steps, recoveryStep{Node: emptyHome})
	} else if lost, err := system.lost(system[0], up); err != nil {
		return nil, err
	} else if lost {
		steps = append(steps, recoveryStep{Node: system[0].node, Source: system[0].ReplicaStatus})
	}

	stepOf := map[*api.ReplicaStatus]int{} // the index of the step that keeps a replica
	for span, s := range all.latest {
		if s.ReplicaStatus == nil {
			steps = append(steps, recoveryStep{Node: emptyHome, Spans: kv.Spans{span}})
			continue
		}
		lost, err := byID[s.Route.Desc.ID].lost(s, up)
		if err != nil {
			return nil, err
		}
		if !lost {
			continue
		}
		i, ok := stepOf[s.ReplicaStatus]
		if !ok {
			i = len(steps)
			stepOf[s.ReplicaStatus] = i
			steps = append(steps, recoveryStep{Node: s.node, Source: s.ReplicaStatus})
		}
		steps[i].Spans = append(steps[i].Spans, span)
	}
	return steps, nil
}

// latest yields the whole keyspace in intervals, each with the latest replica that holds it, if any.
func (all survivors) latest(yield func(kv.Span, survivor) bool) {
	oldestFirst := slices.Clone(all)
	slices.SortStableFunc(oldestFirst, func(a, b survivor) int { return cmp.Compare(a.Route.Desc.Generation, b.Route.Desc.Generation) })
	var byKey kv.IntervalMap[survivor]
	byKey.Restore(kv.Interval[survivor]{})
	for _, s := range oldestFirst {
		if s.Route.Desc.ID != kv.SystemRange {
			byKey.Learn(s.Route.Desc, s)
		}
	}
	intervals := append(slices.Collect(byKey.Within(kv.Span{})), kv.Interval[survivor]{})
	for i, p := range intervals[:len(intervals)-1] {
		if !yield(kv.Span{Start: p.Start, End: intervals[i+1].Start}, p.Value) {
			return
		}
	}
}

// lost reports whether nothing will ever serve or replace what s, one of the survivors, holds.
func (ss survivors) lost(s survivor, up map[kv.NodeID]bool) (bool, error) {
	desc := ss[0].Route.Desc
	present := func(m kv.Member) bool {
		return slices.ContainsFunc(ss, func(s survivor) bool { return s.node == m.Node && s.self() == m.Replica && !s.Quarantined })
	}
	served := slices.ContainsFunc(ss, func(s survivor) bool { return s.Leading }) &&
		desc.Members.Quorum(func(m kv.Member) bool { return up[m.Node] })
	_, member := desc.Members.Get(s.self())
	switch {
	case !served && !desc.Members.Quorum(present):
		return true, nil
	case s.Route.Desc.Generation < desc.Generation && !member: // it has keys that the range has since split off
		return true, nil
	case s.Route.Desc.Generation < desc.Generation:
		return false, fmt.Errorf("the replica of %v on node %d is still catching up", desc, s.node)
	case !served:
		return false, fmt.Errorf("%v has a majority left, and has yet to elect a leader", desc)
	default:
		return false, nil
	}
}

func (s survivor) self() kv.ReplicaID {
	m, _ := s.Route.Desc.Members.On(s.node)
	return m.Replica
}
