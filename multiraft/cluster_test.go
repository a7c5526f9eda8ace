package multiraft

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

// These tests run three hosts in virtual time, on Pebble in memory.

const (
	tick     = 100 * time.Millisecond
	latency  = time.Millisecond
	syncTime = 5 * time.Millisecond
)

var (
	trio  = Members{{Replica: 1, Node: 1}, {Replica: 2, Node: 2}, {Replica: 3, Node: 3}}
	quiet = slog.New(slog.DiscardHandler)
)

type cluster struct {
	*testing.T
	groups GroupID
	limits Limits
	nodes  [4]atomic.Pointer[node] // by ID

	mu   sync.Mutex
	tap  func(from, to NodeID, f frame) (deliver bool)
	wire sync.WaitGroup // snapshots under way
}

// run starts a cluster whose groups are numbered from 1, and led by node 1.
func run(t *testing.T, groups GroupID, limits Limits, test func(*cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{T: t, groups: groups, limits: limits}
		defer func() {
			for _, m := range trio {
				c.node(m.Node).stop()
			}
			c.wire.Wait()
		}()
		for _, m := range trio {
			c.start(m.Node, 1, vfs.NewCrashableMem())
		}
		c.node(1).each(func(r *replica) { r.Campaign() })
		c.await("a leader for every group", time.Second, func() bool { return c.node(1).count(serving) == groups })
		test(c)
	})
}

func (c *cluster) must(err error) {
	if err != nil {
		c.Helper()
		c.Fatal(err)
	}
}

func (c *cluster) node(id NodeID) *node { return c.nodes[id].Load() }

func (c *cluster) await(what string, limit time.Duration, done func() bool) {
	c.Helper()
	for deadline := time.Now().Add(limit); !done(); time.Sleep(10 * latency) {
		if time.Now().After(deadline) {
			c.Fatalf("waited %v for %s", limit, what)
		}
	}
}

// awaitCount waits until every group on the nodes has applied so many commands.
func (c *cluster) awaitCount(commands int, nodes ...NodeID) {
	c.Helper()
	for _, id := range nodes {
		c.await("the commands to apply", failover, func() bool {
			return c.node(id).count(func(r *replica) bool { return r.state.Commands == commands }) == c.groups
		})
	}
}

func (c *cluster) awaitQuiescence(nodes ...NodeID) {
	c.Helper()
	for _, id := range nodes {
		c.await("the groups to quiesce", 5*time.Second, func() bool { return c.node(id).count((*replica).Quiesced) == c.groups })
	}
}

