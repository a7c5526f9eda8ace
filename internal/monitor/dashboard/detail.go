package dashboard

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// Detail describes the range that the user has selected on the page.
type Detail struct {
	Range kv.RangeID `json:"range"`
	Title string     `json:"title"`
	// Key is the one that was looked up, if any, quoted.
	Key string `json:"key,omitempty"`
	// Index is its place in key order, or -1 for the system range, which has no keys.
	Index    int          `json:"index"`
	Start    string       `json:"start"`
	End      string       `json:"end"`
	Bytes    int64        `json:"bytes"`
	Load     float64      `json:"load"`
	Health   admin.Health `json:"health"`
	Summary  string       `json:"summary"`
	Replicas []Replica    `json:"replicas,omitempty"`
}

// Replica is a row of a Detail. Its numbers are zero if it did not answer.
type Replica struct {
	Node    kv.NodeID `json:"node"`
	Role    string    `json:"role"`
	Term    kv.Term   `json:"term"`
	Commit  kv.Index  `json:"commit"`
	Applied kv.Index  `json:"applied"`
}

func (p *clusterState) selected(q query) (admin.RangeStatus, bool) {
	if len(q.key) > 0 {
		return p.RangeOf(q.key), true
	} else if q.open == kv.SystemRange {
		return p.System, true
	}
	for _, s := range p.Ranges {
		if s.ID == q.open && s.ID != 0 {
			return s, true
		}
	}
	return admin.RangeStatus{}, false
}

// inspect asks the members of a range for their Raft state, concurrently. The result is nil for
// a member that does not answer.
func inspect(ctx context.Context, db *client.Client, p *clusterState, s admin.RangeStatus) []*api.Inspection {
	states := make([]*api.Inspection, len(s.Members))
	_ = sched.Each(sched.Real{}, len(states), len(states), func(i int) error {
		if node := s.Members[i].Node; p.Up(node) {
			if state, err := client.InvokeNode(ctx, db, node, api.Inspect, s.ID); err == nil {
				states[i] = &state
			}
		}
		return nil
	})
	return states
}

func (p *clusterState) detail(s admin.RangeStatus, states []*api.Inspection) *Detail {
	d := &Detail{
		Range: s.ID, Title: admin.Capital(admin.RangeName(s.ID)), Index: slices.IndexFunc(p.Ranges, func(t admin.RangeStatus) bool { return t.Descriptor == s.Descriptor }),
		Bytes: s.Bytes, Load: math.Round(s.Load), Health: s.Health, Summary: p.summary(s),
	}
	d.Start, d.End = bounds(s.Span, func(key []byte) string { return strconv.Quote(string(key)) })
	if s.ID == 0 {
		d.Title = "Unknown range"
	}
	for i, m := range s.Members {
		r := Replica{Node: m.Node, Role: role(m, states[i], s.Lagging)}
		if state := states[i]; state != nil {
			r.Term = state.Term
			r.Commit = state.Commit
			r.Applied = state.Applied
		}
		d.Replicas = append(d.Replicas, r)
	}
	slices.SortFunc(d.Replicas, func(a, b Replica) int { return int(a.Node) - int(b.Node) })
	return d
}

func (p *clusterState) summary(s admin.RangeStatus) string {
	voters := s.Members.Voters()
	down := slices.DeleteFunc(slices.Clone(voters), func(n kv.NodeID) bool { return p.Up(n) })
	switch {
	case len(voters) == 0:
		return "No replica answered."
	case s.Health == admin.NoQuorum && len(down) == 0:
		return "No quorum: its nodes do not hear from one another."
	case s.Health == admin.NoQuorum:
		return fmt.Sprintf("No quorum: of its %d replicas, too many are down (%s).", len(voters), admin.NodeNames(down))
	case s.Health == admin.Leaderless:
		return "No leader: a majority is up, and should elect one."
	case s.Health == admin.UnderReplicated:
		return fmt.Sprintf("Under-replicated: %d of %d replicas up to date.", s.UpToDate, max(p.Settings.Replicas, len(voters)))
	default:
		return fmt.Sprintf("Healthy, and led by node %d.", s.Leader)
	}
}

func role(m kv.Member, state *api.Inspection, lagging []kv.NodeID) string {
	name := "follower"
	switch {
	case state == nil:
		return "down"
	case !state.Present:
		return "awaiting a snapshot"
	case state.Leader == m.Node:
		name = "leader"
	case m.Role == kv.Learner:
		name = "learner"
	case state.Leader == 0:
		name = "voter, no leader"
	}
	switch {
	case m.Role == kv.Incoming:
		return name + ", joining"
	case m.Role == kv.Outgoing:
		return name + ", leaving"
	case slices.Contains(lagging, m.Node):
		return name + ", behind"
	case state.Quiesced && state.Leader != 0:
		return name + ", quiesced"
	default:
		return name
	}
}
