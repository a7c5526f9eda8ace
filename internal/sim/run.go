package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/shardd/shardd/router"
)

// Options adjusts a run.
type Options struct {
	// Log, if set, gets an account of the run. It does not change the run.
	Log io.Writer
	// LyingDisks acknowledges syncs before they are done, which must be caught.
	LyingDisks bool
}

// Result is what came of a run.
type Result struct {
	Failure error
	// Trace is a hash of every message, write and result, and of when it happened.
	Trace uint64
	// Reached counts faults and rare paths.
	Reached map[string]int
}

const (
	stormFor = 12 * time.Second
	// calmWithin is how long a healed cluster may take to serve, or to come to rest.
	calmWithin = 60 * time.Second
)

// scenario is one run: a cluster is founded, worked under faults, healed, and checked.
type scenario struct {
	*cluster
	workload *workload
	replicas int
	director *process
	clients  []*process
	calm     bool // the callers should stop
	busy     int  // callers that have not
}

// Run simulates one seed.
func Run(seed uint64, o Options) Result {
	w := newWorld(seed, o.Log)
	size := pick(w, 1, 3, 3, 3, 3, 4, 5)
	s := &scenario{cluster: newCluster(w, size, o.LyingDisks), director: &process{w: w, name: "director"}}
	s.workload = &workload{w: w, ledger: s.ledger}
	s.replicas = min(pick(w, 1, 3, 3, 3, 3, 5), size-(size+1)%2)
	w.logf("seed %d: %d nodes, %d replicas, %+v", seed, size, s.replicas, s.limits)

	over := false
	s.director.Go(func() {
		if err := s.direct(context.Background()); err != nil {
			w.failf("%v", err)
		}
		over = true
	})
	w.runUntil(func() bool { return over })
	result := Result{Failure: w.failure, Trace: w.trace.Sum64(), Reached: w.reached}
	for _, p := range append(s.clients, s.director) {
		p.kill()
	}
	for _, m := range s.machines {
		if m.p != nil {
			m.p.kill()
		}
	}
	if result.Failure == nil {
		result.Failure = checkHistory(s.workload.history)
	}
	return result
}

func (s *scenario) direct(ctx context.Context) error {
	for _, m := range s.machines {
		m.start()
	}
	options := s.options(s.director, calmWithin)
	if err := router.Init(ctx, s.addrs, s.replicas, options...); err != nil {
		return fmt.Errorf("init: %w", err)
	}
	db, err := router.Dial(ctx, s.addrs, options...)
	if err != nil {
		return err
	}

	for range 2 {
		s.startClient(ctx, s.work, s.work)
	}
	s.startClient(ctx, s.administer)
	n := newNemesis(s.cluster, s.clients)
	n.run()
	s.director.sleep(stormFor)
	n.heal()
	s.calm = true
	if !s.within(calmWithin, func() bool { return s.busy == 0 }) {
		return errors.New("a call has outlived its deadline")
	}
	return s.examine(ctx, db)
}

// within waits for a condition.
func (s *scenario) within(limit time.Duration, holds func() bool) bool {
	for deadline := s.w.now + limit; s.w.now < deadline; s.director.sleep(100 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

// startClient starts a process with one router, which its tasks share.
func (s *scenario) startClient(ctx context.Context, tasks ...func(context.Context, *caller)) {
	p := &process{w: s.w, name: fmt.Sprintf("c%d", len(s.clients)+1)}
	s.clients = append(s.clients, p)
	s.busy += len(tasks)
	timeout := pick(s.w, 300*time.Millisecond, 3*time.Second, 10*time.Second)
	p.Go(func() {
		db, err := router.Dial(ctx, s.addrs, s.options(p, timeout)...)
		for err != nil {
			db, err = router.Dial(ctx, s.addrs, s.options(p, timeout)...)
		}
		for _, task := range tasks {
			p.Go(func() {
				task(ctx, s.workload.newCaller(p, db))
				s.busy--
			})
		}
	})
}

// work calls in bursts, with lulls in which groups fall asleep.
func (s *scenario) work(ctx context.Context, c *caller) {
	for pace := pick(s.w, 20*time.Millisecond, 80*time.Millisecond); !s.calm; {
		_ = c.act(ctx) // recorded in the history
		if c.p.sleep(s.w.between(0, pace) * time.Duration(s.w.IntN(2))); s.w.chance(0.02) {
			c.p.sleep(s.w.between(0, 2*time.Second))
		}
	}
}

// administer reshapes the cluster. Under faults any of this may fail.
func (s *scenario) administer(ctx context.Context, c *caller) {
	for pace := pick(s.w, 300*time.Millisecond, 2*time.Second); !s.calm; c.p.sleep(s.w.between(0, pace)) {
		key := []byte(pick(s.w, keys[:]...))
		if s.w.chance(0.6) {
			s.w.logf("split at %q: %v", key, c.db.Split(ctx, key))
		} else {
			to := router.NodeID(1 + s.w.IntN(len(s.machines)))
			s.w.logf("transfer of %q to %d: %v", key, to, c.db.Transfer(ctx, key, to))
		}
	}
}

// examine demands of a healed cluster that it serves every key, has equal replicas
// that cover the keyspace once, and then falls silent.
func (s *scenario) examine(ctx context.Context, db *router.DB) error {
	c := s.workload.newCaller(s.director, db)
	for key := range keys {
		if err := errors.Join(c.get(ctx, key), c.increment(ctx, key)); err != nil {
			return fmt.Errorf("no progress after healing: %w", err)
		}
	}
	quiet := func() bool {
		before := s.raftBytes
		s.director.sleep(3 * time.Second)
		return s.raftBytes == before
	}
	if !s.within(2*calmWithin, quiet) {
		return errors.New("the groups never fall asleep")
	}
	report, err := db.Check(ctx)
	if err != nil || len(report.Problems) > 0 {
		return fmt.Errorf("check: %v: %w", report.Problems, err)
	}
	if report.Replicas != report.Ranges*s.replicas {
		return fmt.Errorf("%d ranges have %d replicas, and should have %d each", report.Ranges, report.Replicas, s.replicas)
	}
	// A write that was in doubt may have landed late.
	for key := range keys {
		if err := c.get(ctx, key); err != nil {
			return err
		}
	}
	return nil
}
