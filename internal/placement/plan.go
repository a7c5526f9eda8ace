package placement

import (
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
)

const maxTransfers = 256 // in one plan

// Plan returns the moves that should start now, most urgent first and at most
// one for each range. It does not modify v, and equal views give equal plans.
//
// Plan remembers nothing, so a lost move is simply planned again. It converges
// because each rule moves only for a strict gain, and keeps what the rules
// before it have gained.
func Plan(v *View) []Move {
	p := newPlanner(v)
	repair(p)
	spreadOverZones(p)
	evacuateLeaders(p)
	mergeColdRanges(p)
	balanceReplicas(p)
	balanceLeaders(p)
	return p.moves
}

// A slot is a range's place in the view: the system range, then the user
// ranges in key order.
type slot int32

const (
	systemSlot slot = iota
	firstUserSlot
)

// status says which moves a range may make.
type status uint8

const (
	// statusImmovable ranges have no live leader, or already have a move in this plan.
	statusImmovable status = iota
	// statusBusy ranges are splitting, merging or relocating. Only their leadership can move.
	statusBusy
	// statusUnhealthy ranges can start a move, and have a learner, a joint configuration
	// or a voter on a node that is not usable.
	statusUnhealthy
	// statusHealthy ranges can start a move, and have only voters, all on usable nodes.
	statusHealthy
)

// planner is one plan under construction, on the goroutine that called Plan. Each rule is a
// function that reads it and adds moves to it. Its nodes' totals show the cluster as it will be
// once the relocations under way, and the moves planned so far, have finished.
type planner struct {
	*cluster
	view   *View
	status []status // by slot
	moves  []Move

	relocations int // under way or planned
	transfers   int // planned
}

func newPlanner(v *View) *planner {
	p := &planner{cluster: newCluster(v.Nodes), view: v, status: make([]status, len(v.Ranges)+1)}
	for s := range p.end() {
		r := p.at(s)
		p.status[s] = p.statusOf(r)
		voters := r.Voters
		if r.Target != nil {
			voters = r.Target
			p.relocations++
		}
		p.addToTotals(s, voters, r.Leader, +1)
	}
	p.sortByReplicas()
	return p
}

func (p *planner) end() slot { return slot(len(p.status)) }

func (p *planner) at(s slot) *Range {
	if s == systemSlot {
		return &p.view.System
	}
	return &p.view.Ranges[s-firstUserSlot]
}

func (p *planner) statusOf(r *Range) status {
	switch {
	case p.node(r.Leader).Health != Live:
		return statusImmovable
	case r.Busy || r.Target != nil:
		return statusBusy
	case r.Reconfiguring || !p.all(r.Voters, (*node).usable):
		return statusUnhealthy
	}
	return statusHealthy
}

func (p *planner) canStartMove(s slot) bool {
	return p.status[s] == statusUnhealthy || p.status[s] == statusHealthy
}

// relocationsLeft is how many more relocations may start.
func (p *planner) relocationsLeft() int { return p.view.MaxMoves - p.relocations }

// addToTotals adds a range to its nodes' totals, or subtracts it if sign is -1. A leader that is
// not among the voters is about to be removed, and is not counted.
func (p *planner) addToTotals(s slot, voters []kv.NodeID, leader kv.NodeID, sign int) {
	if s == systemSlot {
		return
	}
	r := p.at(s)
	for _, id := range voters {
		n := p.node(id)
		n.replicas += sign
		n.bytes += int64(sign) * r.Bytes
		if id == leader {
			n.leaders += sign
			n.load += float64(sign) * r.Load
		}
	}
}

// relocate plans a Relocate, and takes ownership of voters.
func (p *planner) relocate(s slot, voters []kv.NodeID, reason string) {
	r := p.at(s)
	slices.Sort(voters)
	p.addToTotals(s, r.Voters, r.Leader, -1)
	p.addToTotals(s, voters, r.Leader, +1)
	p.sortByReplicas()
	p.relocations++
	p.status[s] = statusImmovable
	p.moves = append(p.moves, Move{Kind: Relocate, Range: r.ID, Voters: voters, Reason: reason})
}

// replace plans a Relocate that moves one replica.
func (p *planner) replace(s slot, from, to *node, reason string) {
	voters := slices.Clone(p.at(s).Voters)
	voters[slices.Index(voters, from.ID)] = to.ID
	p.relocate(s, voters, reason)
}

// swapLeaders plans the two transfers that exchange the leaders of two ranges.
func (p *planner) swapLeaders(a, b slot) {
	p.transfer(a, p.node(p.at(b).Leader), swapReason)
	p.moves[len(p.moves)-1].Swap = true
	p.transfer(b, p.node(p.at(a).Leader), swapReason)
	p.moves[len(p.moves)-1].Swap = true
}

func (p *planner) transfer(s slot, to *node, reason string) {
	r := p.at(s)
	p.addToTotals(s, r.Voters, r.Leader, -1)
	p.addToTotals(s, r.Voters, to.ID, +1)
	p.transfers++
	p.status[s] = statusImmovable
	p.moves = append(p.moves, Move{Kind: Transfer, Range: r.ID, Leader: to.ID, Reason: reason})
}
