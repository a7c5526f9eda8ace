package multiraft

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
)

// An entry costs several times what one more command in it does, and many groups
// dilute a node's commands over many entries. So after a round of proposals the
// next waits for it to commit, which takes long only if the node is overworked or
// its peers are far away. For the latter's sake the wait is bounded: by what it
// can save in processor time, or else by a small part of what a commit takes anyway,
// which keeps frames large when bandwidth is short. A lone caller never waits: its
// last command has committed.
const (
	pausePerEntry = 400 * time.Microsecond
	lagShare      = 8
	maxPause      = 100 * time.Millisecond
)

// pacer is the latest round of proposals.
type pacer struct {
	round uint64
	open  int // its groups that have yet to commit
	until time.Time

	// One proposal at a time is timed, and lag is what the last took to commit.
	timed   *Group
	index   kv.Index
	timedAt time.Time
	lag     time.Duration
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
		if g.proposed == before {
			continue
		}
		g.round = p.round
		p.open++
		if p.timed == nil || now.Sub(p.timedAt) > lagShare*maxPause { // it may never commit
			p.timed, p.index, p.timedAt = g, g.proposed, now
		}
	}
	p.until = now.Add(min(max(time.Duration(p.open)*pausePerEntry, p.lag/lagShare), maxPause))
}

// note takes in a group's commit index.
func (p *pacer) note(g *Group) {
	commit := g.log.hard.Commit
	if g == p.timed && commit >= p.index {
		p.timed, p.lag = nil, g.host.tasks.Now().Sub(p.timedAt)
	}
	if g.round == p.round && commit >= g.proposed && p.open > 0 {
		g.round = 0
		p.open--
	}
}
