package router

import (
	"context"

	"github.com/shardd/shardd/internal/admin"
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
type NodeState = admin.NodeState

// The states of a node.
const (
	NodeLive            = admin.NodeLive            // "live"
	NodeDown            = admin.NodeDown            // "down": it did not answer
	NodeDead            = admin.NodeDead            // "dead": down for so long that its replicas are rebuilt
	NodeDecommissioning = admin.NodeDecommissioning // "decommissioning"
	NodeDecommissioned  = admin.NodeDecommissioned  // "decommissioned"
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
	s, err := admin.TakeCompleteSurvey(ctx, db.client)
	if err != nil {
		return nil, err
	}
	infos := make([]RangeInfo, len(s.Ranges))
	for i, r := range s.Ranges {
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
	ctx, cancel := db.client.WithDefaultTimeout(ctx)
	defer cancel()
	s, err := admin.TakeSurvey(ctx, db.client)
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
		infos[i] = NodeInfo{ID: id, Addr: n.Record.Address.Addr, Zone: n.Record.Zone, State: n.State(), Replicas: replicas[id], Leaders: leaders[id]}
	}
	return infos, nil
}

// CheckReport is the outcome of Check.
type CheckReport struct {
	// Ranges counts the user ranges checked, and Replicas their copies.
	Ranges, Replicas int
	// Problems has a line for each range whose replicas differ, or could not all
	// be compared, and for each damaged file. It is empty when all is well.
	Problems []string
}

// Check verifies that the ranges cover the keyspace exactly once, and that the
// replicas of each, the system range too, hold the same bytes at a common point
// in its log. Traffic may go on meanwhile. Without a deadline it takes as long as
// it needs, while each range has the default timeout to respond.
//
// A problem names any replica that differs from a majority. The cluster then rebuilds it.
// A problem also names any node that has found a file damaged. That node must be replaced.
func (db *DB) Check(ctx context.Context) (CheckReport, error) {
	report, err := admin.Check(ctx, db.client)
	return CheckReport(report), err
}
