package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
)

const (
	// statusOverviewTimeout keeps a status quick while the system range is down.
	statusOverviewTimeout = time.Second
	// passingTime is how long TakeStatus gives an election or a follower's lag to pass.
	passingTime  = 2 * time.Second
	passingPause = 250 * time.Millisecond
)

// Examiner makes a Status of a survey and of each node's diagnostics. It remembers what it has
// seen, which stands in for what an outage hides. Only one goroutine at a time may use it.
type Examiner struct {
	client   *client.Client
	surveyor *Surveyor
	settings settings.Settings
	// ranges has the descriptors of the last status.
	ranges []*kv.Descriptor
}

// NewExaminer returns an examiner that has seen nothing yet.
func NewExaminer(c *client.Client) *Examiner {
	x := &Examiner{client: c, surveyor: NewSurveyor(c, statusOverviewTimeout), settings: settings.Defaults}
	x.settings.Replicas = 0
	return x
}

// Examine needs no quorum, and holds whatever was heard.
func (x *Examiner) Examine(ctx context.Context) *Status {
	survey := x.surveyor.Survey(ctx)
	if survey.Confirmed {
		x.settings = settings.Defaults.With(survey.Settings)
	}
	silent := func(n Node) bool { return !n.Up() && n.State() != NodeDecommissioned }
	wantRanges := survey.Complete() != nil && slices.ContainsFunc(survey.Nodes, silent)
	if !survey.Confirmed || wantRanges {
		x.consultSystemReplica(ctx, survey, wantRanges)
	}
	roster := x.client.Directory.Roster()
	status := Assess(Evidence{
		Cluster: roster.Cluster, At: x.client.Tasks.Now(), Settings: x.settings, Nodes: x.diagnose(ctx, survey.Nodes),
		View: survey.View, KnownSystem: roster.System, KnownRanges: x.ranges,
	})
	x.ranges = nil
	for _, r := range status.Ranges {
		if r.ID != 0 {
			x.ranges = append(x.ranges, r.Descriptor)
		}
	}
	return status
}

// diagnose asks the nodes that are up for their diagnostics. One that fails to answer counts as down.
func (x *Examiner) diagnose(ctx context.Context, surveyed []Node) (nodes []NodeStatus) {
	for _, n := range surveyed {
		if n.State() != NodeDecommissioned {
			nodes = append(nodes, NodeStatus{Node: n})
		}
	}
	_ = sched.Each(x.client.Tasks, len(nodes), pollWidth, func(i int) error {
		n := &nodes[i]
		if n.Up() {
			n.Diagnostics, n.Err = client.InvokeNode(ctx, x.client, n.ID(), api.Diagnose, api.None{})
		}
		if n.Err != nil {
			n.Report = nil
		}
		return nil
	})
	return nodes
}

// consultSystemReplica learns what the survey lacks from the latest replica of the system
// range that answered, if any did.
func (x *Examiner) consultSystemReplica(ctx context.Context, survey *Survey, wantRanges bool) {
	node := latestSystemReplica(survey.Nodes)
	if node == 0 {
		return
	}
	var (
		page   api.SystemReplica
		ranges []*kv.Descriptor
	)
	for more := true; more; more = len(page.Next) > 0 {
		var err error
		page, err = client.InvokeNode(ctx, x.client, node, api.ReadSystemReplica, api.SystemReplicaRequest{WantRanges: wantRanges, From: page.Next})
		if err != nil {
			return
		}
		ranges = append(ranges, page.Ranges...)
	}
	if wantRanges {
		slices.SortStableFunc(ranges, func(a, b *kv.Descriptor) int { return slices.Compare(a.Span.Start, b.Span.Start) })
		x.ranges = ranges
	}
	if survey.Confirmed {
		return
	}
	x.settings = settings.Defaults.With(page.Cluster.Settings)
	for _, stored := range page.Cluster.Nodes {
		i := slices.IndexFunc(survey.Nodes, func(n Node) bool { return n.ID() == stored.Record.Address.Node })
		if i >= 0 && survey.Nodes[i].Record.Membership != kv.Removed {
			record := &survey.Nodes[i].Record
			record.Zone, record.Membership = stored.Record.Zone, stored.Record.Membership
		}
	}
}

// latestSystemReplica returns zero if no node that answered has a sound one.
func latestSystemReplica(nodes []Node) (latest kv.NodeID) {
	var applied kv.Index
	for _, n := range nodes {
		if !n.Up() || len(n.Report.Replicas) == 0 {
			continue
		}
		if r := &n.Report.Replicas[0]; r.Route.Desc.ID == kv.SystemRange && !r.Quarantined && r.Applied > applied {
			latest, applied = n.ID(), r.Applied
		}
	}
	return latest
}

// TakeStatus examines the cluster. A healthy cluster has moments in which a range has no leader
// or a follower lags, so it reports such trouble only if that lasts. It fails if no node answers.
func TakeStatus(ctx context.Context, c *client.Client) (*Status, error) {
	x := NewExaminer(c)
	for limit := c.Tasks.Now().Add(passingTime); ; sched.Sleep(ctx, c.Tasks, passingPause) {
		status := x.Examine(ctx)
		if ended := c.Ended(ctx, sched.Forever); ended != nil {
			return nil, client.Unavailable("the status was cut short: "+ended.Error(), ended)
		}
		var failures []error
		for _, n := range status.Nodes {
			if !n.Up() {
				failures = append(failures, n.Err)
			}
		}
		if len(failures) == len(status.Nodes) {
			return nil, client.Unavailable(fmt.Sprint("no node answered: ", errors.Join(failures...)), nil)
		}
		mayPass := len(failures) == 0 && slices.ContainsFunc(status.Problems, Problem.mayPass)
		if !mayPass || c.Tasks.Now().After(limit) {
			return status, nil
		}
	}
}
