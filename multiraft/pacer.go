package multiraft

import "time"

const (
	// pausePerEntry is what a wait can save in processor time, for each group in the round.
	pausePerEntry = 400 * time.Microsecond
	// A wait may also last this part of the time that a commit takes anyway.
	commitTimeDivisor = 8
	maxPause          = 100 * time.Millisecond
	// A commit is late once it has taken twice as long as the last, and this much more.
	lateMargin = time.Millisecond
)

// pacer spaces out rounds of proposals, so that each entry carries more commands.
//
// An entry costs several times what one more command in it does, and many groups dilute a
// node's commands over many entries. So after a round of proposals the next waits for it to
// commit, which takes long only if the node is overworked or its peers are far away. For the
// latter's sake the wait is bounded: by what it can save in processor time, or else by a small
// part of what a commit takes anyway, which keeps frames large when bandwidth is short. A lone
// caller never waits, since its last command has committed.
type pacer struct {
	runtime Runtime

	// round numbers the latest round, and uncommitted counts its groups that have yet to commit.
	round       uint64
	uncommitted int
	// until is when the next round may start, even if they have not.
	until time.Time

	// One proposal at a time is timed, and commitTime is what the last one took.
	timed      *proposals
	timedIndex Index
	timedAt    time.Time
	commitTime time.Duration
}

// proposals is what a leader knows of its own entries.
type proposals struct {
	// last is the leader's last entry, including those that raft has yet to hand to the log.
	last Index
	// urgent is the index up to which followers are told of commits at once.
	urgent Index
	// round is the pacer's round in which the group proposed, until that has committed.
	round uint64
}

// delays reports whether the next round must wait.
func (p *pacer) delays(now time.Time) bool { return p.uncommitted > 0 && now.Before(p.until) }

// lateAt returns when the proposal that is being timed counts as late, or zero if there is none.
func (p *pacer) lateAt() time.Time {
	if p.timed == nil {
		return time.Time{}
	}
	return p.timedAt.Add(2*p.commitTime + lateMargin)
}

// runRound has each group propose what it has gathered.
func (p *pacer) runRound(groups []*Group, now time.Time) {
	p.round++
	p.uncommitted = 0
	for _, g := range groups {
		if !g.proposeGathered() {
			continue
		}
		g.proposals.round = p.round
		p.uncommitted++
		// The timed proposal may never commit.
		if p.timed == nil || now.Sub(p.timedAt) > commitTimeDivisor*maxPause {
			p.timed = &g.proposals
			p.timedIndex = g.proposals.last
			p.timedAt = now
		}
	}
	pause := max(time.Duration(p.uncommitted)*pausePerEntry, p.commitTime/commitTimeDivisor)
	p.until = now.Add(min(pause, maxPause))
}

// noteCommit takes in a group's commit index.
func (p *pacer) noteCommit(group *proposals, commit Index) {
	if group == p.timed && commit >= p.timedIndex {
		p.timed = nil
		p.commitTime = p.runtime.Now().Sub(p.timedAt)
	}
	if group.round == p.round && commit >= group.last && p.uncommitted > 0 {
		group.round = 0
		p.uncommitted--
	}
}
