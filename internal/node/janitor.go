package node

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// janitorRound is under a router's patience, so a request that waits is answered in time.
	janitorRound = 500 * time.Millisecond
	// A range that nothing has stirred for stirredRounds is tended only in every fullRound.
	stirredRounds = 10
	fullRound     = 6
)

// janitor does for all of a node's leaders whatever depends on time, so that none
// has a timer. Work that reads a whole range is queued for a task of its kind.
type janitor struct {
	*env
	table       *table
	splits      *sched.Queue[func()]
	sweeps      *sweeper
	comparisons *sched.Queue[func()]
	rounds      int
}

func startJanitor(e *env, t *table) {
	j := &janitor{env: e, table: t, splits: startWorker(e), sweeps: &sweeper{jobs: startWorker(e)}, comparisons: startWorker(e)}
	e.tasks.Go(func() {
		for last := e.tasks.Now(); sched.Sleep(e.tasks.Context(), e.tasks, janitorRound); {
			last, _ = onLoop(e, func() (time.Time, error) { return j.round(last), nil })
		}
	})
}

func startWorker(e *env) *sched.Queue[func()] {
	jobs := sched.NewQueue[func()](e.tasks)
	e.tasks.Go(func() {
		for ctx := e.tasks.Context(); ctx.Err() == nil; {
			for _, job := range jobs.Take(ctx, sched.Forever) {
				job()
			}
		}
	})
	return jobs
}

// stir has the janitor tend the replica in each of its next rounds.
func (r *replica) stir() {
	if r.stirred == 0 {
		r.table.stirred = append(r.table.stirred, r)
	}
	r.stirred = stirredRounds
}

func (j *janitor) round(last time.Time) time.Time {
	t, now := j.table, j.tasks.Now()
	elapsed := max(now.Sub(last), janitorRound)
	j.rounds++
	if j.rounds%fullRound == 0 {
		t.ordered.Scan(func(_ kv.RangeID, r *replica) bool {
			j.tend(r, now, elapsed)
			return true
		})
	} else {
		for _, r := range t.stirred {
			j.tend(r, now, elapsed)
		}
	}
	t.stirred = slices.DeleteFunc(t.stirred, func(r *replica) bool {
		r.stirred--
		return r.stirred == 0
	})
	return now
}

func (j *janitor) tend(r *replica, now time.Time, elapsed time.Duration) {
	r.tendQuarantine()
	l := r.leader
	if l == nil {
		return
	}
	if len(l.lagged) > 0 || !r.group.Quiesced() { // asleep, only followers that are down lag
		l.lagging()
	}
	l.tendComparisons(now, j.current().CheckEvery, j.comparisons)
	if r.id == kv.SystemRange {
		return
	}
	l.lockWaits.end()
	for _, c := range l.claims.revokeOverdue(j.current().ClaimTimeout) {
		j.log.Warn("a transaction that kept writers waiting lost its claim", "range", r.id, "keys", c.spans.Hull())
	}
	l.claims.tend()
	l.barriers.tend(now)
	l.marks.tend(l)
	l.settler.tend(l)
	l.tendMerge()
	if set := j.settings.Load(); set != nil { // what users can turn off must wait until their choice is known
		rate, cold := l.meter.rate, l.meter.cold
		l.meter.tend(now, elapsed, set, r.state.Bytes == 0)
		if l.meter.rate != rate || (l.meter.cold != cold && !r.fenced()) {
			r.touch()
		}
		l.tendSplit(set, j.splits)
		l.collector.tend(l, now, set.History, j.sweeps)
	}
}

// fenced reports whether users have cut the range off on both sides, so that being
// cold cannot make it merge. That lasts until the range itself changes.
func (r *replica) fenced() bool {
	desc := r.state.Desc
	right, _ := r.table.byStart.Get(string(desc.Span.End))
	return desc.Manual && right != nil && right.state.Desc.Manual
}
