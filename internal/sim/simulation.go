package sim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
)

// Options adjusts a run.
type Options struct {
	// Abandon, once closed, ends the run with no result. One that has gone wrong can take minutes.
	Abandon <-chan struct{}
	// Log, if set, gets an account of the run. It does not change the run.
	Log io.Writer
	// AckBeforeSync acknowledges syncs before they are done, which must be caught.
	AckBeforeSync bool
	// Settings and Limits, if set, replace those that the seed picks.
	Settings *settings.Settings
	Limits   *multiraft.Limits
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
	// faultPeriod is how long a random run injects faults.
	faultPeriod = 12 * time.Second
	// recoveryTimeout is how long a healed cluster may take to serve, or to become idle.
	recoveryTimeout = 60 * time.Second
)

// simulation is one run: a cluster, its clients, and the driver process that runs a script on them.
type simulation struct {
	*cluster
	workload     *workload
	initialNodes int
	replicas     int // at first
	// canLoseDisk is set while every range can afford to lose a disk.
	canLoseDisk bool
	driver      *process
	clients     []*clientProgram
	subscribers []*subscriber
	stopping    bool // the callers should stop
}

func (o *Options) abandoned() bool {
	select {
	case <-o.Abandon:
		return true
	default:
		return false
	}
}

// Run simulates one seed.
func Run(seed uint64, o Options) Result {
	return simulate(seed, o, 0, (*simulation).randomRun)
}

// script drives a bootstrapped cluster, as a task of the driver process. An error fails the run.
type script func(*simulation, context.Context, *router.DB) error

// simulate bootstraps a cluster of some size, or of any if that is zero, and runs a script on it.
func simulate(seed uint64, o Options, size int, f script) Result {
	w := newWorld(seed, o.Log)
	replicas := 3
	if size == 0 {
		size = pick(w, 1, 3, 3, 3, 3, 4, 5)
		replicas = pick(w, 1, 3, 3, 3, 3, 5)
	}
	s := &simulation{cluster: newCluster(w, size, o.AckBeforeSync), initialNodes: size, driver: &process{w: w, name: "driver"}}
	s.workload = newWorkload(w, s.writes)
	s.replicas = min(replicas, size-(size+1)%2)
	if o.Settings != nil {
		s.settings = *o.Settings
	}
	if o.Limits != nil {
		s.limits = *o.Limits
	}
	w.logf("seed %d: %d nodes, %d replicas, %+v, %+v", seed, size, s.replicas, s.limits, s.settings)

	over := false
	s.driver.Go(func() {
		ctx := context.Background()
		db, err := s.bootstrap(ctx)
		if err == nil {
			err = f(s, ctx, db)
		}
		if err != nil {
			w.failf("%v", err)
		}
		over = true
	})
	w.runUntil(func() bool { return over || o.abandoned() })
	result := Result{Failure: w.failure, Trace: w.trace, Reached: w.reached}
	s.driver.kill()
	for _, c := range s.clients {
		c.p.kill()
	}
	for _, m := range s.machines {
		if m.p != nil {
			m.p.kill()
		}
	}
	for _, sub := range s.subscribers {
		if result.Failure == nil && over {
			result.Failure = sub.check()
		}
	}
	if result.Failure == nil && over {
		result.Failure = checkHistory(slices.Concat(s.workload.history, s.writes.expiries.history))
	}
	return result
}

func (s *simulation) bootstrap(ctx context.Context) (*router.DB, error) {
	for _, m := range s.machines {
		m.start()
	}
	options := s.options(s.driver, recoveryTimeout)
	if err := router.Init(ctx, s.addrs(), s.replicas, options...); err != nil {
		return nil, fmt.Errorf("init: %w", err)
	}
	return router.Dial(ctx, s.addrs(), options...)
}

