package system

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/placement"
)

const (
	// pollWidth is how many nodes the driver talks to at once.
	pollWidth = 64
	// maxOperators keeps one node's instructions within a message, whatever the length of the keys.
	maxOperators = 512
)

// nodeTable is what the placement driver knows of each node. It belongs to the driver's task.
type nodeTable struct {
	tasks  *sched.Group
	client *client.Client
	events *events.Log
	// nodes has node n at n-1.
	nodes []*nodeState
}

type nodeState struct {
	record kv.NodeRecord
	// report is nil if the node did not answer in this round.
	report    *admin.Report
	lastHeard time.Time
	// reportedHealth is the last that went into the event log.
	reportedHealth placement.Health
	slowness       slowness

	// operators are to go with its next instructions.
	operators []api.Operator
	// instructed is the encoded roster and settings that it is known to have.
	instructed []byte
	// dismissed is set once it has been told that it is decommissioned, if it was there to hear.
	dismissed bool
}

// forEach runs do for each node that is still part of the cluster, many at once.
func (t *nodeTable) forEach(do func(*nodeState)) {
	_ = sched.Each(t.tasks, len(t.nodes), pollWidth, func(i int) error {
		if n := t.nodes[i]; !n.dismissed {
			do(n)
		}
		return nil
	})
}

// poll asks every node for what has changed since its last report.
func (t *nodeTable) poll(ctx context.Context, records []kv.NodeRecord) {
	for i, record := range records {
		if i == len(t.nodes) {
			t.nodes = append(t.nodes, &nodeState{lastHeard: t.tasks.Now()})
		}
		t.nodes[i].record = record
	}
	t.forEach(func(n *nodeState) {
		n.report, _ = admin.FetchReport(ctx, t.client, n.record.Address.Node, n.report)
		if n.report != nil {
			n.lastHeard = t.tasks.Now()
		}
	})
}

// reports has nil for each node that did not answer.
func (t *nodeTable) reports() []*admin.Report {
	reports := make([]*admin.Report, len(t.nodes))
	for i, n := range t.nodes {
		reports[i] = n.report
	}
	return reports
}

// view returns placement's input, without the ranges. It logs changes of the nodes' health.
func (t *nodeTable) view(set settings.Settings) *placement.View {
	view := &placement.View{Replicas: set.Replicas, MaxMoves: set.MaxMoves}
	if set.AutoMerge {
		view.MergeBelow = set.RangeMaxBytes / 4
	}
	answering := map[string]bool{}
	for _, n := range t.nodes {
		if n.report != nil {
			answering[n.record.Address.Addr] = true
		}
	}
	now := t.tasks.Now()
	for _, n := range t.nodes {
		if n.record.Membership == kv.Removed {
			continue
		}
		node := placement.Node{ID: n.record.Address.Node, Zone: n.record.Zone, Draining: n.record.Membership == kv.Draining}
		silence := now.Sub(n.lastHeard)
		replaced := answering[n.record.Address.Addr] // by a node with a new disk
		switch {
		case n.report != nil:
			node.Health = placement.Live
			node.Stopping, node.Full, node.Tight = n.report.Stopping, n.report.Full, n.report.Tight
		case silence > set.DeadAfter || replaced:
			node.Health = placement.Dead
		default:
			node.Health = placement.Down
		}
		t.reportHealth(n, node.Health, silence)
		view.Nodes = append(view.Nodes, node)
	}
	markSlowNodes(view, t.nodes, now)
	return view
}

func (t *nodeTable) reportHealth(n *nodeState, health placement.Health, silence time.Duration) {
	if n.reportedHealth == health {
		return
	}
	n.reportedHealth = health
	event := api.Event{Node: n.record.Address.Node}
	switch health {
	case placement.Live:
		event.Kind, event.Reason = api.EventBack, "it answers again"
	case placement.Down:
		event.Kind, event.Reason = api.EventDown, "it does not answer"
	case placement.Dead:
		event.Kind, event.Reason = api.EventDead, fmt.Sprintf("silent for %v, so its replicas are to be rebuilt", silence.Round(time.Second))
	}
	t.events.Add(event)
}

// fingerprint returns bytes that differ whenever a plan might.
func (t *nodeTable) fingerprint(view *placement.View) []byte {
	fingerprint := wire.Marshal(view)
	for _, n := range t.nodes {
		if n.report != nil {
			fingerprint = wire.AppendUint(fingerprint, n.report.Version)
		}
	}
	return fingerprint
}

// addOperator drops one that does not fit. A later round plans it again.
func (t *nodeTable) addOperator(to kv.NodeID, op api.Operator) {
	if n := t.nodes[to-1]; len(n.operators) < maxOperators {
		n.operators = append(n.operators, op)
	}
}

func (t *nodeTable) hasOperators() bool {
	return slices.ContainsFunc(t.nodes, func(n *nodeState) bool { return len(n.operators) > 0 })
}

// instruct sends each node that answered its own instructions with the common ones,
// unless it has nothing new to learn. A node says which settings it has, since a restart or a
// late call of an earlier driver may have undone what it was told.
func (t *nodeTable) instruct(ctx context.Context, common api.Instructions) {
	encoded, digest := wire.Marshal(&common), settings.Digest(common.Settings)
	t.forEach(func(n *nodeState) {
		own := common
		own.Operators = n.operators
		own.Decommissioned = n.record.Membership == kv.Removed
		own.Slow = n.slowness.confirmed
		n.operators = nil
		hasNews := len(own.Operators) > 0 || own.Decommissioned || own.Slow || !bytes.Equal(n.instructed, encoded)
		if n.report == nil {
			n.instructed = nil
		} else if hasNews || n.report.Settings != digest {
			if _, err := client.InvokeNode(ctx, t.client, n.record.Address.Node, api.Instruct, own); err == nil {
				n.instructed = encoded
			}
		}
		if own.Decommissioned {
			n.dismissed = true
			n.report = nil // or its last report would stand for good
		}
	})
}
