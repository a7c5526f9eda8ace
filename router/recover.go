package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/census"
)

// A recovery gives up the promise that no acknowledged write is lost:
//
//  1. Every node that is left reports its replicas, until the plan holds still.
//  2. Once the user has agreed, each bars the lost nodes, durably. If the system range is
//     lost, it may have let in nodes that nobody remembers, so the next IDs are barred too.
//  3. If the plan still holds, each adopts its part: the system range first.
//
// Placement then rebuilds the other replicas. Every step may be repeated, so a recovery
// that is cut short is planned and run again.

const (
	// recoveryCalm is long enough for a range that has a majority to elect a leader.
	recoveryCalm = 2 * time.Second
	// generationLeap passes any generation that the lost nodes can have reached.
	generationLeap = 1 << 32
	// nodeLeap passes the IDs of nodes that no survivor has heard of.
	nodeLeap = 100
)

// Recovery is a plan for going on without some nodes.
type Recovery struct {
	Lost []NodeID
	// Ranges has the system range first, if it is lost, and then keys in order.
	Ranges []LostRange

	rescues []census.RecoveryStep
	nodes   []kv.NodeRecord // by ID
	reports []*census.Report
}

// LostRange is keys, or the system range, that no majority holds any longer.
type LostRange struct {
	System bool
	// Start and End bound the keys. An empty one is an open end.
	Start, End []byte
	// Node is where the range will start again.
	Node NodeID
	// From is the range whose replica there is kept, without any writes that it missed.
	// It is zero if no replica survives, and all of the data is lost.
	From RangeID
	// Replicas lists the nodes that voted in that range, and Bytes is about its size.
	Replicas []NodeID
	Bytes    int64
}

// PlanRecovery works out how to go on without nodes that are gone for good, and changes
// nothing. It is refused if one of them is alive, if any other node does not answer, or
// if no range has lost its majority. With TLS it needs a node's certificate.
func (db *DB) PlanRecovery(ctx context.Context, lost ...NodeID) (*Recovery, error) {
	ctx, cancel := db.tasks.WithTimeout(ctx, db.timeout+4*recoveryCalm)
	defer cancel()
	var (
		plan    *Recovery
		removed = db.decommissioned(ctx)
	)
	err := db.persist(ctx, func(ctx context.Context) (err error) {
		earlier := plan
		if plan, err = db.surveyLoss(ctx, lost, removed); err != nil || (earlier != nil && plan.same(earlier)) {
			return err
		}
		sched.Sleep(ctx, db.tasks, recoveryCalm)
		return errors.New("the ranges keep changing")
	})
	switch {
	case err != nil:
		return nil, err
	case len(plan.rescues) == 0:
		return nil, fmt.Errorf("%w: every range has a majority, so there is nothing to recover; to remove a node that is gone, use shardd decommission", ErrRefused)
	default:
		return plan, nil
	}
}

// decommissioned returns the nodes that have left, if the system range can say.
func (db *DB) decommissioned(ctx context.Context) (nodes []NodeID) {
	for _, n := range db.overview(ctx) {
		if n.Record.Membership == kv.Removed {
			nodes = append(nodes, n.Record.Address.Node)
		}
	}
	return nodes
}

func (db *DB) surveyLoss(ctx context.Context, lost, removed []NodeID) (plan *Recovery, err error) {
	plan = &Recovery{Lost: slices.Compact(slices.Sorted(slices.Values(lost)))}
	if plan.nodes, err = db.callRoll(ctx, plan.Lost, removed); err != nil {
		return nil, err
	}
	left := slices.DeleteFunc(slices.Clone(plan.nodes), func(n kv.NodeRecord) bool { return n.Membership == kv.Removed })
	if len(left) == 0 {
		return nil, errors.New("no node is left")
	}
	plan.reports = make([]*census.Report, len(left))
	err = sched.Each(db.tasks, len(left), fanOut, func(i int) (err error) {
		if _, err = InvokeNode(ctx, db, left[i].Address.Node, api.Fence, api.FenceRequest{Nodes: plan.Lost, DryRun: true}); err == nil {
			plan.reports[i], err = Report(ctx, db, left[i].Address.Node, nil)
		}
		return err
	})
	if err == nil {
		plan.rescues, err = census.PlanRecovery(plan.reports)
	}
	if err != nil {
		return nil, err
	}
	for _, r := range plan.rescues {
		plan.Ranges = append(plan.Ranges, lostRanges(r)...)
	}
	for _, id := range plan.Lost {
		if id == 0 || (id > NodeID(len(plan.nodes)) && !slices.Contains(plan.unseen(), id)) {
			return nil, fmt.Errorf("%w: there is no node %d; shardd nodes lists them", ErrRefused, id)
		}
	}
	return plan, nil
}

// unseen returns the IDs that may have been given out without any survivor's knowledge.
func (plan *Recovery) unseen() (ids []NodeID) {
	if len(plan.Ranges) > 0 && plan.Ranges[0].System {
		for i := range nodeLeap {
			ids = append(ids, NodeID(len(plan.nodes)+1+i))
		}
	}
	return ids
}

