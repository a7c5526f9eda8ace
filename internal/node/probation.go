package node

import (
	"sync"
	"time"

	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/multiraft"
)

const (
	// confirmSlowAfter lets the others catch up with the first to show a slowness that all share.
	confirmSlowAfter = 1500 * time.Millisecond
	firstProbation   = 5 * time.Second
	maxProbation     = 160 * time.Second
	// relapseWithin is how soon after one probation the next must begin to be twice as long.
	relapseWithin = 10 * time.Minute
)

// probation is the time for which a node counts as slow after placement last found it so.
// It doubles at each relapse, since a node may be slow only while it leads. The node
// itself keeps it: finding a node slow may well move placement to another.
type probation struct {
	mu     sync.Mutex
	length time.Duration
	// foundAt is when the node was last found slow.
	foundAt time.Time
}

// extend starts the probation afresh, and reports whether the node was not on one.
func (p *probation) extend(now time.Time) (began bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	since := now.Sub(p.foundAt).Abs()
	began = since >= p.length
	if since >= p.length+relapseWithin {
		p.length = firstProbation
	} else if began {
		p.length = min(2*p.length, maxProbation)
	}
	p.foundAt = now
	return began
}

func (p *probation) active(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return now.Sub(p.foundAt).Abs() < p.length
}

// slowness is what placement remembers of how a node lags.
type slowness struct {
	// outlierSince is zero unless the node has lagged far more than the others in every report since.
	outlierSince time.Time
	// confirmed is set while that has lasted long enough to act on.
	confirmed bool
}

func (s *slowness) note(now time.Time, outlier, onProbation bool) {
	switch {
	case !outlier:
		s.outlierSince = time.Time{}
	case s.outlierSince.IsZero():
		s.outlierSince = now
	}
	s.confirmed = outlier && (onProbation || now.Sub(s.outlierSince) >= confirmSlowAfter)
}

// findSlow marks in the view the nodes that are slow now, or on probation.
// Nodes is in order of ID, from 1.
func findSlow(view *placement.View, nodes []*visited, now time.Time) {
	var (
		paces []placement.Pace
		live  []*placement.Node
	)
	for i := range view.Nodes {
		node := &view.Nodes[i]
		if report := nodes[node.ID-1].report; report != nil {
			paces, live = append(paces, placement.Pace{Lag: report.Lag, Slow: report.Slow}), append(live, node)
		}
	}
	for i, outlier := range placement.Outliers(paces, len(view.Nodes), multiraft.NoticeableLag) {
		s := &nodes[live[i].ID-1].slowness
		s.note(now, outlier, paces[i].Slow)
		live[i].Slow = s.confirmed || paces[i].Slow
	}
}
