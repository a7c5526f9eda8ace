// Package sched is the only way that nodes and routers start tasks, wait, read
// the time or draw random numbers. Real runs them on goroutines; the simulator
// runs the same code as coroutines under one seed.
//
// Code written against it may use a mutex, but must not wait while holding one,
// and must not block on a channel or let map order decide anything.
package sched

import (
	"context"
	"math/rand/v2"
	"runtime"
	"time"
)

// Runtime supplies concurrency, time and randomness.
type Runtime interface {
	rand.Source
	Now() time.Time
	// Go starts a task.
	Go(task func())
	// Yield lets other runnable tasks go first.
	Yield()
	NewSignal() Signal
	WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc)
	WithCancel(ctx context.Context) (context.Context, context.CancelCauseFunc)
}

// Signal wakes the one task that waits on it. It acts like a channel with a buffer of one: a
// notification is kept if nobody is waiting, and further ones are merged with it.
type Signal interface {
	// Notify never blocks.
	Notify()
	// Wait reports whether Notify was called before the timeout and the end of ctx.
	Wait(ctx context.Context, timeout time.Duration) bool
}

// Forever is the timeout of a wait that has none.
const Forever time.Duration = 1<<63 - 1

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, rt Runtime, d time.Duration) bool {
	rt.NewSignal().Wait(ctx, d)
	return ctx.Err() == nil
}

// Await calls start, and waits until someone calls the function that start was
// given. That function must be called at most once.
func Await[T any](ctx context.Context, rt Runtime, start func(resolve func(T))) (T, error) {
	var result, none T
	done := rt.NewSignal()
	start(func(v T) {
		result = v
		done.Notify()
	})
	if !done.Wait(ctx, Forever) {
		return none, ctx.Err()
	}
	return result, nil
}

// Real is the Runtime of production.
type Real struct{}

// Uint64 implements Runtime.
func (Real) Uint64() uint64 { return rand.Uint64() }

// Now implements Runtime.
func (Real) Now() time.Time { return time.Now() }

// Go implements Runtime.
func (Real) Go(task func()) { go task() }

// Yield implements Runtime.
func (Real) Yield() { runtime.Gosched() }

// NewSignal implements Runtime.
func (Real) NewSignal() Signal { return &signal{notice: make(chan struct{}, 1)} }

// WithTimeout implements Runtime.
func (Real) WithTimeout(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, d)
}

// WithCancel implements Runtime.
func (Real) WithCancel(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	return context.WithCancelCause(ctx)
}

type signal struct {
	notice chan struct{}
	timer  *time.Timer
}

func (s *signal) Notify() {
	select {
	case s.notice <- struct{}{}:
	default:
	}
}

func (s *signal) Wait(ctx context.Context, timeout time.Duration) bool {
	select {
	case <-s.notice: // which saves starting a timer
		return true
	default:
	}
	// A timer that is already due would run inside the select. Under the race detector, two
	// of those at once in a synctest bubble crash Go's runtime.
	if timeout <= 0 {
		return false
	}
	var expired <-chan time.Time
	if timeout != Forever {
		if s.timer == nil {
			s.timer = time.NewTimer(timeout)
		} else {
			s.timer.Reset(timeout)
		}
		defer s.timer.Stop()
		expired = s.timer.C
	}
	select {
	case <-s.notice:
		return true
	case <-expired:
	case <-ctx.Done():
	}
	return false
}
