package sim

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/internal/sched"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// cluster is the machines of a run.
type cluster struct {
	w        *world
	net      *network
	ledger   *ledger
	machines []*machine
	addrs    []string // the join list
	limits   multiraft.Limits
	lying    bool
	// raftBytes counts the Raft traffic, beyond bare heartbeats.
	raftBytes int
}

// machine is an address and a disk, and the node that may be running on them.
type machine struct {
	*cluster
	addr string
	disk *disk
	p    *process // nil while down
	node *node.Node
	// doomed has the machine crash during its next sync.
	doomed func()
}

func newCluster(w *world, size int, lying bool) *cluster {
	c := &cluster{w: w, ledger: newLedger(w), lying: lying}
	c.limits = multiraft.Limits{LogBytes: pick(w, 300, 2000, 1<<20), TruncateBytes: pick(w, 1, 500, 5000)}
	c.net = &network{
		w: w, listeners: map[string]*listener{}, cuts: map[[2]string]bool{},
		latency: pick(w, 200*time.Microsecond, 2*time.Millisecond),
		onSend: func(p *process, purpose rpc.Purpose, m rpc.Message) {
			if chunk, ok := m.(*rpc.Chunk); ok && purpose == rpc.ForRaft && len(chunk.Payload) > 4 {
				c.raftBytes += len(chunk.Payload)
			}
			c.ledger.sent(p, m)
		},
	}
	for range size {
		c.addrs = append(c.addrs, c.add().addr)
	}
	return c
}

func (c *cluster) add() *machine {
	m := &machine{cluster: c, addr: fmt.Sprintf("m%d:1", len(c.machines)+1)}
	m.replaceDisk()
	c.machines = append(c.machines, m)
	return m
}

func (m *machine) replaceDisk() {
	m.disk = &disk{
		w: m.w, visible: newTree(), durable: newTree(), lying: m.lying,
		latency: pick(m.w, 300*time.Microsecond, 3*time.Millisecond),
		onWrite: m.ledger.written,
		onSync: func() {
			if doom := m.doomed; doom != nil {
				m.doomed = nil
				m.w.after(0, doom)
			}
		},
	}
}

func (m *machine) start() {
	if m.p != nil {
		return
	}
	p := &process{w: m.w, name: m.addr, skew: m.w.between(0, time.Hour)}
	m.p = p
	m.w.logf("%s starts", m.addr)
	p.Go(func() {
		n, err := node.Start(node.Config{
			Engine: engine{m.disk, p}, Advertise: m.addr, Join: m.addrs, Limits: m.limits,
			Network: port{m.net, p}, Runtime: p, Logger: slog.New(&logHandler{w: m.w, name: m.addr}),
		})
		if err != nil {
			m.w.failf("%s cannot start: %v", m.addr, err)
			return
		}
		m.node, m.net.listeners[m.addr] = n, &listener{p, n.Serve}
		p.park(n.Context(), sched.Forever)
		m.w.failf("%s stopped by itself: %v", m.addr, context.Cause(n.Context()))
	})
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
	m.p, m.node, m.doomed = nil, nil, nil
	m.disk.crash()
}

// options connects a router that runs in p.
func (c *cluster) options(p *process, timeout time.Duration) []router.Option {
	return []router.Option{router.WithRuntime(p), router.WithNetwork(port{c.net, p}), router.WithTimeout(timeout)}
}

// logHandler counts a node's messages as rare paths reached.
type logHandler struct {
	w    *world
	name string
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelDebug || h.w.log != nil
}

func (h *logHandler) Handle(_ context.Context, r slog.Record) error {
	if r.Level >= slog.LevelDebug {
		h.w.reached[r.Message]++
	}
	if h.w.log != nil {
		line := h.name + " " + r.Message
		r.Attrs(func(a slog.Attr) bool {
			line += " " + a.String()
			return true
		})
		h.w.logf("%s", line)
	}
	return nil
}

func (h *logHandler) WithAttrs([]slog.Attr) slog.Handler { return h }

func (h *logHandler) WithGroup(string) slog.Handler { return h }
