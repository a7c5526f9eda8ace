package multiraft

import (
	"github.com/shardd/shardd/internal/base/sched"
)

// stallTicks is how long a stage may spend on one batch before the node counts
// as stalled, and falls silent so that others take over its groups.
const stallTicks = 50

// stages is the two goroutines that do a host's disk work, as the loop sees them.
type stages struct {
	writer     *logStage
	applier    *applyStage
	maxBacklog int
}

// tick reports whether either stage has stalled.
func (s *stages) tick() (stalled bool) { return max(s.writer.tick(), s.applier.tick()) > stallTicks }

// backlogged reports that the stages are so far behind that they take no more from leaders.
func (s *stages) backlogged() bool { return s.writer.backlog+s.applier.backlog > s.maxBacklog }

// groupJobs is one group's jobs in the stages, and what waits for them to end.
type groupJobs struct {
	// writing and applying count the jobs that have been added and are not yet done.
	writing, applying int
	// appliesDeferred is set while the apply stage is deferring some of them.
	appliesDeferred bool
	// deferredSnapshot is to be restored once no apply is under way.
	deferredSnapshot *Snapshot
	// onDrained is to be called once a stopped group has no job left.
	onDrained func()
}

func (j *groupJobs) idle() bool { return j.writing == 0 && j.applying == 0 }

// stage does jobs on a goroutine of its own, in order and one batch at a time. Jobs that come
// while it is busy form the next batch. Only run and work are not called on the loop.
type stage[Job any] struct {
	tasks   *sched.Group
	loop    *sched.Queue[func()]
	batches *sched.Queue[[]Job]
	// work runs on the stage, and returns what the loop must do next.
	work func([]Job) (done func(), err error)

	// next is the batch that is forming, and spare the memory of an earlier one.
	next, spare []Job
	busy        bool
	// busyTicks is how long the current batch has taken, and lastTicks how long the last took.
	busyTicks, lastTicks int
}

func newStage[Job any](tasks *sched.Group, loop *sched.Queue[func()], work func([]Job) (func(), error)) stage[Job] {
	return stage[Job]{tasks: tasks, loop: loop, batches: sched.NewQueue[[]Job](tasks), work: work}
}

// start hands the next batch to the stage, if it is free.
func (s *stage[Job]) start() {
	if s.busy || len(s.next) == 0 {
		return
	}
	s.batches.Push(s.next, 0)
	s.busy = true
	s.next = s.spare
	s.spare = nil
}

// tick returns how many ticks the current batch has taken.
func (s *stage[Job]) tick() int {
	if s.busy {
		s.busyTicks++
	}
	return s.busyTicks
}

// run is the stage's goroutine. An error stops the host.
func (s *stage[Job]) run() {
	ctx := s.tasks.Context()
	for ctx.Err() == nil {
		for _, jobs := range s.batches.Take(ctx, sched.Forever) {
			done, err := s.work(jobs)
			if err != nil {
				s.tasks.Cancel(err)
				return
			}
			s.loop.Push(func() { s.finish(jobs, done) }, 0)
		}
	}
}

// finish ends a batch that the stage has done.
func (s *stage[Job]) finish(jobs []Job, done func()) {
	s.lastTicks = min(s.busyTicks, stallTicks)
	done()
	clear(jobs)
	s.spare = jobs[:0]
	s.busy = false
	s.busyTicks = 0
}
