// Package chaos starts a cluster of real processes on loopback, and injects faults under
// load. It checks that all calls are strictly serializable, that no node stops by
// itself, and that whenever the faults end, every range recovers.
//
// It covers what the simulator leaves out: Pebble, gRPC, goroutines and the kernel.
// A seed fixes the choice of faults, but not their timing against the calls.
//
// The goroutine that calls Run injects the faults and owns the cluster. Each caller has a
// goroutine, and one more splits, merges and transfers ranges.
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
	// waitTimeout bounds every wait that should end.
	waitTimeout = 2 * time.Minute
	// roundsPerCycle is how many rounds of faults follow one another before the cluster must recover.
	roundsPerCycle = 6
)

// fastSettings has the cluster do within seconds what it would in minutes.
var fastSettings = [][2]string{{"range-max-size", "512KiB"}, {"merge-after", "5s"}, {"dead-after", "5s"}, {"history", "5s"}}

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
	Done, Transactions, Unknown, Refused int
	Faults, Splits, Merges               int
	Joins, Departures                    int
	// Recoveries is how often the cluster had to recover fully.
	Recoveries      int
	SlowestRecovery time.Duration
}

type run struct {
	Config
	rng        *rand.Rand
	cluster    *cluster
	load       *load
	db         *router.DB
	recovering atomic.Bool
	nextFaults []fault // what is left of a shuffled list of all faults, so a short run meets many kinds
	summary    Summary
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
	s.Done = int(l.done.Load())
	s.Transactions = int(l.transactions.Load())
	s.Unknown = int(l.unknown.Load())
	s.Refused = int(l.refused.Load())
	s.Splits = int(l.splits.Load())
	s.Merges = int(l.merges.Load())
	if err == nil && s.Done == 0 {
		err = errors.New("no call was answered, so nothing has been checked")
	}
	return s, err
}

func (r *run) run(ctx, stop context.Context) error {
	routers, err := r.bootstrap(ctx)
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
	callers.Go(func() { r.load.changeRanges(loading, r.db, rand.New(rand.NewPCG(r.Seed, 1)), &r.recovering) })
	stop, cancel := context.WithTimeout(stop, r.Duration)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	for err == nil && stop.Err() == nil {
		err = r.faultCycle(ctx, stop)
	}
	unload()
	callers.Wait()
	if err != nil {
		return err
	}
	r.logf("reading every key, and checking the history")
	return r.load.verify(ctx, r.db)
}

// bootstrap starts the cluster, and returns a router for each caller of a track.
func (r *run) bootstrap(ctx context.Context) (routers []*router.DB, err error) {
	for range r.Nodes {
		if _, err := r.cluster.add(); err != nil {
			return nil, err
		}
	}
	if err := r.cluster.heal(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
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
	for _, setting := range fastSettings {
		err = errors.Join(err, r.db.SetSetting(ctx, setting[0], setting[1]))
	}
	return routers, err
}

// faultCycle changes the membership, injects some rounds of one or two faults, and waits for recovery.
func (r *run) faultCycle(ctx, stop context.Context) error {
	if err := r.changeMembership(ctx); err != nil {
		return err
	}
	pause := func(most time.Duration) { sched.Sleep(stop, sched.Real{}, time.Duration(r.rng.Int64N(int64(most)))) }
	for round := 0; round < roundsPerCycle && stop.Err() == nil; round++ {
		pause(2 * time.Second)
		for range 1 + r.rng.IntN(2) {
			if len(r.nextFaults) == 0 {
				r.nextFaults = slices.Clone(faults)
				r.rng.Shuffle(len(r.nextFaults), func(i, j int) { r.nextFaults[i], r.nextFaults[j] = r.nextFaults[j], r.nextFaults[i] })
			}
			r.logf("%s %s", r.nextFaults[0].name, names(r.nextFaults[0].inject(r.cluster.net, r.shuffled())))
			r.nextFaults = r.nextFaults[1:]
			r.summary.Faults++
			pause(time.Second << r.rng.IntN(4))
		}
		r.logf("heal")
		if err := r.cluster.heal(); err != nil {
			return err
		}
	}
	return r.awaitRecovery(ctx)
}

func (r *run) shuffled() []*node {
	nodes := slices.Clone(r.cluster.nodes)
	r.rng.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func (r *run) logf(format string, args ...any) {
	_, _ = fmt.Fprintf(r.Log, "%7.1fs %7d calls  %s\n", time.Since(r.load.began).Seconds(), r.load.done.Load(), fmt.Sprintf(format, args...))
}
