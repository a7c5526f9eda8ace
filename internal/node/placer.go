package node

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/placement"
)

const (
	restfulRound = time.Second
	busyRound    = 100 * time.Millisecond
	visitWidth   = 64
)

// placer carries out placement, on the system range's leader. Each round it asks
// every node for its replicas, plans, and tells each node its part. It keeps
// nothing that a successor would need.
type placer struct {
	*env
	leader *leader
	wake   sched.Signal
	nodes  []*visited // by ID, as the system range lists them
	// restful is the last view's summary, if that view needed nothing done.
	restful []byte
	// latest is the last view that had every range.
	latest atomic.Pointer[placement.View]
	// standings is held while a node's standing is weighed and changed.
	standings *sched.Budget
	mended    bool
	// When a move of any kind was last ordered, and when a swap of leaders.
	movedAt, swappedAt time.Time
}

// visited is what the placer remembers of a node.
type visited struct {
	record    kv.NodeRecord
	report    *admin.Report // nil if it did not answer
	heard     time.Time
	dismissed bool // it has been told that it is decommissioned, if it was there to hear
	slowness  slowness
	briefed   []byte // the roster and settings that it has
	orders    []api.Operator
	noted     placement.Health // as the journal has it
}

func startPlacer(l *leader) *placer {
	p := &placer{env: l.env, leader: l, wake: l.tasks.NewSignal(), standings: sched.NewBudget(l.tasks, 1)}
	l.tasks.Go(p.run)
	return p
}

// nudge brings the next round forward.
func (p *placer) nudge() { p.wake.Notify() }

func (p *placer) run() {
	for ctx := p.tasks.Context(); ; {
		if _, err := p.leader.state(); err != nil {
			return
		}
		began := p.tasks.Now()
		busy := p.round(ctx)
		// Rounds take a bounded share of the time, however many ranges there are.
		sched.Sleep(ctx, p.tasks, min(max(busyRound, 3*p.tasks.Now().Sub(began)), restfulRound))
		if !busy {
			p.wake.Wait(ctx, restfulRound)
		}
	}
}

// round reports whether anything is on the move.
func (p *placer) round(ctx context.Context) (busy bool) {
	system := p.machine.System()
	records := system.Nodes()
	briefing := api.Instructions{Roster: roster(p.book, records), Settings: system.Settings()}
	for i, record := range records {
		if i == len(p.nodes) {
			p.nodes = append(p.nodes, &visited{heard: p.tasks.Now()})
		}
		p.nodes[i].record = record
	}
	p.visit(func(n *visited) {
		n.report, _ = admin.FetchReport(ctx, p.db, n.record.Address.Node, n.report)
		if n.report != nil {
			n.heard = p.tasks.Now()
		}
	})

	view := p.cluster(p.defaults.With(briefing.Settings))
	findSlow(view, p.nodes, p.tasks.Now())
	p.noteHealth(view)
	if summary := p.summarize(view); !bytes.Equal(summary, p.restful) {
		p.restful, busy = summary, p.plan(view)
		if busy {
			p.restful = nil
		}
	}

	common := wire.Marshal(&briefing)
	p.visit(func(n *visited) {
		b := briefing
		b.Operators, n.orders = n.orders, nil
		b.Decommissioned, b.Slow = n.record.Membership == kv.Removed, n.slowness.confirmed
		n.dismissed = b.Decommissioned
		if n.report == nil {
			n.briefed = nil
		} else if len(b.Operators) > 0 || b.Decommissioned || b.Slow || !bytes.Equal(n.briefed, common) {
			if _, err := client.InvokeNode(ctx, p.db, n.record.Address.Node, api.Instruct, b); err == nil {
				n.briefed = common
			}
		}
		if n.dismissed { // its last report would otherwise stand for good
			n.report = nil
		}
	})
	return busy
}

func (p *placer) visit(do func(*visited)) {
	_ = sched.Each(p.tasks, len(p.nodes), visitWidth, func(i int) error {
		if n := p.nodes[i]; !n.dismissed {
			do(n)
		}
		return nil
	})
}

// cluster returns a view with all but the ranges.
func (p *placer) cluster(s settings.Settings) *placement.View {
	view := &placement.View{Replicas: s.Replicas, MaxMoves: s.MaxMoves}
	if s.AutoMerge {
		view.MergeBelow = s.RangeMaxBytes / 4
	}
	answering := map[string]bool{}
	for _, n := range p.nodes {
		if n.report != nil {
			answering[n.record.Address.Addr] = true
		}
	}
	for _, n := range p.nodes {
		if n.record.Membership == kv.Removed {
			continue
		}
		node := placement.Node{ID: n.record.Address.Node, Zone: n.record.Zone, Draining: n.record.Membership == kv.Draining}
		switch {
		case n.report != nil:
			node.Health, node.Stopping, node.Full, node.Tight = placement.Live, n.report.Stopping, n.report.Full, n.report.Tight
		case p.tasks.Now().Sub(n.heard) > s.DeadAfter, answering[n.record.Address.Addr]: // or a new disk has taken its place
			node.Health = placement.Dead
		default:
			node.Health = placement.Down
		}
		view.Nodes = append(view.Nodes, node)
	}
	return view
}

