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
	"github.com/shardd/shardd/internal/client"
)

// An unsafe recovery gives up the promise that no acknowledged write is lost:
//
//  1. Every node that is left reports its replicas, until two plans in a row are the same.
//  2. Once the user has agreed, each fences the lost nodes, durably. If the system range is
//     lost, it may have let in nodes that nobody remembers, so the next IDs are fenced too.
//  3. If the plan still holds, each starts its part of the lost ranges: the system range first.
//
// Placement then rebuilds the other replicas. Every step may be repeated, so a recovery
// that is cut short is planned and run again.

const (
	// replanInterval is long enough for a range that has a majority to elect a leader.
	replanInterval = 2 * time.Second
	// generationGap passes any generation that the lost nodes can have reached.
	generationGap = 1 << 32
	// nodeIDGap passes the IDs of nodes that no survivor has heard of.
	nodeIDGap = 100
)

// RecoveryPlan is a plan for going on without some nodes.
type RecoveryPlan struct {
	Lost []kv.NodeID
	// Ranges has the system range first, if it is lost, and then keys in order.
	Ranges []LostRange

	steps   []recoveryStep
	nodes   []kv.NodeRecord // by ID
	reports []*Report       // of the nodes that are left
}

// LostRange is what no majority holds any longer. router.LostRange describes its fields.
type LostRange struct {
	System     bool
	Start, End []byte
	Node       kv.NodeID
	From       kv.RangeID
	Replicas   []kv.NodeID
	Bytes      int64
}

// PlanRecovery works out how to go on without nodes that are gone for good. It changes nothing.
func PlanRecovery(ctx context.Context, c *client.Client, lost []kv.NodeID) (*RecoveryPlan, error) {
	ctx, cancel := c.Tasks.WithTimeout(ctx, c.Timeout+4*replanInterval)
	defer cancel()
	var removed []kv.NodeID
	overview, _ := NewSurveyor(c, client.BriefTimeout).overview(ctx)
	for _, n := range overview.Nodes {
		if n.Record.Membership == kv.Removed {
			removed = append(removed, n.Record.Address.Node)
		}
	}
	var plan *RecoveryPlan
	err := c.Retry(ctx, func(ctx context.Context) (err error) {
		earlier := plan
		plan, err = planOnce(ctx, c, lost, removed)
		if err != nil || (earlier != nil && plan.same(earlier)) {
			return err
		}
		sched.Sleep(ctx, c.Tasks, replanInterval)
		return errors.New("the ranges keep changing")
	})
	if err != nil {
		return nil, err
	}
	if len(plan.steps) == 0 {
		return nil, fmt.Errorf("%w: every range has a majority, so there is nothing to recover; to remove a node that is gone, use shardd decommission", api.ErrRefused)
	}
	return plan, nil
}

