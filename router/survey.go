package router

import (
	"context"
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/census"
)

// RangeInfo describes a user range.
type RangeInfo struct {
	ID RangeID
	// Start and End bound its keys. An empty one is an open end.
	Start, End []byte
	// Leader is zero if no node that answered is serving the range.
	Leader NodeID
	// Term rises with every election.
	Term uint64
	// Replicas lists, in order, the nodes that vote.
	Replicas []NodeID
	// Bytes is about the size of its keys and values, old versions too.
	Bytes int64
}

// NodeState says how a node is doing.
type NodeState string

// The states of a node.
const (
	NodeLive            NodeState = "live"
	NodeDown            NodeState = "down" // did not answer
	NodeDead            NodeState = "dead" // down for so long that its replicas are rebuilt
	NodeDecommissioning NodeState = "decommissioning"
	NodeDecommissioned  NodeState = "decommissioned"
)

// NodeInfo describes a node.
type NodeInfo struct {
	ID    NodeID
	Addr  string
	Zone  string
	State NodeState
	// Replicas and Leaders count user ranges.
	Replicas, Leaders int
}

// Ranges lists the user ranges in key order, as their replicas see them. It needs
// no quorum, only an answer from one replica of each.
func (db *DB) Ranges(ctx context.Context) ([]RangeInfo, error) {
	c, err := db.completeSurvey(ctx)
	if err != nil {
		return nil, err
	}
	infos := make([]RangeInfo, len(c.Ranges))
	for i, r := range c.Ranges {
		d := r.Route.Desc
		infos[i] = RangeInfo{ID: d.ID, Start: d.Span.Start, End: d.Span.End, Replicas: d.Members.Voters(), Bytes: r.Bytes, Term: uint64(r.Route.Term)}
		if r.Leading {
			infos[i].Leader = r.Route.Leader
		}
	}
	return infos, nil
}

// Nodes lists every node that has ever joined, in order of ID.
func (db *DB) Nodes(ctx context.Context) ([]NodeInfo, error) {
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	s, err := db.survey(ctx)
	if err != nil {
		return nil, err
	}
	replicas, leaders := map[NodeID]int{}, map[NodeID]int{}
	for _, r := range s.Ranges {
		for _, m := range r.Route.Desc.Members {
			replicas[m.Node]++
		}
		if r.Leading {
			leaders[r.Route.Leader]++
		}
	}
	infos := make([]NodeInfo, len(s.Nodes))
	for i, n := range s.Nodes {
		id := n.Record.Address.Node
		infos[i] = NodeInfo{id, n.Record.Address.Addr, n.Record.Zone, nodeState(n, s.reports[i] != nil), replicas[id], leaders[id]}
	}
	return infos, nil
}

func nodeState(n api.NodeOverview, answered bool) NodeState {
	switch {
	case n.Record.Membership == kv.Removed:
		return NodeDecommissioned
	case n.Record.Membership == kv.Draining:
		return NodeDecommissioning
	case answered:
		return NodeLive
	case n.Dead:
		return NodeDead
	default:
		return NodeDown
	}
}

// survey is what all nodes say of themselves.
type survey struct {
	census.View
	Nodes   []api.NodeOverview
	reports []*census.Report // by node; nil for one that did not answer
}

func (db *DB) survey(ctx context.Context) (*survey, error) {
	s := &survey{Nodes: db.overview(ctx)}
	s.reports = make([]*census.Report, len(s.Nodes))
	failures := make([]error, len(s.Nodes))
	_ = sched.Each(db.tasks, len(s.Nodes), fanOut, func(i int) error {
		if record := s.Nodes[i].Record; record.Membership != kv.Removed {
			s.reports[i], failures[i] = Report(ctx, db, record.Address.Node, nil)
		}
		return nil
	})
	s.View = census.Combine(s.reports)
	if s.System.Route.Desc == nil && len(s.Ranges) == 0 {
		ended := db.ended(ctx, sched.Forever)
		return nil, &stalledError{ErrUnavailable, "no replica answered: " + errors.Join(append(failures, ended)...).Error(), ended}
	}
	return s, nil
}

// overview lists the nodes. Without the system range, those already known will do.
func (db *DB) overview(ctx context.Context) []api.NodeOverview {
	ctx, cancel := db.tasks.WithTimeout(ctx, 2*firstPatience)
	defer cancel()
	cluster, err := Invoke(ctx, db, Target{System: true}, api.Overview, api.None{})
	if err != nil {
		for _, a := range db.links.book.Roster().Addresses {
			cluster.Nodes = append(cluster.Nodes, api.NodeOverview{Record: kv.NodeRecord{Address: a}})
		}
	}
	for _, n := range cluster.Nodes {
		db.links.book.Learn(api.Roster{Addresses: []kv.Address{n.Record.Address}})
	}
	return cluster.Nodes
}

// completeSurvey surveys until the ranges fit together, as they may not mid-split.
func (db *DB) completeSurvey(ctx context.Context) (s *survey, err error) {
	err = db.persist(ctx, func(ctx context.Context) error {
		if s, err = db.survey(ctx); err != nil {
			return err
		}
		return s.Complete()
	})
	return s, err
}

// Report fetches the status of all of a node's replicas, reusing what has not
// changed since last, if given. It is for shardd's own nodes.
func Report(ctx context.Context, db *DB, node NodeID, last *census.Report) (*census.Report, error) {
	report := &census.Report{Node: node}
	var (
		q    api.StatusRequest
		kept []api.ReplicaStatus
	)
	if last != nil {
		q.Seen = last.Version
	}
	for {
		page, err := InvokeNode(ctx, db, node, api.Status, q)
		if err != nil {
			return nil, err
		}
		if q.After == 0 {
			report.Lag, report.Slow = page.Lag, page.Slow
			if last != nil && page.Version == last.Version {
				same := *last
				same.Lag, same.Slow = page.Lag, page.Slow
				return &same, nil
			}
			report.Version, report.Stopping, report.Full, report.Tight = page.Version, page.Stopping, page.Full, page.Tight
			if last != nil && page.Partial {
				kept = last.Replicas
			}
		}
		report.Replicas = append(report.Replicas, page.Replicas...)
		if !page.More || len(page.Replicas) == 0 {
			report.Replicas = overlay(kept, report.Replicas)
			return report, nil
		}
		q.After = page.Replicas[len(page.Replicas)-1].Route.Desc.ID
	}
}

// overlay merges two lists that are in order of range ID, preferring the newer.
func overlay(older, newer []api.ReplicaStatus) []api.ReplicaStatus {
	all := make([]api.ReplicaStatus, 0, len(older)+len(newer))
	for _, r := range newer {
		for id := r.Route.Desc.ID; len(older) > 0 && older[0].Route.Desc.ID <= id; older = older[1:] {
			if older[0].Route.Desc.ID < id {
				all = append(all, older[0])
			}
		}
		all = append(all, r)
	}
	return append(all, older...)
}
