package placement

import (
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
)

const maxTransfers = 256 // in one plan

// Plan returns the moves that should start now, most urgent first and at most
// one for each range. It does not modify v, and equal views give equal plans.
//
// Plan remembers nothing, so a lost move is simply planned again. It comes to
// rest because each rule moves only for a strict gain, and keeps what the rules
// before it have gained.
func Plan(v *View) []Move {
	p := newPlanner(v)
	p.repair()
	p.spread()
	p.evacuateLeaders()
	p.merge()
	p.balanceReplicas()
	p.balanceLeaders()
	return p.moves
}

// A slot is a range's place in the view: the system range, then the user
// ranges in key order.
type slot int32

const (
	systemSlot slot = iota
	firstUserSlot
)

// status says which moves a range is open to. Each level includes those below.
type status uint8

const (
	// closed ranges have no live leader, or already have a move in this plan.
	closed status = iota
	// occupied ranges are splitting, merging or relocating.
	occupied
	// idle ranges can start a move.
	idle
	// sound ranges are settled too, with every voter on a usable node.
	sound
)

// planner builds one plan. Its tallies show the cluster as it will be once the
// relocations under way, and the moves planned so far, have finished.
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
		p.tally(s, voters, r.Leader, +1)
	}
	p.rank()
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
		return closed
	case r.Busy || r.Target != nil:
		return occupied
	case r.Unsettled || !p.all(r.Voters, (*node).usable):
		return idle
	}
	return sound
}

// budget is how many more relocations may start.
func (p *planner) budget() int { return p.view.MaxMoves - p.relocations }

// tally adds a range to its nodes' totals, or with sign -1 takes it off. A
// leader that is not among the voters is on its way out, and counts for nobody.
func (p *planner) tally(s slot, voters []kv.NodeID, leader kv.NodeID, sign int) {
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
	p.tally(s, r.Voters, r.Leader, -1)
	p.tally(s, voters, r.Leader, +1)
	p.rank()
	p.relocations++
	p.status[s] = closed
	p.moves = append(p.moves, Move{Kind: Relocate, Range: r.ID, Voters: voters, Reason: reason})
}

// replace plans a Relocate that moves one replica.
func (p *planner) replace(s slot, from, to *node, reason string) {
	voters := slices.Clone(p.at(s).Voters)
	voters[slices.Index(voters, from.ID)] = to.ID
	p.relocate(s, voters, reason)
}

func (p *planner) transfer(s slot, to *node, reason string) {
	r := p.at(s)
	p.tally(s, r.Voters, r.Leader, -1)
	p.tally(s, r.Voters, to.ID, +1)
	p.transfers++
	p.status[s] = closed
	p.moves = append(p.moves, Move{Kind: Transfer, Range: r.ID, Leader: to.ID, Reason: reason})
}
