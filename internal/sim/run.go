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
	// Abandon, once closed, ends the run with no verdict. One that has gone wrong can take minutes.
	Abandon <-chan struct{}
	// Log, if set, gets an account of the run. It does not change the run.
	Log io.Writer
	// LyingDisks acknowledges syncs before they are done, which must be caught.
	LyingDisks bool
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
	stormFor = 12 * time.Second
	// calmWithin is how long a healed cluster may take to serve, or to come to rest.
	calmWithin = 60 * time.Second
)

// scenario is one run: a cluster is founded, worked under faults, healed, and checked.
type scenario struct {
	*cluster
	workload *workload
	founders int
	replicas int // at first
	// spare is set while every range can afford to lose a disk.
	spare    bool
	director *process
	clients  []*client
	calm     bool // the callers should stop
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
	return simulate(seed, o, 0, (*scenario).storm)
}

// simulate founds a cluster of some size, or of any if that is zero, and runs a script on it.
func simulate(seed uint64, o Options, size int, script func(*scenario, context.Context, *router.DB) error) Result {
	w := newWorld(seed, o.Log)
	replicas := 3
	if size == 0 {
		size, replicas = pick(w, 1, 3, 3, 3, 3, 4, 5), pick(w, 1, 3, 3, 3, 3, 5)
	}
	s := &scenario{cluster: newCluster(w, size, o.LyingDisks), founders: size, director: &process{w: w, name: "director"}}
	s.workload = newWorkload(w, s.ledger)
	s.replicas = min(replicas, size-(size+1)%2)
	if o.Settings != nil {
		s.settings = *o.Settings
	}
	if o.Limits != nil {
		s.limits = *o.Limits
	}
	w.logf("seed %d: %d nodes, %d replicas, %+v, %+v", seed, size, s.replicas, s.limits, s.settings)

	over := false
	s.director.Go(func() {
		ctx := context.Background()
		db, err := s.found(ctx)
		if err == nil {
			err = script(s, ctx, db)
		}
		if err != nil {
			w.failf("%v", err)
		}
		over = true
	})
	w.runUntil(func() bool { return over || o.abandoned() })
	result := Result{Failure: w.failure, Trace: w.trace, Reached: w.reached}
	s.director.kill()
	for _, c := range s.clients {
		c.p.kill()
	}
	for _, m := range s.machines {
		if m.p != nil {
			m.p.kill()
		}
	}
	if result.Failure == nil && over {
		result.Failure = checkHistory(s.workload.history)
	}
	return result
}

func (s *scenario) found(ctx context.Context) (*router.DB, error) {
	for _, m := range s.machines {
		m.start()
	}
	options := s.options(s.director, calmWithin)
	if err := router.Init(ctx, s.addrs(), s.replicas, options...); err != nil {
		return nil, fmt.Errorf("init: %w", err)
	}
	return router.Dial(ctx, s.addrs(), options...)
}

func (s *scenario) storm(ctx context.Context, _ *router.DB) error {
	s.spare = s.replicas >= 3 && s.w.chance(0.5)
	a := newAdministrator(s)
	if s.w.chance(0.6) {
		s.addClient(s.onlyRead)
	}
	n := newNemesis(s, s.addClient(s.work, s.work), s.addClient(s.work, s.work))
	s.addClient(a.run)
	n.run()
	for range stormFor / time.Second {
		s.director.sleep(time.Second)
		s.survey()
	}
	n.heal()
	s.calm = true
	db, err := router.Dial(ctx, s.addrs(), s.options(s.director, calmWithin)...)
	if err == nil {
		err = s.catchUp(ctx, db)
	}
	if err != nil {
		return err
	}
	if !s.within(calmWithin, func() bool { return !slices.ContainsFunc(s.clients, (*client).working) }) {
		return errors.New("a call has outlived its deadline")
	}
	return s.examine(ctx, db)
}

// survey counts the rare states that no message tells of.
func (s *scenario) survey() {
	for _, holder := range s.holders() {
		if holder.RangeTombstones.Len() > 0 {
			s.w.reached["erasure noted"]++
		}
		if holder.MinStartTS > 0 {
			s.w.reached["fence raised"]++
		}
	}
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

// client is a program with one router, which its tasks share.
type client struct {
	*scenario
	name  string
	tasks []func(context.Context, *caller)
	p     *process
	busy  int
}

func (s *scenario) addClient(tasks ...func(context.Context, *caller)) *client {
	c := &client{scenario: s, name: fmt.Sprintf("c%d", len(s.clients)+1), tasks: tasks}
	s.clients = append(s.clients, c)
	c.start()
	return c
}

func (c *client) working() bool { return c.busy > 0 }

func (c *client) start() {
	ctx, p := context.Background(), &process{w: c.w, name: c.name}
	c.p, c.busy = p, len(c.tasks)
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

// work calls in bursts, with lulls in which groups fall asleep.
func (s *scenario) work(ctx context.Context, c *caller) {
	for pace := pick(s.w, 5*time.Millisecond, 20*time.Millisecond, 80*time.Millisecond); !s.calm; {
		_ = c.act(ctx) // recorded in the history
		c.p.sleep(s.w.between(0, pace) * time.Duration(s.w.IntN(2)))
		if s.w.chance(0.02) {
			c.p.sleep(s.w.between(0, 2*time.Second))
		}
	}
}

// onlyRead is a caller that no failed write ever moves off a former leader.
func (s *scenario) onlyRead(ctx context.Context, c *caller) {
	for snapshots := pick(s.w, 0, 0.5); !s.calm; c.p.sleep(s.w.between(0, 150*time.Millisecond)) {
		if s.w.chance(snapshots) {
			_ = c.scanAll(ctx)
		} else {
			_ = c.get(ctx, s.w.IntN(len(keys)))
		}
	}
}
