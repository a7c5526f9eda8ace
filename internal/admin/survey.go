// Package admin looks at and operates a cluster as a whole: the survey of its nodes and
// ranges, the status that follows from it, bootstrap, decommission, the consistency check and unsafe recovery. Package
// router, the dashboard and the placement driver all see the cluster through it.
//
// Calls block their caller's goroutine, and ask nodes concurrently.
package admin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// Survey is what the system range and all nodes say of the cluster.
type Survey struct {
	View
	// Nodes has every node that has ever joined, in order of ID.
	Nodes []Node
	// Settings has the settings that differ from their defaults.
	Settings map[string]string
	// Confirmed is set if the system range answered. Otherwise Settings and the nodes' records
	// are as it last gave them, if it ever did.
	Confirmed bool
}

// Node is one node in a survey.
type Node struct {
	api.NodeOverview
	// Report is nil if the node has been decommissioned, or failed to answer with Err.
	Report *Report
	Err    error
}

// NodeState says how a node is doing.
type NodeState string

// The states of a node.
const (
	NodeLive            NodeState = "live"
	NodeDown            NodeState = "down"
	NodeDead            NodeState = "dead"
	NodeDecommissioning NodeState = "decommissioning"
	NodeDecommissioned  NodeState = "decommissioned"
)

// State sums up the node's membership and, for a full member, its Liveness.
func (n *Node) State() NodeState {
	switch n.Record.Membership {
	case kv.Removed:
		return NodeDecommissioned
	case kv.Draining:
		return NodeDecommissioning
	default:
		return n.Liveness()
	}
}

// Liveness is NodeLive, NodeDown or NodeDead, whatever the node's membership.
func (n *Node) Liveness() NodeState {
	switch {
	case n.Report != nil:
		return NodeLive
	case n.Dead:
		return NodeDead
	default:
		return NodeDown
	}
}

// Surveyor takes surveys, and remembers enough of each to make the next one cheap.
// Only one goroutine at a time may use it.
type Surveyor struct {
	client          *client.Client
	poller          *Poller
	overviewTimeout time.Duration
	lastOverview    api.Cluster
}

// NewSurveyor returns a surveyor that waits up to overviewTimeout for the system range.
func NewSurveyor(c *client.Client, overviewTimeout time.Duration) *Surveyor {
	return &Surveyor{client: c, poller: NewPoller(c), overviewTimeout: overviewTimeout}
}

// Survey asks every node for its replicas. It needs no quorum, and holds whatever was heard.
func (s *Surveyor) Survey(ctx context.Context) *Survey {
	overview, confirmed := s.overview(ctx)
	survey := &Survey{Nodes: make([]Node, len(overview.Nodes)), Settings: overview.Settings, Confirmed: confirmed}
	var (
		members []*Node
		ids     []kv.NodeID
	)
	removed := s.client.Directory.Roster().Removed
	for i, n := range overview.Nodes {
		if slices.Contains(removed, n.Record.Address.Node) { // which nodes remember without the system range
			n.Record.Membership = kv.Removed
		}
		survey.Nodes[i].NodeOverview = n
		if n.Record.Membership != kv.Removed {
			members = append(members, &survey.Nodes[i])
			ids = append(ids, n.Record.Address.Node)
		}
	}
	reports, errs := s.poller.Poll(ctx, ids)
	for i, n := range members {
		n.Report, n.Err = reports[i], errs[i]
	}
	survey.View = Combine(reports)
	return survey
}

// overview asks the system range for the nodes and settings. Without an answer, it lists
// the nodes whose addresses are known, with whatever the system range last said of them.
func (s *Surveyor) overview(ctx context.Context) (_ api.Cluster, confirmed bool) {
	ctx, cancel := s.client.Tasks.WithTimeout(ctx, s.overviewTimeout)
	defer cancel()
	overview, err := client.Invoke(ctx, s.client, client.SystemRange, api.Overview, api.None{})
	if err == nil {
		for _, n := range overview.Nodes {
			s.client.Directory.Learn(api.Roster{Addresses: []kv.Address{n.Record.Address}})
		}
		s.lastOverview = overview
		return overview, true
	}
	last := s.lastOverview
	overview = api.Cluster{Settings: last.Settings}
	for _, address := range s.client.Directory.Roster().Addresses {
		var n api.NodeOverview
		if i := slices.IndexFunc(last.Nodes, func(n api.NodeOverview) bool { return n.Record.Address.Node == address.Node }); i >= 0 {
			n = last.Nodes[i]
		}
		n.Record.Address = address
		overview.Nodes = append(overview.Nodes, n)
	}
	return overview, false
}

// TakeSurvey surveys the cluster once. It fails only if no replica at all answers.
func TakeSurvey(ctx context.Context, c *client.Client) (*Survey, error) {
	s := NewSurveyor(c, client.BriefTimeout).Survey(ctx)
	if s.System.Route.Desc != nil || len(s.Ranges) > 0 {
		return s, nil
	}
	var failures []error
	for _, n := range s.Nodes {
		failures = append(failures, n.Err)
	}
	text := "no replica answered"
	ended := c.Ended(ctx, sched.Forever)
	if cause := errors.Join(append(failures, ended)...); cause != nil {
		text += ": " + cause.Error()
	}
	return nil, client.Unavailable(text, ended)
}

// TakeCompleteSurvey surveys until the ranges cover the keyspace, as they may not during a split.
func TakeCompleteSurvey(ctx context.Context, c *client.Client) (s *Survey, err error) {
	err = c.Retry(ctx, func(ctx context.Context) error {
		s, err = TakeSurvey(ctx, c)
		if err != nil {
			return err
		}
		return s.Complete()
	})
	return s, err
}
