package multiraft

import "time"

// An entry costs several times what one more command in it does, and many groups
// dilute a node's commands over many entries. So after a round of proposals the
// next waits for it to commit, which takes long only if the node is overworked or
// its peers are far away. For the latter's sake the wait is bounded, in proportion
// to what it can save. A lone caller never waits: its last command has committed.
const (
	pausePerEntry = 400 * time.Microsecond
	maxPause      = 25 * time.Millisecond
)

// pacer is the latest round of proposals.
type pacer struct {
	round uint64
	open  int // its groups that have yet to commit
	until time.Time
}

func (p *pacer) holds(now time.Time) bool { return p.open > 0 && now.Before(p.until) }

// run is a round: it has each group propose what it has gathered.
func (p *pacer) run(groups []*Group, now time.Time) {
	p.round++
	p.open = 0
	for _, g := range groups {
		before := g.proposed
		if !g.stopped {
			g.handler.Propose()
		}
		if g.proposed != before {
			g.round = p.round
			p.open++
		}
	}
	p.until = now.Add(min(time.Duration(p.open)*pausePerEntry, maxPause))
}

// committed notes that a group has nothing left to commit.
func (p *pacer) committed(g *Group) {
	if g.round == p.round && p.open > 0 {
		g.round = 0
		p.open--
	}
}
