package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// grace is how long calls under way may take once their phase is over.
	grace = 30 * time.Second
	// errorPause keeps a store that fails at once from being called in a tight loop.
	errorPause = 10 * time.Millisecond
)

// Driver puts load on one store, which nothing else may change under the dataset's prefix. Its
// methods must be called one at a time. Each starts the goroutines of its callers, and waits for
// them.
type Driver struct {
	store    Store
	data     Dataset
	progress *Progress
	// versions holds the version last sent for each key. Load writes version zero.
	versions []atomic.Uint32
	// phases counts the phases run, and seeds the callers. So no phase repeats another's keys,
	// which would be cached, and every store is offered the same keys.
	phases     uint64
	popularity zipf
	inserts    insertions
	// opened is the bank whose accounts the store holds, or zero.
	opened  bank
	tallied *tallyCounts
}

// NewDriver returns a driver of store.
func NewDriver(store Store, data Dataset, progress *Progress) (*Driver, error) {
	if err := data.check(); err != nil {
		return nil, err
	}
	return &Driver{
		store: store, data: data, progress: progress,
		versions: make([]atomic.Uint32, data.Keys), popularity: newZipf(data.Keys),
	}, nil
}

// Run measures a phase. Calls that fail are counted in the result; the error is for
// a phase that is invalid, is cut short by ctx, or leaves the store in a wrong state.
func (d *Driver) Run(ctx context.Context, p Phase) (Result, error) {
	workload, err := p.Workload.definition()
	if err != nil {
		return Result{}, err
	}
	if err := p.Check(d.data); err != nil {
		return Result{}, err
	}
	if workload.before != nil {
		if err := workload.before(d, ctx, p); err != nil {
			return Result{}, err
		}
	}
	result, err := d.measure(ctx, p, workload.call)
	if err == nil && workload.after != nil {
		err = workload.after(d, ctx, p)
	}
	return result, err
}

func (d *Driver) measure(ctx context.Context, p Phase, call call) (Result, error) {
	d.phases++
	record := newRecorder(p)
	clock := &schedule{start: time.Now(), end: p.Warmup + p.Duration, rate: p.Rate}
	defer d.progress.watch(func() string {
		elapsed := clock.now()
		if elapsed <= p.Warmup {
			return fmt.Sprintf("%v: warming up", p)
		}
		measured := min(elapsed-p.Warmup, p.Duration)
		ops, failed := record.counts()
		return fmt.Sprintf("%v: %v of %v, %s ops/s, %d errors", p, measured.Round(100*time.Millisecond), p.Duration,
			FormatRate(float64(ops)/measured.Seconds()), failed)
	})()

	running, stop := context.WithTimeout(ctx, clock.end)
	defer stop()
	runWorkers(running, p.Callers, func(calls context.Context, id int) {
		c := &caller{Driver: d, id: id, callers: p.Callers, random: rand.New(rand.NewPCG(d.phases, uint64(id)))}
		running, release := context.WithCancel(running) // a context of its own avoids contention, as in runWorkers
		defer release()
		for now := clock.now(); ; {
			due, ok := clock.next(running, now)
			if !ok || ctx.Err() != nil {
				return
			}
			err := call(c, calls)
			now = clock.now()
			if err == nil {
				record.success(id, due, now)
				continue
			}
			record.failure(err)
			time.Sleep(errorPause)
			now = clock.now()
		}
	})
	if ctx.Err() != nil {
		return Result{}, context.Cause(ctx)
	}
	clock.unsent(func(calls int64, due time.Duration) { record.unsent(calls, due, clock.now()) })
	return record.result(), nil
}

// runWorkers runs work on n goroutines and waits for them. Their context ends a grace period
// after ctx does, so that calls can finish: an abandoned write could take effect at any later
// time.
func runWorkers(ctx context.Context, n int, work func(calls context.Context, id int)) {
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			abandon()
		case <-calls.Done():
		}
	})()
	var workers sync.WaitGroup
	for id := range n {
		workers.Go(func() {
			// Workers that waited on one Done channel would contend for its lock.
			calls, release := context.WithCancel(calls)
			defer release()
			work(calls, id)
		})
	}
	workers.Wait()
}
