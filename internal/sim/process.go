package sim

import (
	"context"
	"errors"
	"iter"
	"runtime/debug"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// process is a node or a client from one start until it stops, and its sched.Runtime. Its tasks are
// coroutines, which the world resumes one at a time after a random delay.
type process struct {
	w           *world
	name        string
	machine     *machine // nil for a client
	tasks       []*task
	idle        []*task // finished, and kept for their grown stacks
	dead        bool
	pausedUntil time.Duration
	skew        time.Duration // of its clock
	// onWrite, if set, is told of each write that it sends.
	onWrite func(kv.WriteKind)
}

// task is a simulated goroutine.
type task struct {
	p      *process
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	job    func()
	// onRun and onWake are the method values of run and wake, kept so that scheduling allocates nothing.
	onRun, onWake func()

	// While the task is parked, its timeout or the end of its context may also wake it.
	parked  bool
	timeout ticket
	ctx     context.Context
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
	var t *task
	if last := len(p.idle) - 1; last >= 0 {
		t = p.idle[last]
		p.idle = p.idle[:last]
	} else {
		t = p.newTask()
	}
	t.job, t.parked = f, true
	t.wake()
}

func (p *process) newTask() *task {
	t := &task{p: p}
	t.onRun, t.onWake = t.run, t.wake
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if r := recover(); r != nil && r != (killed{}) {
				p.w.failf("%s panicked: %v\n%s", p.name, r, debug.Stack())
			}
		}()
		t.yield = yield
		for {
			t.job()
			t.job = nil
			p.idle = append(p.idle, t)
			if !yield(struct{}{}) {
				return
			}
		}
	})
	p.tasks = append(p.tasks, t)
	return t
}

// wake ends the task's wait, if it is in one.
func (t *task) wake() {
	if t.parked {
		w := t.p.w
		w.cancel(t.timeout)
		t.parked = false
		t.timeout = ticket{}
		w.after(w.usually(40*time.Microsecond), t.onRun)
	}
}

func (t *task) run() {
	p := t.p
	if p.dead {
		return
	}
	if left := p.pausedUntil - p.w.now; left > 0 {
		p.w.after(left+p.w.usually(time.Millisecond), t.onRun)
		return
	}
	p.w.running = t
	t.resume()
	p.w.running = nil
}

// park suspends the running task until it is woken, ctx ends or the timeout passes.
func (p *process) park(ctx context.Context, timeout time.Duration) {
	if p.dead {
		panic(killed{})
	}
	t := p.w.running
	t.parked, t.ctx = true, ctx
	if timeout != sched.Forever {
		t.timeout = p.w.after(timeout, t.onWake)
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
	p.tasks, p.idle = nil, nil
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
		if ctx.Err() != nil {
			return
		}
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
	timer := p.w.after(d, func() { cancel(context.DeadlineExceeded) })
	return &timedContext{ctx, deadline}, func() {
		p.w.cancel(timer)
		cancel(nil)
	}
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
