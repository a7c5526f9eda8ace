package node

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/admin"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/consistency"
	ranges "github.com/shardd/shardd/range"
)

// A leader compares its range's replicas once in each period, when a user checks them,
// and before the range is copied:
//
//  1. It logs a Checksum, and each replica digests its contents at that index.
//  2. It collects the digests of the voters that are keeping up, and waits for the
//     others only if it needs them for a majority.
//  3. It has those that differ from a majority quarantined, which may include its own.
//
// Nothing of this is stored. If it is cut short, the next comparison finds the same.

const (
	// comparisonLasts is how long a comparison vouches for snapshots, and how soon one
	// that found a fault is repeated.
	comparisonLasts = time.Minute
	// comparisonRest is how many times as long as a periodic comparison took, the next waits.
	comparisonRest = 3
	// followerGrace is how long a snapshot waits for live voters to start following a new leader.
	followerGrace = time.Second
)

var errDisputed = errors.New("no majority of the range's replicas agrees with this one")

// comparisons is what a leader knows of them. It belongs to the loop.
type comparisons struct {
	// due is when the next periodic one begins, as worked out for period.
	due    time.Time
	period time.Duration
	queued bool

	running int
	ended   time.Time
	// failed is set if the last one found a fault, or could not be made.
	failed bool
	// disputed is set from when the leader's digest is contradicted until a majority shares it.
	disputed bool
}

// nextComparison returns a range's first turn after now. Turns follow from the clock and
// the ID alone, so no restart or change of leader puts one off, and the ranges' turns are
// spread evenly over the period.
func nextComparison(id kv.RangeID, period time.Duration, now time.Time) time.Time {
	_, phase := math.Modf(float64(id) * math.Phi)
	turn := now.Truncate(period).Add(time.Duration(phase * float64(period)))
	if turn.After(now) {
		return turn
	}
	return turn.Add(period)
}

// tendComparisons queues the periodic comparison when it is due. One task runs a node's queue.
func (l *leader) tendComparisons(now time.Time, period time.Duration, queue *sched.Queue[func()]) {
	c := &l.comparisons
	if c.period != period {
		c.period, c.due = period, nextComparison(l.replica.id, period, now)
	}
	repeat := (c.failed || c.disputed) && c.running == 0 && now.Sub(c.ended) >= comparisonLasts
	if c.queued || (now.Before(c.due) && !repeat) {
		return
	}
	c.queued, c.due = true, nextComparison(l.replica.id, period, now)
	queue.Push(func() {
		ctx, began := l.tasks.Context(), l.tasks.Now()
		l.host.Do(func() { c.running++ })
		l.compare(ctx)
		l.host.Do(func() { c.queued = false })
		sched.Sleep(ctx, l.tasks, min(comparisonRest*l.tasks.Now().Sub(began), period))
	}, 0)
}

// checksum answers a user's check, which collects the digests too.
func (l *leader) checksum(ctx context.Context, _ api.None) (api.ChecksumStarted, error) {
	started, err := l.logChecksum()
	if err == nil {
		l.host.Do(func() { l.comparisons.running++ })
		l.tasks.Go(func() { l.judge(ctx, started) })
	}
	return started, err
}

func (l *leader) logChecksum() (api.ChecksumStarted, error) {
	e, err := commit(l, ranges.Checksum{})
	if err != nil {
		return api.ChecksumStarted{}, err
	}
	return api.ChecksumStarted{Desc: e.State.Desc, Index: e.State.Applied.Index}, nil
}

// compare waits while it makes a comparison that has been counted as running.
func (l *leader) compare(ctx context.Context) {
	if started, err := l.logChecksum(); err == nil {
		l.judge(ctx, started)
	} else {
		l.host.Do(func() { l.comparisons.end(l.tasks.Now(), true) })
	}
}

// judge waits while it collects the digests and acts on them, even if the term ends.
func (l *leader) judge(ctx context.Context, started api.ChecksumStarted) {
	lagging, _ := whileLeading(l, l.replica.group.Lagging)
	voters := consistency.Voters(started.Desc.Members)
	following := slices.DeleteFunc(slices.Clone(voters), func(n kv.NodeID) bool { return slices.Contains(lagging, n) })
	result := admin.CompareReplicas(ctx, l.db, started, following)
	if result.Disputed() && len(following) < len(voters) {
		result = admin.CompareReplicas(ctx, l.db, started, voters)
	}
	err := result.Err()
	faulty := err != nil && !errors.Is(err, consistency.ErrIncomplete)
	if faulty {
		l.log.Error("replicas differ or are damaged", "range", started.Desc.ID, "finding", err)
	} else {
		l.log.Debug("replicas compared", "range", started.Desc.ID, "failure", err)
	}

	wrong := result.Wrong()
	disputed := result.Disputed() || slices.Contains(wrong, l.self.Node)
	if disputed || result.Decided() {
		l.host.Do(func() { l.setDisputed(disputed) })
	}
	for _, node := range wrong {
		_, _ = client.InvokeNode(ctx, l.db, node, api.Quarantine, started) // or the next comparison will
	}
	l.host.Do(func() { l.comparisons.end(l.tasks.Now(), faulty) })
}

func (l *leader) setDisputed(disputed bool) {
	if l.comparisons.disputed != disputed {
		l.comparisons.disputed = disputed
		l.replica.touch()
	}
}

func (c *comparisons) end(now time.Time, failed bool) {
	c.running--
	c.ended, c.failed = now, failed
}

// vouch waits until the replica may be copied to a node, or says why it may not. Were a
// wrong replica copied, it and its copy could outvote a right one.
func (r *replica) vouch(ctx context.Context, to kv.NodeID) error {
	t := r.table
	graceEnds := t.tasks.Now().Add(followerGrace)
	for pause := time.Millisecond; ; pause = min(2*pause, relocatePoll) {
		wait, err := onLoop(t.env, func() (bool, error) { return r.awaitsComparison(to, graceEnds) })
		if !wait || err != nil {
			return err
		}
		if !sched.Sleep(ctx, t.tasks, pause) {
			return errStopped
		}
	}
}

// awaitsComparison starts a comparison if one is needed. None can be made while the
// range has no majority but with the replica that is waiting for the copy.
func (r *replica) awaitsComparison(to kv.NodeID, graceEnds time.Time) (bool, error) {
	t, l, members := r.table, r.leader, r.state.Desc.Members
	now, lagging := t.tasks.Now(), r.group.Lagging()
	live := func(m kv.Member) bool { return m.Node != to && t.host.Live(m.Node) }
	following := func(m kv.Member) bool { return live(m) && !slices.Contains(lagging, m.Node) }
	switch leader := r.group.Status().Leader; {
	case r.quarantine != nil:
		return false, errQuarantined
	case l != nil && l.comparisons.disputed:
		return false, errDisputed
	case len(consistency.Voters(members)) == 1 || !members.Quorum(live):
		return false, nil
	case leader != 0 && leader != t.self.Node:
		return false, errNotLeader
	case l == nil || !members.Quorum(following):
		return now.Before(graceEnds), nil
	case now.Sub(l.comparisons.ended) < comparisonLasts:
		return false, nil
	}
	if l.comparisons.running == 0 {
		l.comparisons.running++
		t.tasks.Go(func() { l.compare(t.tasks.Context()) })
	}
	return true, nil
}
