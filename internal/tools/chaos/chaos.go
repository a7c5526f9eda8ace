// Package chaos starts a cluster of real processes on loopback, and mistreats it under
// load. It checks that all calls are strictly serializable, that no node stops by
// itself, and that whenever the faults end, every range becomes whole again.
//
// It covers what the simulator leaves out: Pebble, gRPC, goroutines and the kernel.
// A seed fixes the choice of faults, but not their timing against the calls.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/router"
)

// The sizes that a cluster may have.
const MinNodes, MaxNodes = replicas, 9

const (
	// patience bounds every wait that should end.
	patience = 2 * time.Minute
	// roundsPerCalm is how many rounds of faults follow one another without a rest.
	roundsPerCalm = 6
)

// hurried has the cluster do within seconds what it would in minutes.
var hurried = [][2]string{{"range-max-size", "512KiB"}, {"merge-after", "5s"}, {"dead-after", "5s"}, {"history", "5s"}}

// Config describes a run.
type Config struct {
	// Program is the shardd binary.
	Program string
	// Dir is an empty directory, for the nodes' data and logs.
	Dir      string
	Nodes    int
	Duration time.Duration
	// Rate is the most calls to make in a second.
	Rate int
	Seed uint64
	// Log is told of each fault.
	Log io.Writer
}

// Summary counts what a run did.
type Summary struct {
	// Done calls got their answer, and Transactions are among them.
	Done, Transactions, Doubtful, Refused int
	Faults, Splits, Merges                int
	Joins, Departures                     int
	// Calms is how often the cluster had to become whole.
	Calms       int
	SlowestCalm time.Duration
}

type run struct {
	Config
	rng     *rand.Rand
	cluster *cluster
	load    *load
	db      *router.DB
	calming atomic.Bool
	deck    []fault // is dealt to its end, so a short run meets many kinds
	summary Summary
}

// Run returns the first thing that it finds wrong. If stop ends, the faults end early, and
// the checks are still made.
func Run(stop context.Context, c Config) (Summary, error) {
	if !supported {
		return Summary{}, errors.New("chaos runs only on Linux")
	}
	ctx, fail := context.WithCancelCause(context.WithoutCancel(stop))
	defer fail(nil)
	r := &run{
		Config: c, rng: rand.New(rand.NewPCG(c.Seed, 0)),
		cluster: &cluster{program: c.Program, dir: c.Dir, net: newNetwork(), fail: fail},
		load:    &load{began: time.Now(), pace: rate.NewLimiter(rate.Limit(c.Rate), tracks*callersPerTrack)},
	}
	err := r.run(ctx, stop)
	r.cluster.close()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s, l := r.summary, r.load
	s.Done, s.Transactions, s.Doubtful, s.Refused = int(l.done.Load()), int(l.transactions.Load()), int(l.doubtful.Load()), int(l.refused.Load())
	s.Splits, s.Merges = int(l.splits.Load()), int(l.merges.Load())
	if err == nil && s.Done == 0 {
		err = errors.New("no call was answered, so nothing has been checked")
	}
	return s, err
}

func (r *run) run(ctx, stop context.Context) error {
	routers, err := r.found(ctx)
	defer func() {
		for _, db := range routers {
			_ = db.Close()
		}
	}()
	if err != nil {
		return err
	}
	var callers sync.WaitGroup
	loading, unload := context.WithCancel(ctx)
	for i := range tracks * callersPerTrack {
		rng := rand.New(rand.NewPCG(r.Seed, uint64(2+i)))
		callers.Go(func() {
			if err := r.load.call(loading, routers[i%callersPerTrack], i/callersPerTrack, rng); err != nil {
				r.cluster.fail(err)
			}
		})
	}
	callers.Go(func() { r.load.reshape(loading, r.db, rand.New(rand.NewPCG(r.Seed, 1)), &r.calming) })
	stop, cancel := context.WithTimeout(stop, r.Duration)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	for err == nil && stop.Err() == nil {
		err = r.storm(ctx, stop)
	}
	unload()
	callers.Wait()
	if err != nil {
		return err
	}
	r.say("reading every key, and checking the history")
	return r.load.verify(ctx, r.db)
}

// found starts the cluster, and returns a router for each caller of a track.
func (r *run) found(ctx context.Context) (routers []*router.DB, err error) {
	for range r.Nodes {
		if _, err := r.cluster.add(); err != nil {
			return nil, err
		}
	}
	if err := r.cluster.revive(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := router.Init(ctx, r.cluster.addrs(), replicas); err != nil {
		return nil, err
	}
	for range callersPerTrack + 1 {
		if r.db, err = router.Dial(ctx, r.cluster.addrs()); err != nil {
			return routers, err
		}
		routers = append(routers, r.db)
	}
	for _, setting := range hurried {
		err = errors.Join(err, r.db.SetSetting(ctx, setting[0], setting[1]))
	}
	return routers, err
}

// storm is a change of members, some rounds of one or two faults, and a calm.
func (r *run) storm(ctx, stop context.Context) error {
	if err := r.turnOver(ctx); err != nil {
		return err
	}
	pause := func(most time.Duration) { sched.Sleep(stop, sched.Real{}, time.Duration(r.rng.Int64N(int64(most)))) }
	for round := 0; round < roundsPerCalm && stop.Err() == nil; round++ {
		pause(2 * time.Second)
		for range 1 + r.rng.IntN(2) {
			if len(r.deck) == 0 {
				r.deck = slices.Clone(faults)
				r.rng.Shuffle(len(r.deck), func(i, j int) { r.deck[i], r.deck[j] = r.deck[j], r.deck[i] })
			}
			r.say("%s %s", r.deck[0].name, names(r.deck[0].strike(r.cluster.net, r.shuffled())))
			r.deck = r.deck[1:]
			r.summary.Faults++
			pause(time.Second << r.rng.IntN(4))
		}
		r.say("heal")
		if err := r.cluster.revive(); err != nil {
			return err
		}
	}
	return r.calm(ctx)
}

func (r *run) shuffled() []*node {
	nodes := slices.Clone(r.cluster.nodes)
	r.rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func (r *run) say(format string, args ...any) {
	_, _ = fmt.Fprintf(r.Log, "%7.1fs %7d calls  %s\n", time.Since(r.load.began).Seconds(), r.load.done.Load(), fmt.Sprintf(format, args...))
}