// randomRun is the script of Run: it works the cluster under random faults, heals it, and checks it.
func (s *simulation) randomRun(ctx context.Context, _ *router.DB) error {
	s.canLoseDisk = s.replicas >= 3 && s.w.chance(0.5)
	a := newAdministrator(s)
	if s.w.chance(0.6) {
		s.addClient(s.onlyRead)
	}
	s.writes.expiries.share = pick(s.w, 0, 0, 0.2, 0.8)
	backups := &backupStore{w: s.w, files: map[string][]byte{}}
	if s.w.chance(0.3) {
		s.addClient(s.keepBackingUp(backups))
	}
	tasks := []func(context.Context, *caller){s.work, s.work}
	// Watchers raise every range's max timestamp, which could hide bugs, so most runs have none.
	if s.w.chance(0.4) {
		tasks = append(tasks, s.newSubscriber().run)
		s.addClient(s.newSubscriber().run, s.newSubscriber().run)
	}
	n := newFaultInjector(s, s.addClient(s.work, s.work), s.addClient(tasks...))
	s.addClient(a.run)
	n.run()
	for range faultPeriod / time.Second {
		s.driver.sleep(time.Second)
		s.countRareStates()
	}
	n.heal()
	s.stopping = true
	db, err := router.Dial(ctx, s.addrs(), s.options(s.driver, recoveryTimeout)...)
	if err == nil {
		err = s.checkCatchUp(ctx, db)
	}
	if err != nil {
		return err
	}
	if !s.within(recoveryTimeout, func() bool { return !slices.ContainsFunc(s.clients, (*clientProgram).working) }) {
		return errors.New("a call has outlived its deadline")
	}
	if err := s.checkFinalState(ctx, db); err != nil {
		return err
	}
	return s.restoreBackups(ctx, db, backups)
}

// countRareStates counts the rare states that no message tells of.
func (s *simulation) countRareStates() {
	for _, holder := range s.holders() {
		if holder.RangeTombstones.Len() > 0 {
			s.w.reached["range tombstone stored"]++
		}
		if holder.MinStartTS > 0 {
			s.w.reached["MinStartTS raised"]++
		}
	}
}

// within waits for a condition.
func (s *simulation) within(limit time.Duration, holds func() bool) bool {
	for deadline := s.w.now + limit; s.w.now < deadline; s.driver.sleep(100 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

// clientProgram is a program with one router, which its tasks share.
type clientProgram struct {
	*simulation
	name  string
	tasks []func(context.Context, *caller)
	p     *process
	busy  int
}

func (s *simulation) addClient(tasks ...func(context.Context, *caller)) *clientProgram {
	c := &clientProgram{simulation: s, name: fmt.Sprintf("c%d", len(s.clients)+1), tasks: tasks}
	s.clients = append(s.clients, c)
	c.start()
	return c
}

func (c *clientProgram) working() bool { return c.busy > 0 }

func (c *clientProgram) start() {
	ctx, p := context.Background(), &process{w: c.w, name: c.name}
	c.p = p
	c.busy = len(c.tasks)
	timeout := pick(c.w, 300*time.Millisecond, 3*time.Second, 10*time.Second, 10*time.Second)
	p.Go(func() {
		db, err := router.Dial(ctx, c.addrs(), c.options(p, timeout)...)
		for err != nil {
			db, err = router.Dial(ctx, c.addrs(), c.options(p, timeout)...)
		}
		for _, task := range c.tasks {
			p.Go(func() {
				task(ctx, c.workload.newCaller(p, db))
				c.busy--
			})
		}
	})
}

// work calls in bursts, with pauses in which groups quiesce.
func (s *simulation) work(ctx context.Context, c *caller) {
	for pace := pick(s.w, 5*time.Millisecond, 20*time.Millisecond, 80*time.Millisecond); !s.stopping; {
		_ = c.randomCall(ctx) // recorded in the history
		c.p.sleep(s.w.between(0, pace) * time.Duration(s.w.IntN(2)))
		if s.w.chance(0.02) {
			c.p.sleep(s.w.between(0, 2*time.Second))
		}
	}
}

// onlyRead is a caller that no failed write ever moves off a former leader.
func (s *simulation) onlyRead(ctx context.Context, c *caller) {
	for snapshots := pick(s.w, 0, 0.5); !s.stopping; c.p.sleep(s.w.between(0, 150*time.Millisecond)) {
		if s.w.chance(snapshots) {
			_ = c.scanAll(ctx)
		} else {
			_ = c.get(ctx, s.w.IntN(len(keys)))
		}
	}
}
