// Package expiry has a node log the expiry of keys, in the ranges that it leads. It decides
// only when to try: package ranges deletes a key if the log shows it to be due.
//
// A [Scheduler] keeps the ranges that have deadlines in the order of their next one, and has
// one timer for all. When a range's turn comes, a task sweeps it. A range without deadlines
// costs one seek when its leader's term begins, and then nothing.
package expiry

import (
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/store"
)

const (
	// minWait lets the keys that come due one after another share an entry of the log.
	minWait = 50 * time.Millisecond
	// maxWait bounds how late a jump of the cluster's clocks is noticed.
	maxWait = time.Minute
	// agendaBytes is the memory that a node's agendas share, and minAgendaBytes the least that one gets.
	agendaBytes    = 32 << 20
	minAgendaBytes = 4 << 10
)

// Scheduler implements replica.Expirer. It is safe for concurrent use.
type Scheduler struct {
	tasks   *sched.Group
	sweeper *sweeper
	changed sched.Signal

	mu sync.Mutex
	// led has the ranges that may have deadlines. A range that is missing has none.
	led map[*replica.Handle]*ledRange
	// queue has those of them that are not being swept, by their turn.
	queue *btree.BTreeG[*ledRange]
}

// ledRange is one term of leading a range. The scheduler's mutex guards all but the agenda.
type ledRange struct {
	leader *replica.Handle
	agenda *agenda
	// turn is when it is next swept, and turnFor the deadline for which that was planned.
	turn     time.Time
	turnFor  kv.WallTime
	sweeping bool
	// prune is set if garbage collection may have left deadlines that no version needs.
	prune bool
}

// StartScheduler returns a scheduler that lives as long as tasks.
func StartScheduler(tasks *sched.Group, engine store.Engine, c *client.Client, clock *Clock) *Scheduler {
	byTurn := func(a, b *ledRange) bool {
		return a.turn.Before(b.turn) || (a.turn.Equal(b.turn) && a.leader.RangeID() < b.leader.RangeID())
	}
	s := &Scheduler{
		tasks:   tasks,
		sweeper: newSweeper(tasks, engine, c, clock),
		changed: tasks.NewSignal(),
		led:     map[*replica.Handle]*ledRange{},
		queue:   btree.NewBTreeGOptions(byTurn, btree.Options{NoLocks: true}),
	}
	tasks.Go(s.run)
	return s
}

// Lead implements replica.Expirer.
func (s *Scheduler) Lead(h *replica.Handle, notBefore time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.led[h] = &ledRange{leader: h, agenda: newAgenda()}
	s.plan(s.led[h], notBefore, unknown)
}

// Follow implements replica.Expirer.
func (s *Scheduler) Follow(h *replica.Handle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.led[h]; r != nil && !r.sweeping {
		s.queue.Delete(r)
	}
	delete(s.led, h)
}

// Applied implements replica.Expirer.
func (s *Scheduler) Applied(h *replica.Handle, e *apply.Effect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.led[h]
	if r == nil && len(e.Deadlines) == 0 && e.Absorbed == 0 {
		return
	}
	if r == nil {
		r = &ledRange{leader: h, agenda: newAgenda()}
		s.led[h] = r
	}
	r.agenda.add(e.Deadlines...)
	r.prune = r.prune || e.Collected
	if e.Absorbed != 0 {
		r.agenda.forget()
	}
	if next := r.agenda.next(); !r.sweeping && next != 0 && (r.turnFor == 0 || next < r.turnFor) {
		s.queue.Delete(r)
		s.plan(r, s.tasks.Now(), next)
	}
}

// plan queues a range that is not queued.
func (s *Scheduler) plan(r *ledRange, turn time.Time, deadline kv.WallTime) {
	r.turn, r.turnFor = turn, deadline
	s.queue.Set(r)
	if first, _ := s.queue.Min(); first == r {
		s.changed.Notify()
	}
}

func (s *Scheduler) run() {
	for ctx := s.tasks.Context(); ctx.Err() == nil; {
		s.changed.Wait(ctx, s.startSweeps())
	}
}

// startSweeps starts those whose turn has come, and returns the time until the next.
func (s *Scheduler) startSweeps() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	for now := s.tasks.Now(); s.queue.Len() > 0; {
		r, _ := s.queue.Min()
		if wait := r.turn.Sub(now); wait > 0 && wait <= maxWait { // a longer one means that the clock has gone back
			return wait
		}
		s.queue.PopMin()
		job := sweepJob{leader: r.leader, agenda: r.agenda, prune: r.prune, maxBytes: max(agendaBytes/len(s.led), minAgendaBytes)}
		r.sweeping, r.prune = true, false
		s.tasks.Go(func() { s.finish(r, s.sweeper.sweep(job)) })
	}
	return sched.Forever
}

// finish plans a range's next turn, after a sweep that ended at some time. That is zero if it is not known.
func (s *Scheduler) finish(r *ledRange, now kv.WallTime) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.sweeping = false
	next := r.agenda.next()
	if s.led[r.leader] != r || next == 0 {
		delete(s.led, r.leader)
		return
	}
	wait := minWait
	if now != 0 {
		wait = min(max(now.Until(next), minWait), maxWait)
	}
	s.plan(r, s.tasks.Now().Add(wait), next)
}
