package dashboard

import (
	"bytes"
	"slices"
	"sort"
	"time"

	"github.com/shardd/shardd/internal/admin"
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

func worse(a, b Health) Health {
	return bestToWorst[max(slices.Index(bestToWorst, a), slices.Index(bestToWorst, b))]
}

// clusterState is the cluster as one survey found it. It does not change once it is shared.
type clusterState struct {
	at, expires       time.Time
	self              kv.NodeID
	cluster           kv.ClusterID
	replicationFactor int // replicas of each range
	nodes             []Node
	up                map[kv.NodeID]bool
	system            rangeState
	// ranges is in key order, and covers every key.
	ranges []rangeState

	past   []pastState // oldest first, and ending with this one
	events []Event     // newest first
}

// rangeState is the state of a range. If its ID is zero, it is a span for which no replica
// answered.
type rangeState struct {
	*kv.Descriptor
	leader   kv.NodeID
	lagging  []kv.NodeID
	upToDate int // voters that are up and keeping up
	health   Health
	bytes    int64
	load     float64
}

func newClusterState(nodes []Node, c admin.View, wanted int) *clusterState {
	p := &clusterState{nodes: nodes, replicationFactor: wanted, up: map[kv.NodeID]bool{}}
	for _, n := range nodes {
		p.up[n.ID] = n.Up
	}
	if c.System.Route.Desc == nil {
		c.System.Route.Desc = &kv.Descriptor{ID: kv.SystemRange}
	}
	p.system = p.assess(&c.System)

	// If every node is up, a gap between ranges only means that some reports came from before a
	// split or a merge, and some from after it.
	gap := rangeState{health: Leaderless}
	if slices.ContainsFunc(nodes, func(n Node) bool { return !n.Up }) {
		gap.health = NoQuorum
	}
	var next []byte
	for i := range c.Ranges {
		span := c.Ranges[i].Route.Desc.Span
		if !bytes.Equal(span.Start, next) {
			gap.Descriptor = &kv.Descriptor{Span: kv.Span{Start: next, End: span.Start}}
			p.ranges = append(p.ranges, gap)
		}
		p.ranges = append(p.ranges, p.assess(&c.Ranges[i]))
		next = span.End
	}
	if len(next) > 0 || len(p.ranges) == 0 {
		gap.Descriptor = &kv.Descriptor{Span: kv.Span{Start: next}}
		p.ranges = append(p.ranges, gap)
	}

	held := holdings(p.ranges)
	for i := range nodes {
		nodes[i].Holding = held[nodes[i].ID]
	}
	return p
}

// assess works out a range's health from the best report of it.
func (p *clusterState) assess(r *api.ReplicaStatus) rangeState {
	s := rangeState{Descriptor: r.Route.Desc, lagging: r.Lagging, bytes: r.Bytes, load: r.Load, health: Healthy}
	for _, node := range s.Members.Voters() {
		if p.up[node] && !slices.Contains(s.lagging, node) {
			s.upToDate++
		}
	}
	switch {
	case !s.Members.Quorum(func(m kv.Member) bool { return p.up[m.Node] }):
		s.health = NoQuorum // even if a leader has yet to notice
		return s
	case !r.Leading:
		s.health = Leaderless
		return s
	case s.upToDate < p.replicationFactor:
		s.health = UnderReplicated
	}
	s.leader = r.Route.Leader
	return s
}

func (p *clusterState) rangeOf(key []byte) rangeState {
	return p.ranges[sort.Search(len(p.ranges), func(i int) bool { return bytes.Compare(p.ranges[i].Span.Start, key) > 0 })-1]
}

func (p *clusterState) refreshInterval() time.Duration {
	return max(minRefreshInterval, time.Duration(len(p.ranges)*p.replicationFactor)*refreshPerReplica)
}

// Holding counts a node's replicas of some set of ranges.
type Holding struct {
	// Replicas includes the Leaders and the Learners.
	Replicas int `json:"replicas"`
	Leaders  int `json:"leaders"`
	Learners int `json:"learners"`
}

func holdings(ranges []rangeState) map[kv.NodeID]Holding {
	held := map[kv.NodeID]Holding{}
	for _, s := range ranges {
		for _, m := range s.Members {
			h := held[m.Node]
			h.Replicas++
			if m.Node == s.leader {
				h.Leaders++
			} else if m.Role == kv.Learner {
				h.Learners++
			}
			held[m.Node] = h
		}
	}
	return held
}
