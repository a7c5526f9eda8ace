package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
)

const (
	// horizon is how far back the heat map and the charts go.
	horizon = 90 * time.Second
	// A survey's cost grows with the replicas, so the pause after it does too.
	minPause        = time.Second
	pausePerReplica = 300 * time.Microsecond
	// overviewTimeout keeps the page moving while the system range is down.
	overviewTimeout = time.Second
	observeWidth    = 64
)

// surveyor makes pictures of the cluster, one at a time, for all pages at once. It runs on
// the goroutine of whichever request finds the last picture out of date.
type surveyor struct {
	source Source

	mu      sync.Mutex
	cluster *admin.Surveyor // nil while nobody has the dashboard open
	last    *picture
	answers map[kv.NodeID]answer
	expiry  *time.Timer
}

// answer is what a node said in a survey.
type answer struct {
	report *admin.Report // nil if it was silent
	// Observation keeps its event cursor, and only that, through a silence.
	api.Observation
}

// latest returns a picture that is not yet due to be replaced.
func (s *surveyor) latest(ctx context.Context) *picture {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && time.Now().Before(s.last.due) {
		return s.last
	}
	c, self, roster := s.source.Client()
	if s.cluster == nil {
		s.cluster = admin.NewSurveyor(c, overviewTimeout)
	}
	survey := s.cluster.Survey(ctx)
	observedAt := time.Now()
	answers := observe(ctx, c, survey.Nodes, s.answers)

	p := newPicture(shownNodes(survey.Nodes), survey.View, settings.Defaults.With(survey.Settings).Replicas)
	p.self = self
	p.cluster = roster.Cluster
	p.at = observedAt
	p.due = time.Now().Add(p.pause())
	p.follow(s.last, s.answers, answers)
	s.last = p
	s.answers = answers

	if s.expiry == nil {
		s.expiry = time.AfterFunc(horizon, s.forget)
	}
	s.expiry.Reset(p.pause() + horizon)
	return p
}

// forget frees the memory of a dashboard that nobody has open.
func (s *surveyor) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cluster, s.last, s.answers = nil, nil, nil
}

// observe asks the nodes that answered a survey for their traffic, and for the events that
// follow their previous answers.
func observe(ctx context.Context, c *client.Client, nodes []admin.Node, previous map[kv.NodeID]answer) map[kv.NodeID]answer {
	list := make([]answer, len(nodes))
	_ = sched.Each(sched.Real{}, len(nodes), observeWidth, func(i int) error {
		id := nodes[i].Record.Address.Node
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
		answers[n.Record.Address.Node] = list[i]
	}
	return answers
}

// shownNodes lists the nodes that have not been decommissioned.
func shownNodes(surveyed []admin.Node) (nodes []Node) {
	for _, n := range surveyed {
		state := n.State()
		if state == admin.NodeDecommissioned {
			continue
		}
		up := n.Report != nil
		if !up {
			state = n.Liveness() // that a draining node is down matters more than that it is draining
		}
		address := n.Record.Address
		nodes = append(nodes, Node{ID: address.Node, Addr: address.Addr, Zone: n.Record.Zone, Up: up, State: state, Full: up && n.Report.Full})
	}
	return nodes
}