// planOnce makes a plan from what the nodes say now. Those in removed need not answer.
func planOnce(ctx context.Context, c *client.Client, lost, removed []kv.NodeID) (*RecoveryPlan, error) {
	plan := &RecoveryPlan{Lost: slices.Compact(slices.Sorted(slices.Values(lost))), nodes: describeAll(ctx, c)}
	// Without the system range, only the nodes' own rosters say who has been decommissioned.
	if err := plan.checkWhoAnswered(c, slices.Concat(removed, c.Directory.Roster().Removed)); err != nil {
		return nil, err
	}
	left := slices.DeleteFunc(slices.Clone(plan.nodes), func(n kv.NodeRecord) bool { return n.Membership == kv.Removed })
	if len(left) == 0 {
		return nil, errors.New("no node is left")
	}
	plan.reports = make([]*Report, len(left))
	err := sched.Each(c.Tasks, len(left), client.FanOutWidth, func(i int) error {
		node := left[i].Address.Node
		_, err := client.InvokeNode(ctx, c, node, api.Fence, api.FenceRequest{Nodes: plan.Lost, DryRun: true})
		if err == nil {
			plan.reports[i], err = FetchReport(ctx, c, node, nil)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	plan.steps, err = planSteps(plan.reports)
	if err != nil {
		return nil, err
	}
	for _, step := range plan.steps {
		plan.Ranges = append(plan.Ranges, step.lostRanges()...)
	}
	for _, id := range plan.Lost {
		if id == 0 || (id > kv.NodeID(len(plan.nodes)) && !slices.Contains(plan.unseenNodes(), id)) {
			return nil, fmt.Errorf("%w: there is no node %d; shardd nodes lists them", api.ErrRefused, id)
		}
	}
	return plan, nil
}

// describeAll returns a record, by ID, for every node that any node has heard of. Those
// that do not answer are marked as removed.
func describeAll(ctx context.Context, c *client.Client) (nodes []kv.NodeRecord) {
	for c.Directory.LastNode() > kv.NodeID(len(nodes)) {
		nodes = make([]kv.NodeRecord, c.Directory.LastNode())
		_ = sched.Each(c.Tasks, len(nodes), client.FanOutWidth, func(i int) error {
			id := kv.NodeID(i + 1)
			d, err := client.InvokeNode(ctx, c, id, api.Describe, api.None{})
			c.Directory.Learn(d.Roster)
			address, _ := c.Directory.Address(id)
			address.Node = id
			nodes[i] = kv.NodeRecord{Address: address, Zone: d.Zone, Token: d.Token}
			if err != nil {
				nodes[i].Membership = kv.Removed
			}
			return nil
		})
	}
	return nodes
}

// checkWhoAnswered refuses the plan if a lost node has answered, or one that should be up has not.
func (plan *RecoveryPlan) checkWhoAnswered(c *client.Client, removed []kv.NodeID) error {
	var silent []kv.NodeID
	for _, n := range plan.nodes {
		id := n.Address.Node
		answered, lost := n.Membership == kv.Active, slices.Contains(plan.Lost, id)
		if answered && lost {
			return fmt.Errorf("%w: node %d is not lost: it answers at %s", api.ErrRefused, id, n.Address.Addr)
		}
		if !answered && !lost && !slices.Contains(removed, id) && c.Directory.CheckFenced(id) == nil {
			silent = append(silent, id)
		}
	}
	if len(silent) > 0 {
		return fmt.Errorf("%w: nodes %v do not answer, and may hold later data; start them, or name them too if they are gone for good", api.ErrRefused, silent)
	}
	return nil
}

func (plan *RecoveryPlan) systemLost() bool { return len(plan.Ranges) > 0 && plan.Ranges[0].System }

// unseenNodes returns the IDs that may have been given out without any survivor's knowledge.
func (plan *RecoveryPlan) unseenNodes() (ids []kv.NodeID) {
	if plan.systemLost() {
		for i := range nodeIDGap {
			ids = append(ids, kv.NodeID(len(plan.nodes)+1+i))
		}
	}
	return ids
}

// same reports whether two plans keep the same replicas for the same keys.
func (plan *RecoveryPlan) same(other *RecoveryPlan) bool {
	return slices.EqualFunc(plan.Ranges, other.Ranges, func(a, b LostRange) bool {
		return a.System == b.System && a.Node == b.Node && a.From == b.From && slices.Equal(a.Start, b.Start) && slices.Equal(a.End, b.End)
	})
}

// lostRanges describes the step for the user.
func (step recoveryStep) lostRanges() (lost []LostRange) {
	l := LostRange{System: len(step.Spans) == 0, Node: step.Node}
	if s := step.Source; s != nil {
		l.From = s.Route.Desc.ID
		l.Replicas = s.Route.Desc.Members.Voters()
		l.Bytes = s.Bytes
	}
	if l.System {
		return []LostRange{l}
	}
	for _, span := range step.Spans {
		l.Start, l.End = span.Start, span.End
		lost = append(lost, l)
	}
	return lost
}

// Recover carries out a plan that the user has agreed to.
func Recover(ctx context.Context, c *client.Client, agreed *RecoveryPlan) error {
	plan, err := agreed.replan(ctx, c)
	if err != nil {
		return err
	}
	// An earlier recovery that was cut short may have fenced some IDs on only a few nodes.
	fence := api.FenceRequest{Nodes: plan.Lost, Others: append(plan.unseenNodes(), c.Directory.Roster().Fenced...)}
	err = sched.Each(c.Tasks, len(plan.reports), client.FanOutWidth, func(i int) error {
		_, err := client.InvokeNode(ctx, c, plan.reports[i].Node, api.Fence, fence)
		return err
	})
	if err == nil {
		plan, err = agreed.replan(ctx, c)
	}
	if err == nil {
		err = plan.startRanges(ctx, c)
	}
	if err != nil {
		return client.UnknownOutcome(fmt.Sprintf("the recovery has begun, and must be run again to finish: %v", err), ctx.Err())
	}
	return nil
}

// replan makes the plan afresh, and refuses it if it has changed.
func (plan *RecoveryPlan) replan(ctx context.Context, c *client.Client) (fresh *RecoveryPlan, err error) {
	var removed []kv.NodeID
	for _, n := range plan.nodes {
		if n.Membership == kv.Removed {
			removed = append(removed, n.Address.Node)
		}
	}
	err = c.Retry(ctx, func(ctx context.Context) error {
		fresh, err = planOnce(ctx, c, plan.Lost, removed)
		if err == nil && !fresh.same(plan) {
			return fmt.Errorf("%w: the cluster has changed since the plan was made", api.ErrRefused)
		}
		return err
	})
	return fresh, err
}

// startRanges has the nodes carry out the plan's steps, one at a time.
func (plan *RecoveryPlan) startRanges(ctx context.Context, c *client.Client) error {
	q := api.UnsafeRecoverRequest{Generation: c.Directory.System().Generation, Nodes: plan.nodes}
	for _, report := range plan.reports {
		for _, r := range report.Replicas {
			q.Generation = max(q.Generation, r.Route.Desc.Generation)
			q.LastRange = max(q.LastRange, r.Route.Desc.ID)
			q.LastTS = max(q.LastTS, r.Route.MaxWriteTS.Oracle)
		}
	}
	q.Generation += generationGap
	// A replica is removed as stale once its first key is in a later range, so user ranges
	// are started from the last key down.
	steps := slices.Clone(plan.steps)
	userSteps := steps
	if plan.systemLost() {
		userSteps = steps[1:]
	}
	slices.Reverse(userSteps)
	for _, step := range steps {
		q.Roster = c.Directory.Roster()
		q.Spans = step.Spans
		q.Source = nil
		if step.Source != nil {
			q.Source = step.Source.Route.Desc
		}
		roster, err := client.InvokeNode(ctx, c, step.Node, api.UnsafeRecover, q)
		if err != nil {
			return err
		}
		c.Directory.Learn(roster)
	}
	return nil
}