// callRoll returns a record for every node that any has heard of, with those that are gone as removed.
func (db *DB) callRoll(ctx context.Context, lost, removed []NodeID) (nodes []kv.NodeRecord, err error) {
	book := db.links.book
	for book.LastNode() > NodeID(len(nodes)) {
		nodes = make([]kv.NodeRecord, book.LastNode())
		_ = sched.Each(db.tasks, len(nodes), fanOut, func(i int) error {
			id := NodeID(i + 1)
			d, err := InvokeNode(ctx, db, id, api.Describe, api.None{})
			book.Learn(d.Roster)
			address, _ := book.Address(id)
			address.Node = id
			nodes[i] = (kv.NodeRecord{Address: address, Zone: d.Zone, Token: d.Token})
			if err != nil {
				nodes[i].Membership = kv.Removed
			}
			return nil
		})
	}
	var silent []NodeID
	for _, n := range nodes {
		switch id := n.Address.Node; {
		case n.Membership == kv.Active && slices.Contains(lost, id):
			return nil, fmt.Errorf("%w: node %d is not lost: it answers at %s", ErrRefused, id, n.Address.Addr)
		case n.Membership == kv.Removed && !slices.Contains(lost, id) && !slices.Contains(removed, id) && book.CheckFenced(id) == nil:
			silent = append(silent, id)
		}
	}
	if len(silent) > 0 {
		return nil, fmt.Errorf("%w: nodes %v do not answer, and may hold later data; start them, or name them too if they are gone for good", ErrRefused, silent)
	}
	return nodes, nil
}

func lostRanges(r census.RecoveryStep) (lost []LostRange) {
	l := LostRange{System: len(r.Spans) == 0, Node: r.Node}
	if s := r.Source; s != nil {
		l.From, l.Replicas, l.Bytes = s.Route.Desc.ID, s.Route.Desc.Members.Voters(), s.Bytes
	}
	if l.System {
		return []LostRange{l}
	}
	for _, span := range r.Spans {
		l.Start, l.End = span.Start, span.End
		lost = append(lost, l)
	}
	return lost
}

func (plan *Recovery) same(other *Recovery) bool {
	return slices.EqualFunc(plan.Ranges, other.Ranges, func(a, b LostRange) bool {
		return a.System == b.System && a.Node == b.Node && a.From == b.From && slices.Equal(a.Start, b.Start) && slices.Equal(a.End, b.End)
	})
}

// Recover carries out a plan. The lost nodes can never rejoin, and the writes that only they
// held are gone. After an ErrUnknownOutcome part of it may be done: plan and recover again.
func (db *DB) Recover(ctx context.Context, agreed *Recovery) error {
	var removed []NodeID
	for _, n := range agreed.nodes {
		if n.Membership == kv.Removed {
			removed = append(removed, n.Address.Node)
		}
	}
	current := func() (plan *Recovery, err error) {
		err = db.persist(ctx, func(ctx context.Context) error {
			if plan, err = db.surveyLoss(ctx, agreed.Lost, removed); err == nil && !plan.same(agreed) {
				err = fmt.Errorf("%w: the cluster has changed since the plan was made", ErrRefused)
			}
			return err
		})
		return plan, err
	}
	plan, err := current()
	if err != nil {
		return err
	}
	// A try that was cut short may have barred some on only a few nodes.
	bar := api.FenceRequest{Nodes: plan.Lost, Others: append(plan.unseen(), db.links.book.Roster().Fenced...)}
	err = sched.Each(db.tasks, len(plan.reports), fanOut, func(i int) error {
		_, err := InvokeNode(ctx, db, plan.reports[i].Node, api.Fence, bar)
		return err
	})
	if err == nil {
		plan, err = current()
	}
	if err == nil {
		err = db.adopt(ctx, plan)
	}
	if err != nil {
		return &stalledError{ErrUnknownOutcome, fmt.Sprintf("the recovery has begun, and must be run again to finish: %v", err), ctx.Err()}
	}
	return nil
}

func (db *DB) adopt(ctx context.Context, plan *Recovery) error {
	book := db.links.book
	q := api.UnsafeRecoverRequest{Generation: book.System().Generation, Nodes: plan.nodes}
	for _, report := range plan.reports {
		for _, r := range report.Replicas {
			q.Generation, q.LastRange = max(q.Generation, r.Route.Desc.Generation), max(q.LastRange, r.Route.Desc.ID)
			q.LastTS = max(q.LastTS, r.Route.MaxWriteTS.Oracle)
		}
	}
	q.Generation += generationLeap
	// A replica is evicted once its first key is in a later range, so keys go from the last down.
	rescues := slices.Clone(plan.rescues)
	if plan.Ranges[0].System {
		slices.Reverse(rescues[1:])
	} else {
		slices.Reverse(rescues)
	}
	for _, r := range rescues {
		q.Roster, q.Spans, q.Source = book.Roster(), r.Spans, nil
		if r.Source != nil {
			q.Source = r.Source.Route.Desc
		}
		roster, err := InvokeNode(ctx, db, r.Node, api.UnsafeRecover, q)
		if err != nil {
			return err
		}
		book.Learn(roster)
	}
	return nil
}
