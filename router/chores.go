package router

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
)

const (
	maxChores     = 4096
	chorePatience = 5 * time.Second
	closePatience = time.Second
)

// chores is the tidying that follows a call's answer. Nodes would do it themselves
// in the end, but others would wait meanwhile.
type chores struct {
	tasks   *sched.Group
	running *sched.Group
	room    *sched.Budget
}

func newChores(tasks *sched.Group) *chores {
	return &chores{tasks, &sched.Group{Runtime: tasks}, sched.NewBudget(tasks, maxChores)}
}

// start runs a chore, waiting for room if ctx allows.
func (c *chores) start(ctx context.Context, chore func(context.Context)) {
	if c.room.Acquire(ctx, 1) != nil {
		return
	}
	c.running.Go(func() {
		defer c.room.Release(1)
		ctx, cancel := c.tasks.WithTimeout(c.tasks.Context(), chorePatience)
		defer cancel()
		chore(ctx)
	})
}

// await is start, and then waits for the chore if ctx allows.
func (c *chores) await(ctx context.Context, chore func(context.Context)) {
	done := c.tasks.NewSignal()
	c.start(ctx, func(ctx context.Context) {
		defer done.Notify()
		chore(ctx)
	})
	done.Wait(ctx, chorePatience)
}

// finish gives the chores under way a moment, so that a program that commits and
// exits leaves no locks.
func (c *chores) finish() {
	done := c.tasks.NewSignal()
	c.tasks.Go(func() {
		c.running.Wait()
		done.Notify()
	})
	done.Wait(c.tasks.Context(), closePatience)
}
