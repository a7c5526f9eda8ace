package router

import (
	"context"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/client"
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

func listRanges(ctx context.Context, c *client.Client) ([]RangeInfo, error) {
	s, err := admin.TakeCompleteSurvey(ctx, c)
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

func listNodes(ctx context.Context, c *client.Client) ([]NodeInfo, error) {
	ctx, cancel := c.WithDefaultTimeout(ctx)
	defer cancel()
	s, err := admin.TakeSurvey(ctx, c)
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
