package system

import (
	"time"

	"github.com/shardd/shardd/internal/placement"
	"github.com/shardd/shardd/multiraft"
)

// confirmSlowAfter lets the other nodes catch up with the first to show a slowness that all share.
const confirmSlowAfter = 1500 * time.Millisecond

// slowness is what the placement driver remembers of how a node lags.
type slowness struct {
	// outlierSince is zero unless the node has lagged far more than the others in every report since.
	outlierSince time.Time
	// confirmed is set while that has lasted long enough to act on.
	confirmed bool
}

func (s *slowness) update(now time.Time, outlier, onProbation bool) {
	switch {
	case !outlier:
		s.outlierSince = time.Time{}
	case s.outlierSince.IsZero():
		s.outlierSince = now
	}
	s.confirmed = outlier && (onProbation || now.Sub(s.outlierSince) >= confirmSlowAfter)
}

// markSlowNodes marks in the view the nodes that are slow now, or on probation for having been.
func markSlowNodes(view *placement.View, nodes []*nodeState, now time.Time) {
	var (
		paces    []placement.Pace
		answered []*placement.Node
	)
	for i := range view.Nodes {
		node := &view.Nodes[i]
		if report := nodes[node.ID-1].report; report != nil {
			paces = append(paces, placement.Pace{Lag: report.Lag, Slow: report.Slow})
			answered = append(answered, node)
		}
	}
	for i, outlier := range placement.Outliers(paces, len(view.Nodes), multiraft.NoticeableLag) {
		s := &nodes[answered[i].ID-1].slowness
		s.update(now, outlier, paces[i].Slow)
		answered[i].Slow = s.confirmed || paces[i].Slow
	}
}
