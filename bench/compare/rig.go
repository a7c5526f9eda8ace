package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/bench"
)

// system is a store that can be built and run as a local cluster.
type system struct {
	// pkg is its main package, which is built with the dependencies of module. It is empty for
	// a system that runs in this process.
	module, pkg string
	// start returns once the cluster is ready for load.
	start func(context.Context, *cluster, setup) (client, error)
}

var systems = map[string]system{
	sharddName:   {"github.com/shardd/shardd", "./cmd/shardd", startShardd},
	etcdName:     {"github.com/shardd/shardd/bench/compare", "go.etcd.io/etcd/server/v3", startEtcd},
	embeddedName: {start: startEmbedded},
}

// client is a connection to a cluster that a system started.
type client interface {
	bench.Store
	Close() error
	// groups lists the Raft groups that hold the dataset.
	groups(context.Context) ([]group, error)
	// putAfterCrash writes a key while its leader is dead, as soon as a client can.
	putAfterCrash(ctx context.Context, key []byte) error
}

type group struct {
	id, term uint64
	// leader is an index into the cluster's nodes, or -1.
	leader int
	// key is any that the group holds.
	key []byte
}

// rig is a cluster under measurement.
type rig struct {
	cluster  *cluster
	db       client
	driver   *bench.Driver
	progress *bench.Progress
	// reached holds the rate of each phase so far.
	reached map[bench.Phase]float64
}

// newRig starts and loads a cluster. It caps the bandwidth last, or loading would take hours.
func newRig(ctx context.Context, c *cluster, s setup, progress *bench.Progress) (r *rig, err error) {
	lan := &namespaces{}
	if s.CapMbit > 0 {
		c.network = lan
		if err := lan.open(ctx, s.Nodes); err != nil {
			return nil, err
		}
	}
	db, err := systems[s.System].start(ctx, c, s)
	if err != nil {
		return nil, err
	}
	driver, err := bench.NewDriver(db, s.dataset(), progress)
	if err == nil && s.Probe.loaded() {
		err = driver.Load(ctx)
	}
	r = &rig{cluster: c, db: db, driver: driver, progress: progress, reached: map[bench.Phase]float64{}}
	if err == nil && s.CapMbit > 0 {
		r.settle(ctx) // lets followers catch up first
		err = lan.limit(ctx, s.CapMbit)
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return r, nil
}

func (r *rig) settle(ctx context.Context) {
	if !r.cluster.settle(ctx) && ctx.Err() == nil {
		fmt.Fprintf(r.progress.W, "%sstill busy after %v; measuring anyway\n", r.progress.Label, settleTimeout)
	}
}

func (r *rig) take(ctx context.Context, t trial) (sample, error) {
	r.settle(ctx)
	phase := t.Phase
	if t.Percent > 0 {
		phase.Rate = max(1, int(r.reached[phase])*t.Percent/100)
	}
	switch {
	case t.CLI:
		return r.runCommands(ctx, t)
	case t.API:
		return r.runThroughAPI(ctx, t)
	case t.Watchers > 0:
		return r.runWatched(ctx, t)
	}
	switch t.Probe {
	case queue:
		return r.timeQueue(ctx, t)
	case failover:
		return r.timeFailover(ctx, phase)
	case elections:
		return r.countElections(ctx, phase)
	default:
		return r.run(ctx, phase)
	}
}

func (r *rig) run(ctx context.Context, phase bench.Phase) (sample, error) {
	start := time.Now()
	servers := r.cluster.cpuSeconds()
	load := cpuSeconds(os.Getpid())
	result, err := r.driver.Run(ctx, phase)
	seconds := time.Since(start).Seconds()
	r.reached[phase] = result.Rate
	return sample{
		Result: result, PeakBytes: r.cluster.peakBytes(),
		ServerCores: (r.cluster.cpuSeconds() - servers) / seconds, LoadCores: (cpuSeconds(os.Getpid()) - load) / seconds,
	}, err
}

// runCommands runs a phase through the command line.
func (r *rig) runCommands(ctx context.Context, t trial) (sample, error) {
	driver, err := bench.NewDriver(commandLine{r.db.(shardd), r.cluster.binary}, t.dataset(), r.progress)
	if err != nil {
		return sample{}, err
	}
	result, err := driver.Run(ctx, t.Phase)
	return sample{Result: result}, err
}

// timeQueue passes half as many items through a queue as there are other keys. The phase only
// warms the nodes up.
func (r *rig) timeQueue(ctx context.Context, t trial) (sample, error) {
	s, err := r.run(ctx, t.Phase)
	if err != nil {
		return s, err
	}
	s.Queue, err = timeQueue(ctx, r.db.(shardd).DB, t.Keys/2)
	return s, err
}

// timeFailover kills the first group's leader, and times how long it is until every
// group that the node led has acknowledged a write.
func (r *rig) timeFailover(ctx context.Context, phase bench.Phase) (sample, error) {
	s, err := r.run(ctx, phase)
	if err != nil {
		return s, err
	}
	groups, err := r.db.groups(ctx)
	if err != nil {
		return s, err
	}
	victim := groups[0].leader
	if victim < 0 {
		return s, fmt.Errorf("group %d has no leader to kill", groups[0].id)
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	killed := time.Now()
	r.cluster.nodes[victim].kill()
	var writes errgroup.Group
	for _, g := range groups {
		if g.leader == victim {
			writes.Go(func() error { return r.db.putAfterCrash(ctx, g.key) })
		}
	}
	if err := writes.Wait(); err != nil {
		return s, fmt.Errorf("writes did not resume: %w", err)
	}
	s.FailoverSeconds = time.Since(killed).Seconds()
	fmt.Fprintf(r.progress.W, "%swrites resumed %.2fs after kill -9\n", r.progress.Label, s.FailoverSeconds)
	return s, nil
}

// countElections runs a phase beside a spinning process for each processor.
func (r *rig) countElections(ctx context.Context, phase bench.Phase) (sample, error) {
	before, err := r.db.groups(ctx)
	if err != nil {
		return sample{}, err
	}
	for i := range runtime.NumCPU() {
		spinner, err := r.cluster.spawn(fmt.Sprint("spinner", i+1), "sh", "-c", "while :; do :; done")
		if err != nil {
			return sample{}, err
		}
		defer spinner.kill()
	}
	s, err := r.run(ctx, phase)
	if err != nil {
		return s, err
	}
	after, err := r.db.groups(ctx)
	s.Elections = newTerms(before, after)
	return s, err
}

// newTerms counts the terms begun by the groups that are in both lists. A transfer
// of leadership begins one too, so it can only overstate the needless elections.
func newTerms(before, after []group) (n uint64) {
	terms := map[uint64]uint64{}
	for _, g := range before {
		terms[g.id] = g.term
	}
	for _, g := range after {
		if term, ok := terms[g.id]; ok && g.term > term {
			n += g.term - term
		}
	}
	return n
}
