package dashboard

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/census"
	"github.com/shardd/shardd/router"
)

const (
	// horizon is how far back the heat map and the charts go.
	horizon = 90 * time.Second
	// A survey's cost grows with the replicas, so the pause after it does too.
	minPause        = time.Second
	pausePerReplica = 300 * time.Microsecond
	// overviewPatience keeps the page moving while the system range is down.
	overviewPatience = time.Second
	surveyWidth      = 64
)

// surveyor makes pictures of the cluster, one at a time, for all pages at once.
type surveyor struct {
	source Source

	mu       sync.Mutex
	last     *picture
	overview api.Cluster // as last heard
	answers  map[kv.NodeID]answer
	expiry   *time.Timer
}

// answer is what a node said in a survey.
type answer struct {
	report *census.Report // nil if it was silent
	// Observation keeps its bookmark, and only that, through a silence.
	api.Observation
}

// latest returns a picture that is not yet due to be replaced.
func (s *surveyor) latest(ctx context.Context) *picture {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last != nil && time.Now().Before(s.last.due) {
		return s.last
	}
	db, self, roster := s.source.Client()
	began, answers := time.Now(), s.ask(ctx, db, roster.Addresses)
	p := newPicture(s.nodes(roster.Addresses, answers), reports(roster.Addresses, answers), settings.Defaults.With(s.overview.Settings).Replicas)
	p.self, p.cluster, p.at, p.due = self, roster.Cluster, began, time.Now().Add(p.pause())
	p.follow(s.last, s.answers, answers)
	s.last, s.answers = p, answers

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
	s.last, s.answers = nil, nil
}

func (s *surveyor) ask(ctx context.Context, db *router.DB, addresses []kv.Address) map[kv.NodeID]answer {
	var (
		overview api.Cluster
		failure  error
		asking   sync.WaitGroup
	)
	asking.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, overviewPatience)
		defer cancel()
		overview, failure = router.Invoke(ctx, db, router.Target{System: true}, api.Overview, api.None{})
	})
	list := make([]answer, len(addresses))
	_ = sched.Each(sched.Real{}, len(list), surveyWidth, func(i int) error {
		node := addresses[i].Node
		before := s.answers[node]
		list[i].Next = before.Next
		if s.record(node).Record.Membership == kv.Removed {
			return nil
		}
		if seen, err := router.InvokeNode(ctx, db, node, api.Observe, before.Next); err == nil {
			list[i].Observation = seen
			list[i].report, _ = router.Report(ctx, db, node, before.report) // silence is an answer too
		}
		return nil
	})
	asking.Wait()
	if failure == nil {
		s.overview = overview
	}
	answers := map[kv.NodeID]answer{}
	for i, a := range addresses {
		answers[a.Node] = list[i]
	}
	return answers
}

// record returns what the system range last said of a node, if anything.
func (s *surveyor) record(node kv.NodeID) api.NodeOverview {
	if i := slices.IndexFunc(s.overview.Nodes, func(n api.NodeOverview) bool { return n.Record.Address.Node == node }); i >= 0 {
		return s.overview.Nodes[i]
	}
	return api.NodeOverview{}
}

func (s *surveyor) nodes(addresses []kv.Address, answers map[kv.NodeID]answer) (nodes []Node) {
	for _, a := range addresses {
		known, report := s.record(a.Node), answers[a.Node].report
		n := Node{ID: a.Node, Addr: a.Addr, Zone: known.Record.Zone, Up: report != nil, State: router.NodeLive}
		switch {
		case known.Record.Membership == kv.Removed:
			continue
		case !n.Up && known.Dead:
			n.State = router.NodeDead
		case !n.Up:
			n.State = router.NodeDown
		case known.Record.Membership == kv.Draining:
			n.State = router.NodeDecommissioning
		}
		n.Full = n.Up && report.Full
		nodes = append(nodes, n)
	}
	return nodes
}

func reports(addresses []kv.Address, answers map[kv.NodeID]answer) (all []*census.Report) {
	for _, a := range addresses {
		all = append(all, answers[a.Node].report)
	}
	return all
}
