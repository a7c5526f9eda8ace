package admin

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// Health is how a range is doing.
type Health string

// The values of Health. A range has the worst that applies.
const (
	Healthy Health = "healthy"
	// UnderReplicated ranges serve, with fewer voters up and keeping up than the setting asks.
	UnderReplicated Health = "under-replicated"
	// Leaderless ranges have a majority up, and are about to elect.
	Leaderless Health = "leaderless"
	// NoQuorum ranges can be neither read nor written.
	NoQuorum Health = "no-quorum"
)

var bestToWorst = []Health{Healthy, UnderReplicated, Leaderless, NoQuorum}

// Worse returns the worse of two.
func Worse(a, b Health) Health {
	return bestToWorst[max(slices.Index(bestToWorst, a), slices.Index(bestToWorst, b))]
}

// RangeStatus is the state of a range. If its ID is zero, it is a span of keys of whose ranges
// nothing is known.
type RangeStatus struct {
	*kv.Descriptor
	Health Health
	// Leader is zero unless the range serves.
	Leader  kv.NodeID
	Lagging []kv.NodeID
	// UpToDate counts the voters that are up and keeping up.
	UpToDate int
	Bytes    int64
	Load     float64
}

// assessor works out the health of ranges from the state of their nodes.
type assessor struct {
	// up has the nodes that answered.
	up          map[kv.NodeID]*NodeStatus
	anyNodeDown bool
	// replicationFactor is zero if it is not known. Each range is then held to its own voters.
	replicationFactor int
}

func newAssessor(nodes []NodeStatus, replicationFactor int) assessor {
	a := assessor{up: map[kv.NodeID]*NodeStatus{}, replicationFactor: replicationFactor}
	for i := range nodes {
		if n := &nodes[i]; n.Up() {
			a.up[n.ID()] = n
		} else {
			a.anyNodeDown = true
		}
	}
	return a
}

// assess works out a range's health from the best report of it.
func (a assessor) assess(r *api.ReplicaStatus) RangeStatus {
	s := RangeStatus{Descriptor: r.Route.Desc, Health: Healthy, Lagging: r.Lagging, Bytes: r.Bytes, Load: r.Load}
	voters := s.Members.Voters()
	for _, node := range voters {
		if a.up[node] != nil && !slices.Contains(s.Lagging, node) {
			s.UpToDate++
		}
	}
	switch {
	case !s.Members.Quorum(func(m kv.Member) bool { return a.up[m.Node] != nil }):
		s.Health = NoQuorum // even if a leader has yet to notice
	case !r.Leading && !slices.ContainsFunc(voters, func(node kv.NodeID) bool { return a.reachesMajority(node, s.Members) }):
		s.Health = NoQuorum
	case !r.Leading:
		s.Health = Leaderless
	default:
		s.Leader = r.Route.Leader
		if s.UpToDate < cmp.Or(a.replicationFactor, len(voters)) {
			s.Health = UnderReplicated
		}
	}
	return s
}

// reachesMajority reports whether a node hears from enough members to be elected.
func (a assessor) reachesMajority(node kv.NodeID, members kv.Members) bool {
	n := a.up[node]
	return n != nil && members.Quorum(func(m kv.Member) bool {
		return a.up[m.Node] != nil && !slices.Contains(n.Diagnostics.Unreachable, m.Node)
	})
}

// assessAll covers every key. Where no replica answered, it goes by the known descriptors,
// which are in key order.
func (a assessor) assessAll(reported []api.ReplicaStatus, known []*kv.Descriptor) (ranges []RangeStatus) {
	var next []byte
	for i := range reported {
		span := reported[i].Route.Desc.Span
		if !bytes.Equal(span.Start, next) {
			ranges = append(ranges, a.fillGap(kv.Span{Start: next, End: span.Start}, known)...)
		}
		ranges = append(ranges, a.assess(&reported[i]))
		next = span.End
	}
	if len(next) > 0 || len(ranges) == 0 {
		ranges = append(ranges, a.fillGap(kv.Span{Start: next}, known)...)
	}
	return ranges
}

// fillGap returns the ranges of a span that no replica answered for.
func (a assessor) fillGap(gap kv.Span, known []*kv.Descriptor) (ranges []RangeStatus) {
	// If every node is up, a gap only means that some reports came from before a split or a
	// merge, and some from after it.
	if !a.anyNodeDown {
		return []RangeStatus{{Descriptor: &kv.Descriptor{Span: gap}, Health: Leaderless}}
	}
	unknown := func(span kv.Span) RangeStatus {
		return RangeStatus{Descriptor: &kv.Descriptor{Span: span}, Health: NoQuorum}
	}
	first := sort.Search(len(known), func(i int) bool { return bytes.Compare(known[i].Span.Start, gap.Start) > 0 })
	for _, desc := range known[max(first-1, 0):] {
		if !(kv.Span{End: gap.End}).Contains(desc.Span.Start) {
			break
		}
		if !desc.Span.Overlaps(gap) {
			continue
		}
		clipped := *desc
		clipped.Span = desc.Span.Intersect(gap)
		if !bytes.Equal(clipped.Span.Start, gap.Start) {
			ranges = append(ranges, unknown(kv.Span{Start: gap.Start, End: clipped.Span.Start}))
		}
		ranges = append(ranges, a.assess(&api.ReplicaStatus{Route: api.Route{Desc: &clipped}}))
		if bytes.Equal(clipped.Span.End, gap.End) {
			return ranges
		}
		gap.Start = clipped.Span.End
	}
	return append(ranges, unknown(gap))
}
