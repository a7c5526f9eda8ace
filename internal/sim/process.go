package sim

import (
	"context"
	"errors"
	"iter"
	"runtime/debug"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
)

// process is one life of a node or a client, and its sched.Runtime. Its tasks are
// coroutines, which the world resumes one at a time after a random delay.
type process struct {
	w           *world
	name        string
	tasks       []*task
	dead        bool
	pausedUntil time.Duration
	skew        time.Duration // of its clock
	// onWrite, if set, is told of each write that it sends.
	onWrite func(kv.WriteKind)
}

type task struct {
	p      *process
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool

	// While parked: the wait's number, and what else may end it.
	wait   uint64
	parked bool
	ctx    context.Context
}

// killed unwinds the tasks of a dead process.
type killed struct{}

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func (p *process) Uint64() uint64 { return p.w.Uint64() }

func (p *process) Now() time.Time { return epoch.Add(p.w.now + p.skew) }

func (p *process) Go(f func()) {
	if p.dead {
		return
	}
	t := &task{p: p, parked: true}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				p.w.failf("%s panicked: %v\n%s", p.name, r, debug.Stack())
			}
		}()
		t.yield = yield
		f()
	})
	p.tasks = append(p.tasks, t)
	t.wake()
}

// wake ends the task's wait, if it is in one.
func (t *task) wake() {
	if t.parked {
		t.parked = false
		t.p.w.after(t.p.w.usually(40*time.Microsecond), t.run)
	}
}

func (t *task) run() {
	p := t.p
	if p.dead {
		return
	}
	if left := p.pausedUntil - p.w.now; left > 0 {
		p.w.after(left+p.w.usually(time.Millisecond), t.run)
		return
	}
	p.w.running = t
	if _, more := t.resume(); !more {
		p.tasks = slices.DeleteFunc(p.tasks, func(other *task) bool { return other == t })
	}
	p.w.running = nil
}

// park suspends the running task until it is woken, ctx ends or the timeout passes.
func (p *process) park(ctx context.Context, timeout time.Duration) {
	if p.dead {
		panic(killed{})
	}
	t := p.w.running
	t.wait++
	t.parked, t.ctx = true, ctx
	if wait := t.wait; timeout != sched.Forever {
		p.w.after(timeout, func() {
			if t.wait == wait {
				t.wake()
			}
		})
	}
	if !t.yield(struct{}{}) {
		panic(killed{})
	}
}

func (p *process) sleep(d time.Duration) { p.park(context.Background(), d) }

func (p *process) Yield() { p.sleep(0) }

// kill ends the process between two steps. No task of its own may call it.
func (p *process) kill() {
	p.dead = true
	for _, t := range p.tasks {
		t.stop()
	}
	p.tasks = nil
}

func (p *process) NewSignal() sched.Signal { return &signal{p: p} }

type signal struct {
	p       *process
	noticed bool
	waiter  *task
}

func (s *signal) Notify() {
	s.noticed = true
	if s.waiter != nil {
		s.waiter.wake()
	}
}

func (s *signal) Wait(ctx context.Context, timeout time.Duration) bool {
	if !s.noticed && ctx.Err() == nil {
		s.waiter = s.p.w.running
		s.p.park(ctx, timeout)
		s.waiter = nil
	}
	noticed := s.noticed
	s.noticed = false
	return noticed
}

func (p *process) WithCancel(parent context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	return ctx, func(cause error) {
		cancel(cause)
		for _, t := range p.tasks {
			if t.parked && t.ctx != nil && t.ctx.Err() != nil {
				t.wake()
			}
		}
	}
}

func (p *process) WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := p.WithCancel(parent)
	deadline := p.Now().Add(d)
	if sooner, ok := parent.Deadline(); ok && sooner.Before(deadline) {
		deadline = sooner
	}
	p.w.after(d, func() {
		if ctx.Err() == nil {
			cancel(context.DeadlineExceeded)
		}
	})
	return &timedContext{ctx, deadline}, func() { cancel(nil) }
}

type timedContext struct {
	context.Context
	deadline time.Time
}

func (c *timedContext) Deadline() (time.Time, bool) { return c.deadline, true }

func (c *timedContext) Err() error {
	err := c.Context.Err()
	if err != nil && errors.Is(context.Cause(c.Context), context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return err
}
