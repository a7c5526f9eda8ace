package sim

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// cluster is the machines of a run.
type cluster struct {
	w            *world
	net          *network
	writes       *writeTracker
	watch        *watcher
	machines     []*machine
	settings     settings.Settings
	limits       multiraft.Limits
	unsyncedAcks bool
}

// machine is an address and a disk, and the node that may be running on them.
type machine struct {
	*cluster
	addr string
	disk *disk
	p    *process // nil while down
	node *node.Node
	id   kv.NodeID // zero until the disk has joined
	// votes holds the last vote that the running node has sent in each group.
	votes map[kv.RangeID]vote
	// onNextSync, if set, is called once, during the machine's next sync. It crashes the machine.
	onNextSync func()
	// retired is set once its node has been decommissioned.
	retired bool
	// join, if set, replaces the cluster's addresses as its join list.
	join []string
	// onRefusal is set if its disk may be refused, as one from the past or a twin's.
	onRefusal func(error)
}

func newCluster(w *world, size int, unsyncedAcks bool) *cluster {
	c := &cluster{w: w, writes: newWriteTracker(w), unsyncedAcks: unsyncedAcks}
	c.limits = multiraft.Limits{LogBytes: pick(w, 100, 300, 2000, 1<<20), TruncateBytes: pick(w, 1, 500, 5000), QueueBytes: pick(w, 8<<10, 32<<10, 0, 0)}
	c.settings = settings.Defaults
	c.settings.RangeMaxBytes = pick[int64](w, 600, 3000, 1<<20)
	c.settings.SplitLoad = pick(w, 20, 5000)
	c.settings.MergeAfter = pick(w, time.Second, 3*time.Second, time.Hour)
	c.settings.DeadAfter = pick(w, time.Second, 3*time.Second, time.Minute)
	c.settings.History = pick(w, 500*time.Millisecond, 2*time.Second, 30*time.Second)
	c.settings.MaxMoves = pick(w, 2, 16)
	c.settings.CheckEvery = pick(w, time.Second, 4*time.Second, c.settings.CheckEvery)
	c.watch = newWatcher(c)
	c.net = &network{
		w: w, listeners: map[string]*listener{}, cuts: map[[2]string]bool{}, delays: map[[2]string]time.Duration{}, onSend: c.watch.sent,
		latency: pick(w, 200*time.Microsecond, 2*time.Millisecond),
	}
	for range size {
		c.add()
	}
	return c
}

// addrs is the join list, and where clients begin.
func (c *cluster) addrs() (addrs []string) {
	for _, m := range c.machines {
		if !m.retired {
			addrs = append(addrs, m.addr)
		}
	}
	return addrs
}

func (c *cluster) add() *machine {
	m := &machine{cluster: c, addr: fmt.Sprintf("m%d:1", len(c.machines)+1), votes: map[kv.RangeID]vote{}}
	m.replaceDisk()
	c.machines = append(c.machines, m)
	return m
}

func (m *machine) replaceDisk() {
	m.id = 0
	m.disk = &disk{
		w: m.w, visible: newTree(), unsyncedAcks: m.unsyncedAcks, removed: map[replicaName]bool{},
		latency: pick(m.w, 300*time.Microsecond, 3*time.Millisecond),
		onWrite: m.writes.written,
		onSync: func() {
			if fault := m.onNextSync; fault != nil {
				m.onNextSync = nil
				m.w.after(0, fault)
			}
		},
	}
}

func (m *machine) start() {
	if m.p != nil || m.retired {
		return
	}
	p := &process{w: m.w, name: m.addr, machine: m, skew: m.w.between(0, time.Hour)}
	m.p = p
	m.w.logf("%s starts", m.addr)
	p.Go(func() {
		join := m.join
		if join == nil {
			join = m.addrs()
		}
		n, err := node.Start(node.Config{
			Engine: engine{m.disk, p}, Directory: m.disk, Advertise: m.addr, Join: join, Limits: m.limits, Defaults: m.settings, RowCacheBytes: 1,
			Space: m.disk.space, Network: port{m.net, p}, Runtime: p, Logger: slog.New(logHandler{m}),
			OnTrace: func(t events.Trace) { m.watch.happen(moment{t, m}) },
		})
		if err == nil {
			m.node = n
			m.net.listeners[m.addr] = &listener{p, n.Serve}
			p.park(n.Context(), sched.Forever)
			err = n.Stop()
		}
		if err != nil {
			m.w.after(0, func() { m.stopped(p, err) })
		}
	})
}

// stopped fails the run unless a node had good reason to stop by itself.
func (m *machine) stopped(p *process, cause error) {
	if m.p != p {
		return
	}
	m.crash(false)
	switch {
	case errors.Is(cause, node.ErrDecommissioned):
		m.w.note("node decommissioned", m.addr)
		m.retired = true
	case errors.Is(cause, rpc.ErrFenced):
		m.retired = true
	case m.onRefusal != nil && (errors.Is(cause, node.ErrOutdated) || errors.Is(cause, node.ErrTwin)):
		m.w.note("directory refused", m.addr, cause)
		m.onRefusal(cause)
	default:
		m.w.failf("%s stopped by itself: %v", m.addr, cause)
	}
}

// crash ends the node and loses unsynced writes. If silent, as when power fails,
// its peers are not told that their streams are broken.
func (m *machine) crash(silent bool) {
	if m.p == nil {
		return
	}
	m.w.note("crash", m.addr)
	m.net.hangUpAll(m.p, !silent)
	m.p.kill()
	delete(m.net.listeners, m.addr)
	m.p = nil
	m.node = nil
	m.onNextSync = nil
	m.disk.crash()
	m.checkVotes()
}

// options connects a router that runs in p.
func (c *cluster) options(p *process, timeout time.Duration) []router.Option {
	return []router.Option{func(config *client.Config) { config.Runtime = p }, router.WithNetwork(port{c.net, p}), router.WithTimeout(timeout)}
}
