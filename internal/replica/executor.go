package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/multiraft"
)

// executor carries work between the Raft loop and tasks. Any goroutine may use it.
type executor struct {
	host  *multiraft.Host
	tasks *sched.Group
}

// post runs f on the loop, soon and in order.
func (e executor) post(f func()) { e.host.Do(f) }

// writeThen runs write on a task of its own and then done on the loop, or stops the node
// if the write fails.
func (e executor) writeThen(write func() error, done func()) {
	e.tasks.Go(func() {
		if !e.tasks.CancelOn(write()) {
			e.post(done)
		}
	})
}

// await runs start on the loop, and blocks until it or something later calls resolve.
// It gives up only if the node stops, so what start has taken on is never left without an owner.
func await[T any](e executor, start func(resolve func(T, error))) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	o, err := sched.Await(e.tasks.Context(), e.tasks, func(resolve func(outcome)) {
		e.post(func() { start(func(value T, err error) { resolve(outcome{value, err}) }) })
	})
	if err != nil {
		return o.value, ErrStopped
	}
	return o.value, o.err
}

// call runs f on the loop, and blocks until it has returned.
func call[T any](e executor, f func() (T, error)) (T, error) {
	return await(e, func(resolve func(T, error)) { resolve(f()) })
}

// run is call for a function without a result.
func (e executor) run(f func() error) error {
	_, err := call(e, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// peek is call for a caller that may give up, so f must change nothing.
func peek[T any](ctx context.Context, e executor, f func() T) (T, error) {
	value, err := sched.Await(ctx, e.tasks, func(resolve func(T)) {
		e.post(func() { resolve(f()) })
	})
	if err != nil {
		return value, fmt.Errorf("the node's Raft loop does not answer: %w", err)
	}
	return value, nil
}

// maxPollInterval is the longest pause between two looks at something that the loop does not announce.
const maxPollInterval = 20 * time.Millisecond

// poll runs check on the loop, less and less often, until it reports true or fails.
func (e executor) poll(ctx context.Context, check func() (bool, error)) error {
	for pause := time.Millisecond; ; pause = min(2*pause, maxPollInterval) {
		done, err := call(e, check)
		if done || err != nil {
			return err
		}
		if !sched.Sleep(ctx, e.tasks, pause) {
			return ctx.Err()
		}
	}
}
