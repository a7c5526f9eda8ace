package replica

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/consistency"
)

const (
	// comparisonLasts is how long after a comparison the range may be copied without another,
	// and how soon one that found a fault is repeated.
	comparisonLasts = time.Minute
	// followerGrace is how long a copy waits for live voters to start following a new leader.
	followerGrace = time.Second
)

// comparisonSchedule decides when a leader compares its range's replicas, and remembers
// what the last comparison found. Package rangeops has the protocol.
type comparisonSchedule struct {
	// due is when the next periodic comparison begins, as worked out for period.
	due    time.Time
	period time.Duration
	// queued and requested are set while a periodic or an urgent one has yet to begin.
	queued, requested bool
	running           int
	ended             time.Time
	// failed is set if the last one found a fault, or could not be made.
	failed bool
	// disputed is set from when the leader's digest is contradicted until a majority shares it.
	disputed bool
}

// nextTurn returns a range's first turn after now. Turns follow from the clock and the ID
// alone, so no restart or change of leader puts one off. Multiples of the golden ratio
// spread the ranges' turns evenly over the period.
func nextTurn(id kv.RangeID, period time.Duration, now time.Time) time.Time {
	_, phase := math.Modf(float64(id) * math.Phi)
	turn := now.Truncate(period).Add(time.Duration(phase * float64(period)))
	if turn.After(now) {
		return turn
	}
	return turn.Add(period)
}

// takeTurn reports whether a periodic comparison is due, and if so counts it as queued.
func (c *comparisonSchedule) takeTurn(id kv.RangeID, now time.Time, period time.Duration) bool {
	if c.period != period {
		c.period = period
		c.due = nextTurn(id, period, now)
	}
	repeat := (c.failed || c.disputed) && c.running == 0 && !c.recent(now)
	if c.queued || (now.Before(c.due) && !repeat) {
		return false
	}
	c.queued = true
	c.due = nextTurn(id, period, now)
	return true
}

func (c *comparisonSchedule) recent(now time.Time) bool { return now.Sub(c.ended) < comparisonLasts }

// Comparison reports the progress of one comparison to its leader. Its methods do not block.
type Comparison struct {
	exec     executor
	member   *member
	schedule *comparisonSchedule
	activity *activity
}

func (c Comparison) begin(periodic bool) {
	c.exec.post(func() {
		c.schedule.running++
		c.schedule.requested = false
		c.schedule.queued = c.schedule.queued && !periodic
	})
}

// SetDisputed says whether a majority has failed to agree with the leader's replica.
// While that is so, the replica is not copied.
func (c Comparison) SetDisputed(disputed bool) {
	c.exec.post(func() {
		if c.schedule.disputed != disputed {
			c.schedule.disputed = disputed
			c.activity.markChanged(c.member)
		}
	})
}

// End must be called once. A comparison that has failed is repeated soon.
func (c Comparison) End(failed bool) {
	c.exec.post(func() {
		c.schedule.running--
		c.schedule.ended = c.exec.tasks.Now()
		c.schedule.failed = failed
	})
}

// copyGuard keeps a replica from being copied before it has been compared with the others.
// A wrong replica and its copy could outvote a right one.
type copyGuard struct {
	self kv.NodeID
	exec executor
	ops  RangeOps
}

// await runs on a task. It blocks until r may be copied to a node, or says why it may not.
func (g *copyGuard) await(ctx context.Context, r *replica, to kv.NodeID) error {
	graceEnds := g.exec.tasks.Now().Add(followerGrace)
	return g.exec.poll(ctx, func() (bool, error) { return g.check(r, to, graceEnds) })
}

// check reports whether r may be copied now, and starts a comparison if one is needed. None
// can be made while the range has no majority without the node that waits for the copy.
func (g *copyGuard) check(r *replica, to kv.NodeID, graceEnds time.Time) (bool, error) {
	l, members := r.leader, r.state.Desc.Members
	now, lagging := g.exec.tasks.Now(), r.group.Lagging()
	live := func(m kv.Member) bool { return m.Node != to && g.exec.host.Live(m.Node) }
	following := func(m kv.Member) bool { return live(m) && !slices.Contains(lagging, m.Node) }
	switch leaderNode := r.group.Status().Leader; {
	case r.quarantine != nil:
		return false, ErrQuarantined
	case l != nil && l.comparisons.disputed:
		return false, ErrDisputed
	case len(consistency.Voters(members)) == 1 || !members.Quorum(live):
		return true, nil
	case leaderNode != 0 && leaderNode != g.self:
		return false, ErrNotLeader
	case l == nil || !members.Quorum(following):
		return !now.Before(graceEnds), nil
	case l.comparisons.recent(now):
		return true, nil
	}
	if l.comparisons.running == 0 && !l.comparisons.requested {
		l.comparisons.requested = true
		g.ops.Compare(l.handle)
	}
	return false, nil
}
