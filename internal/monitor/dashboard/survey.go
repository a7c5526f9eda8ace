package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

const (
	// historyLength is how far back the heat map and the charts go.
	historyLength = 90 * time.Second
	// A survey's cost grows with the replicas, so the interval between surveys does too.
	minRefreshInterval = time.Second
	refreshPerReplica  = 300 * time.Microsecond
	observeWidth       = 64
)

// surveyor surveys the cluster, one survey at a time, for all pages at once. It runs on
// the goroutine of whichever request finds the last state out of date.
type surveyor struct {
	source Source

	mu      sync.Mutex
	cluster *admin.Examiner // nil while nobody has the dashboard open
	last    *clusterState
	answers map[kv.NodeID]answer
	expiry  *time.Timer
}

// answer is what a node said in a survey.
type answer struct {
	report *admin.Report // nil if it was silent
	// If the node was silent, Observation holds only the event cursor of its last answer.
	api.Observation
}

// latest returns the last state, or a new one if that has expired.
func (s *surveyor) latest(ctx context.Context) *clusterState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && time.Now().Before(s.last.expires) {
		return s.last
	}
	c, self, _ := s.source.Client()
	if s.cluster == nil {
		s.cluster = admin.NewExaminer(c)
	}
	p := &clusterState{self: self, began: time.Now()}
	p.Status = s.cluster.Examine(ctx)
	p.observed = time.Now()
	answers := observe(ctx, c, p.Nodes, s.answers)
	p.expires = time.Now().Add(p.refreshInterval())
	p.extendHistory(s.last, s.answers, answers)
	s.last = p
	s.answers = answers

	if s.expiry == nil {
		s.expiry = time.AfterFunc(historyLength, s.forget)
	}
	s.expiry.Reset(p.refreshInterval() + historyLength)
	return p
}

// forget frees the memory of a dashboard that nobody has open.
func (s *surveyor) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cluster = nil
	s.last = nil
	s.answers = nil
}

// observe asks the nodes that answered a survey for their traffic, and for the events that
// follow their previous answers.
func observe(ctx context.Context, c *client.Client, nodes []admin.NodeStatus, previous map[kv.NodeID]answer) map[kv.NodeID]answer {
	list := make([]answer, len(nodes))
	_ = sched.Each(sched.Real{}, len(nodes), observeWidth, func(i int) error {
		id := nodes[i].ID()
		list[i].Next = previous[id].Next
		if nodes[i].Report == nil {
			return nil
		}
		seen, err := client.InvokeNode(ctx, c, id, api.Observe, list[i].Next)
		if err == nil {
			list[i] = answer{report: nodes[i].Report, Observation: seen}
		}
		return nil
	})
	answers := make(map[kv.NodeID]answer, len(nodes))
	for i, n := range nodes {
		answers[n.ID()] = list[i]
	}
	return answers
}
