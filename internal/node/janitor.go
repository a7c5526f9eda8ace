package node

import (
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
)

// janitorRound is under a router's patience, so a request that waits is answered in time.
const janitorRound = 500 * time.Millisecond

// janitor does for all of a node's leaders whatever depends on time, so that none
// has a timer. Work that reads a whole range is queued for a task of its kind.
type janitor struct {
	*env
	table  *table
	splits *sched.Queue[func()]
	sweeps *sweeper
}

func startJanitor(e *env, t *table) {
	j := &janitor{e, t, startWorker(e), &sweeper{jobs: startWorker(e)}}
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

func (j *janitor) round(last time.Time) time.Time {
	now, set := j.tasks.Now(), j.settings.Load()
	j.table.ordered.Scan(func(id kv.RangeID, r *replica) bool {
		l := r.leader
		if l == nil || id == kv.SystemRange {
			return true
		}
		l.lockWaits.end()
		l.claims.tend()
		l.barriers.tend(now)
		l.marks.tend(l)
		l.settler.tend(l)
		l.tendMerge()
		if set != nil { // what users can turn off must wait until their choice is known
			if l.meter.tend(now, max(now.Sub(last), janitorRound), set, r.state.Bytes == 0) {
				j.table.version++
			}
			l.tendSplit(set, j.splits)
			l.collector.tend(l, now, set.History, j.sweeps)
		}
		return true
	})
	return now
}
