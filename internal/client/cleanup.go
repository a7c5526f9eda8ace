package client

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// CleanupTimeout bounds one job of clean-up.
	CleanupTimeout = 5 * time.Second
	maxCleanupJobs = 4096
	// drainTimeout is how long Close waits for the jobs under way.
	drainTimeout = time.Second
)

// Cleanup runs, in the background, the jobs that follow a call's answer, such as resolving
// its locks. Nodes would do them in the end, but other calls would wait meanwhile.
type Cleanup struct {
	tasks   *sched.Group
	running *sched.Group
	slots   *sched.Budget
}

func newCleanup(tasks *sched.Group) *Cleanup {
	return &Cleanup{tasks: tasks, running: &sched.Group{Runtime: tasks}, slots: sched.NewBudget(tasks, maxCleanupJobs)}
}

// Start runs a job on a task of its own. If too many are running it waits, and drops the
// job if ctx ends first.
func (c *Cleanup) Start(ctx context.Context, job func(context.Context)) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return
	}
	c.running.Go(func() {
		defer c.slots.Release(1)
		ctx, cancel := c.tasks.WithTimeout(c.tasks.Context(), CleanupTimeout)
		defer cancel()
		job(ctx)
	})
}

// Run starts a job and waits for it. If ctx ends first, the job goes on.
func (c *Cleanup) Run(ctx context.Context, job func(context.Context)) {
	done := c.tasks.NewSignal()
	c.Start(ctx, func(ctx context.Context) {
		defer done.Notify()
		job(ctx)
	})
	done.Wait(ctx, CleanupTimeout)
}

// drain gives the jobs under way a moment, so that a program that commits and exits
// leaves no locks.
func (c *Cleanup) drain() {
	done := c.tasks.NewSignal()
	c.tasks.Go(func() {
		c.running.Wait()
		done.Notify()
	})
	done.Wait(c.tasks.Context(), drainTimeout)
}