// summarize returns bytes that differ whenever a plan might.
func (p *placer) summarize(view *placement.View) []byte {
	summary := wire.Marshal(view)
	for _, n := range p.nodes {
		if n.report != nil {
			summary = wire.AppendUint(summary, n.report.Version)
		}
	}
	return summary
}

// plan gives the nodes their orders, and reports whether anything is on the move.
func (p *placer) plan(view *placement.View) (busy bool) {
	reports := make([]*admin.Report, len(p.nodes))
	for i, n := range p.nodes {
		reports[i] = n.report
	}
	c := admin.Combine(reports)
	if c.System.Route.Desc == nil {
		return true
	}
	p.mend(&c)
	now := p.tasks.Now()
	view.Unmeasured, view.Swapping = now.Sub(p.movedAt) < meterWarmUp, now.Sub(p.swappedAt) < restfulRound
	byID := map[kv.RangeID]*api.ReplicaStatus{kv.SystemRange: &c.System}
	view.System = placementRange(&c.System)
	for i := range c.Ranges {
		r := &c.Ranges[i]
		byID[r.Route.Desc.ID] = r
		view.Ranges = append(view.Ranges, placementRange(r))
	}
	if c.Complete() != nil {
		view.MergeBelow = 0 // what look like neighbours may not be
	} else {
		p.latest.Store(view)
		busy = p.dismissDrained(view, &c)
	}
	for _, move := range placement.Plan(view) {
		p.movedAt = now
		if move.Reason == placement.Swap {
			p.swappedAt = now
		}
		r := byID[move.Range]
		order := api.Operator{Desc: r.Route.Desc, Reason: move.Reason, Pinned: r.Pinned}
		switch move.Kind {
		case placement.Transfer:
			order.Kind, order.Nodes = api.TransferLeader, []kv.NodeID{move.Leader}
		case placement.Relocate:
			order.Kind, order.Nodes = api.MoveReplicas, move.Voters
		case placement.Merge:
			order.Kind = api.MergeRight
		}
		p.order(r.Route.Leader, order)
	}
	p.evictStrays(reports, &c, byID)

	moving := func(r placement.Range) bool { return r.Target != nil || r.Busy }
	return busy || view.Unmeasured || moving(view.System) || slices.ContainsFunc(view.Ranges, moving) ||
		slices.ContainsFunc(p.nodes, func(n *visited) bool { return len(n.orders) > 0 })
}

// maxOrders keeps a briefing within a message, whatever the keys' length.
const maxOrders = 512

func (p *placer) order(to kv.NodeID, order api.Operator) {
	if n := p.nodes[to-1]; len(n.orders) < maxOrders {
		n.orders = append(n.orders, order)
	}
}

// evictStrays tells nodes of replicas that were removed, or merged away, behind their backs.
func (p *placer) evictStrays(reports []*admin.Report, c *admin.View, byID map[kv.RangeID]*api.ReplicaStatus) {
	for _, report := range reports {
		if report == nil {
			continue
		}
		for _, r := range report.Replicas {
			own, best := r.Route.Desc, byID[r.Route.Desc.ID]
			if best == nil {
				best = c.At(own.Span.Start)
			}
			if best == nil || best.Route.Desc.Generation <= own.Generation {
				continue
			}
			self, _ := own.Members.On(report.Node)
			if _, member := best.Route.Desc.Members.Get(self.Replica); !member || best.Route.Desc.ID != own.ID {
				p.order(report.Node, api.Operator{Kind: api.RemoveStaleReplica, Desc: best.Route.Desc})
			}
		}
	}
}

func placementRange(r *api.ReplicaStatus) placement.Range {
	desc := r.Route.Desc
	pr := placement.Range{
		ID: desc.ID, Voters: desc.Members.Voters(), Unsettled: !desc.Members.Stable(), Manual: desc.Manual,
		Lagging: r.Lagging, Target: r.Target, Busy: r.Busy, Pinned: r.Pinned, Cold: r.Cold, Bytes: r.Bytes, Load: r.Load,
	}
	if r.Leading {
		pr.Leader = r.Route.Leader
	}
	return pr
}
