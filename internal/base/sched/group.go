package sched

import (
	"context"
	"sync"
	"sync/atomic"
)

// Group is a set of tasks that stop together. It is safe for concurrent use.
type Group struct {
	Runtime
	ctx    context.Context
	cancel context.CancelCauseFunc
	mu     sync.Mutex
	active int
	idle   []Signal
}

// NewGroup returns a group that also ends when parent does.
func NewGroup(parent context.Context, rt Runtime) *Group {
	ctx, cancel := rt.WithCancel(parent)
	return &Group{Runtime: rt, ctx: ctx, cancel: cancel}
}

// Context ends when the group is told to stop.
func (g *Group) Context() context.Context { return g.ctx }

// Go starts a task that Wait will wait for.
func (g *Group) Go(task func()) {
	g.enter()
	g.Runtime.Go(func() {
		defer g.leave()
		task()
	})
}

// Run runs task on the calling goroutine, and Wait waits for it. If the group has been
// cancelled, Run does nothing.
func (g *Group) Run(task func()) {
	g.enter()
	defer g.leave()
	if g.ctx.Err() == nil {
		task()
	}
}

func (g *Group) enter() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active++
}

func (g *Group) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.active--
	if g.active == 0 {
		for _, s := range g.idle {
			s.Notify()
		}
		g.idle = nil
	}
}

// Cancel tells the tasks to stop. The first cause is kept as the context's.
func (g *Group) Cancel(cause error) { g.cancel(cause) }

// Wait returns once no task is running.
func (g *Group) Wait() {
	g.mu.Lock()
	if g.active == 0 {
		g.mu.Unlock()
		return
	}
	idle := g.NewSignal()
	g.idle = append(g.idle, idle)
	g.mu.Unlock()
	idle.Wait(context.Background(), Forever)
}

// Each calls do(0) to do(n-1) on at most width tasks, and returns the error of
// the lowest call that failed. After a failure it starts no more.
func Each(rt Runtime, n, width int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	var next atomic.Int64
	errs := make([]error, n)
	g := &Group{Runtime: rt}
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			errs[i] = do(i)
			if errs[i] != nil {
				next.Store(int64(n))
			}
		}
	}
	for range min(n, width) - 1 {
		g.Go(work)
	}
	work()
	g.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