// watch shows tap every frame, one at a time, until the next watch.
func (c *cluster) watch(tap func(from, to NodeID, f frame) (deliver bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tap = tap
}

func (c *cluster) isolate(id NodeID) {
	c.watch(func(from, to NodeID, _ frame) bool { return from != id && to != id })
}

// node is a host, and all that a host needs.
type node struct {
	store.Engine
	cluster     *cluster
	id          NodeID
	incarnation Incarnation
	disk        *vfs.MemFS
	host        *Host
	replicas    []*replica // by group, from 1; the loop's
	arrivals    chan arrival
	stop        func()

	syncs, installs atomic.Int32
	stalled, broken atomic.Bool // its syncs
	ended           chan struct{}
	cause           error
}

// seeded fixes the election timeouts, which only the loop draws.
type seeded struct {
	sched.Real
	source rand.Source
}

func (s seeded) Uint64() uint64 { return s.source.Uint64() }

type arrival struct {
	from  NodeID
	due   time.Time
	frame []byte
}

func (c *cluster) start(id NodeID, incarnation Incarnation, disk *vfs.MemFS) {
	engine, err := store.Open("/data", store.Options{FS: disk, CacheBytes: 1 << 20, Logger: quiet})
	c.must(err)
	n := &node{Engine: engine, cluster: c, id: id, incarnation: incarnation, disk: disk, arrivals: make(chan arrival, 4096), ended: make(chan struct{})}
	n.host = NewHost(Config{
		Node: id, Incarnation: incarnation, Engine: n, Transport: n, StateMachine: n,
		Runtime: seeded{source: rand.NewPCG(uint64(id), uint64(incarnation))}, Logger: quiet, Limits: c.limits,
	})
	for group := GroupID(1); group <= c.groups; group++ {
		r := &replica{node: n}
		r.state, err = n.load(group)
		c.must(err)
		r.Group, err = n.host.Add(group, r.state.Members, r.state.Applied, handler{r})
		c.must(err)
		n.replicas = append(n.replicas, r)
	}
	ctx, cancel := context.WithCancel(c.Context())
	var tasks sync.WaitGroup
	tasks.Go(func() {
		n.cause = n.host.Run(ctx)
		close(n.ended)
	})
	tasks.Go(func() { n.receive(ctx) })
	n.stop = sync.OnceFunc(func() {
		n.stalled.Store(false)
		cancel()
		tasks.Wait()
		c.must(engine.Close())
	})
	c.nodes[id].Store(n)
}

// crash stops a node, and returns what restarts it with only its synced writes.
func (c *cluster) crash(id NodeID) (restart func()) {
	n := c.node(id)
	synctest.Wait()
	disk := n.disk.CrashClone(vfs.CrashCloneCfg{})
	n.stop()
	return func() { c.start(id, n.incarnation+1, disk) }
}

// Send implements Transport.
func (n *node) Send(to NodeID, data []byte) {
	c := n.cluster
	f, err := decodeFrame(data)
	if err != nil {
		c.Error(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if peer := c.node(to); peer != nil && (c.tap == nil || c.tap(n.id, to, f)) {
		select {
		case peer.arrivals <- arrival{n.id, time.Now().Add(latency), data}:
		default: // it has stopped
		}
	}
}

func (n *node) receive(ctx context.Context) {
	for {
		select {
		case a := <-n.arrivals:
			time.Sleep(time.Until(a.due))
			_ = n.host.Receive(ctx, a.from, a.frame) // Send has checked the frame
		case <-ctx.Done():
			return
		}
	}
}

var errDisk = errors.New("the disk is broken")

// NewBatch implements store.Engine, with syncs that take time.
func (n *node) NewBatch() store.Batch { return slowBatch{n.Engine.NewBatch(), n} }

type slowBatch struct {
	store.Batch
	node *node
}

func (b slowBatch) Commit(sync bool) error {
	if sync {
		b.node.syncs.Add(1)
		for time.Sleep(syncTime); b.node.stalled.Load(); {
			time.Sleep(syncTime)
		}
		if b.node.broken.Load() {
			return errDisk
		}
	}
	return b.Batch.Commit(sync)
}

// each visits the node's replicas in one round of its loop, if it is running.
func (n *node) each(visit func(*replica)) {
	done := make(chan struct{})
	n.host.Do(func() {
		for _, r := range n.replicas {
			visit(r)
		}
		close(done)
	})
	select {
	case <-done:
	case <-n.ended:
	}
}

func (n *node) count(match func(*replica) bool) (groups GroupID) {
	n.each(func(r *replica) {
		if match(r) {
			groups++
		}
	})
	return groups
}

func serving(r *replica) bool { return r.Status().Serving }

// propose gives a command to every group that the node serves.
func (n *node) propose(size int) {
	n.each(func(r *replica) {
		if _, err := r.Propose(make([]byte, size), false); (err == nil) != serving(r) {
			n.cluster.Errorf("proposing with %+v: %v", r.Status(), err)
		}
	})
}

// confirm starts a read on every group, and returns where the outcomes will be.
func (n *node) readIndex() <-chan bool {
	outcomes := make(chan bool, n.cluster.groups)
	n.each(func(r *replica) { r.ReadIndex(func(ok bool) { outcomes <- ok }) })
	return outcomes
}
