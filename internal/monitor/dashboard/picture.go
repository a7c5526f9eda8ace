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

// The healths. A range has the worst that applies.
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

// picture is the cluster as one survey found it. It does not change once it is shared.
type picture struct {
	at, due time.Time
	self    kv.NodeID
	cluster kv.ClusterID
	wanted  int // replicas of each range
	nodes   []Node
	up      map[kv.NodeID]bool
	system  shard
	// shards is in key order, and covers every key.
	shards []shard

	past   []moment // oldest first, and ending with this one
	events []Event  // newest first
}

// shard is a range, or with no ID a stretch of keys for which no replica answered.
type shard struct {
	*kv.Descriptor
	leader  kv.NodeID
	lagging []kv.NodeID
	sound   int // voters that are up and keeping up
	health  Health
	bytes   int64
	load    float64
}

func newPicture(nodes []Node, c admin.View, wanted int) *picture {
	p := &picture{nodes: nodes, wanted: wanted, up: map[kv.NodeID]bool{}}
	for _, n := range nodes {
		p.up[n.ID] = n.Up
	}
	if c.System.Route.Desc == nil {
		c.System.Route.Desc = &kv.Descriptor{ID: kv.SystemRange}
	}
	p.system = p.judge(&c.System)

	// With every node up, a gap is only reports from either side of a split or a merge.
	gap := shard{health: Leaderless}
	if slices.ContainsFunc(nodes, func(n Node) bool { return !n.Up }) {
		gap.health = NoQuorum
	}
	var next []byte
	for i := range c.Ranges {
		span := c.Ranges[i].Route.Desc.Span
		if !bytes.Equal(span.Start, next) {
			gap.Descriptor = &kv.Descriptor{Span: kv.Span{Start: next, End: span.Start}}
			p.shards = append(p.shards, gap)
		}
		p.shards, next = append(p.shards, p.judge(&c.Ranges[i])), span.End
	}
	if len(next) > 0 || len(p.shards) == 0 {
		gap.Descriptor = &kv.Descriptor{Span: kv.Span{Start: next}}
		p.shards = append(p.shards, gap)
	}

	held := holdings(p.shards)
	for i := range nodes {
		nodes[i].Holding = held[nodes[i].ID]
	}
	return p
}

func (p *picture) judge(r *api.ReplicaStatus) shard {
	s := shard{Descriptor: r.Route.Desc, lagging: r.Lagging, bytes: r.Bytes, load: r.Load, health: Healthy}
	for _, node := range s.Members.Voters() {
		if p.up[node] && !slices.Contains(s.lagging, node) {
			s.sound++
		}
	}
	switch {
	case !s.Members.Quorum(func(m kv.Member) bool { return p.up[m.Node] }):
		s.health = NoQuorum // even if a leader has yet to notice
		return s
	case !r.Leading:
		s.health = Leaderless
		return s
	case s.sound < p.wanted:
		s.health = UnderReplicated
	}
	s.leader = r.Route.Leader
	return s
}

func (p *picture) holder(key []byte) shard {
	return p.shards[sort.Search(len(p.shards), func(i int) bool { return bytes.Compare(p.shards[i].Span.Start, key) > 0 })-1]
}

func (p *picture) pause() time.Duration {
	return max(minPause, time.Duration(len(p.shards)*p.wanted)*pausePerReplica)
}

// Holding is a node's part in some ranges.
type Holding struct {
	// Replicas includes the Leaders and the Learners.
	Replicas int `json:"replicas"`
	Leaders  int `json:"leaders"`
	Learners int `json:"learners"`
}

func holdings(shards []shard) map[kv.NodeID]Holding {
	held := map[kv.NodeID]Holding{}
	for _, s := range shards {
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
