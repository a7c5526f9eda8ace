package multiraft

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

// Host runs a node's groups.
type Host struct {
	node   NodeID
	engine store.Engine
	limits Limits
	grows  func(data []byte) bool
	floors func(GroupID, kv.ReplicaID) Position
	logger *slog.Logger
	tasks  *sched.Group
	inbox  *sched.Queue[func()]
	// inbound makes Receive wait while the loop is behind.
	inbound *sched.Budget

	groups    map[GroupID]*Group
	awake     groupList // ticked
	dirty     groupList // may have a Ready
	proposers groupList // have called WantPropose

	pacer   pacer
	lag     *lagMeter
	outages outageLog
	peers   *peers
	strays  strays
	usage   logUsage
	writer  *writer
	applier *applier
}

// NewHost returns a host with no groups. Groups may be added before Run.
func NewHost(c Config) *Host {
	if c.Runtime == nil {
		c.Runtime = sched.Real{}
	}
	limits := c.Limits.WithDefaults()
	h := &Host{
		node:      c.Node,
		engine:    c.Engine,
		limits:    limits,
		usage:     logUsage{cacheLimit: 2 * limits.QueueBytes},
		grows:     c.Grows,
		floors:    c.VoteFloor,
		logger:    cmp.Or(c.Logger, slog.Default()),
		tasks:     sched.NewGroup(context.Background(), c.Runtime),
		inbox:     sched.NewQueue[func()](c.Runtime),
		inbound:   sched.NewBudget(c.Runtime, limits.QueueBytes/2),
		groups:    map[GroupID]*Group{},
		awake:     groupList{bit: 1},
		dirty:     groupList{bit: 2},
		proposers: groupList{bit: 4},
	}
	h.peers = newPeers(c.Node, c.Incarnation, c.Transport, h.livenessChanged)
	h.lag = &lagMeter{tasks: h.tasks, engine: c.Engine}
	h.outages = outageLog{logger: h.logger, absent: map[NodeID]int{}}
	h.writer = newWriter(h)
	h.applier = newApplier(h, c.StateMachine)
	return h
}

// Do runs f on the loop, soon and in order. Any task may call it. Once the host
// has stopped, f never runs.
func (h *Host) Do(f func()) { h.inbox.Push(f, 0) }

// Run is the loop. It returns, with the cause, once ctx has ended or storage has
// failed, and the other stages have stopped.
func (h *Host) Run(ctx context.Context) error {
	h.tasks.Go(h.writer.run)
	h.tasks.Go(h.applier.run)
	h.tasks.Go(h.lag.run)
	h.loop(ctx)
	h.tasks.Cancel(context.Cause(ctx))
	h.tasks.Wait()
	return context.Cause(h.tasks.Context())
}

func (h *Host) loop(ctx context.Context) {
	defer func() {
		if cause := recover(); cause != nil {
			h.tasks.Cancel(asInconsistency(cause))
		}
	}()
	nextTick := h.tasks.Now().Add(h.limits.Tick)
	for now := h.tasks.Now(); ctx.Err() == nil && h.tasks.Context().Err() == nil; {
		wait := nextTick.Sub(now)
		if len(h.proposers.groups) > 0 && !h.writer.busy {
			wait = min(wait, h.pacer.until.Sub(now))
		}
		for _, f := range h.inbox.Take(ctx, wait) {
			f()
		}
		// Missed ticks are not made up: a node that was paused blames nobody.
		now = h.tasks.Now()
		if !now.Before(nextTick) {
			nextTick = now.Add(h.limits.Tick)
			h.flush(now) // timers act on each group's status, so bring it up to date
			h.tick()
		}
		h.flush(now)
	}
}

func (h *Host) tick() {
	if stalled := max(h.writer.tick(), h.applier.tick()) > stallTicks; stalled != h.peers.muted {
		h.peers.muted = stalled
		if stalled {
			h.logger.Warn("the disk has stalled; falling silent so that other nodes take over")
		} else {
			h.logger.Info("the disk works again")
		}
	}
	h.applier.hurry()
	h.peers.tick()
	h.outages.tick(h.peers.ordered, h.groups)
	h.strays.expire(h.peers)
	for _, g := range h.awake.take() {
		g.tick()
	}
}

// flush ends a round: it turns all that the round's events caused into at most
// one job for each stage and one frame for each peer.
func (h *Host) flush(now time.Time) {
	for {
		// An entry proposed during a sync would only wait for it to end, so let
		// commands gather until then.
		if len(h.proposers.groups) > 0 && !h.writer.busy && !h.pacer.holds(now) {
			h.pacer.run(h.proposers.take(), now)
		}
		dirty := h.dirty.take()
		if len(dirty) == 0 {
			break
		}
		for _, g := range dirty {
			g.advance()
		}
	}
	h.peers.flush()
	h.writer.start()
	h.applier.start()
}

// Receive takes over a frame from another host. Any task may call it, and waits
// while the loop is behind.
func (h *Host) Receive(ctx context.Context, from NodeID, data []byte) error {
	f, err := decodeFrame(data)
	if err != nil {
		return err
	}
	size := len(data) + 256*(1+len(f.envelopes))
	if err := h.inbound.Acquire(ctx, size); err != nil {
		return err
	}
	h.Do(func() {
		h.inbound.Release(size)
		if h.peers.heard(from, f.frameHeader) {
			for _, e := range f.envelopes {
				h.deliver(from, e)
			}
		}
	})
	return nil
}

func (h *Host) deliver(from NodeID, e *envelope) {
	if g := h.groups[e.group]; g != nil && uint64(g.self) == e.msg.GetTo() {
		g.receive(from, e)
	} else {
		h.strays.hold(from, e)
	}
}

// backlogged reports that the stages are so far behind that they take no more from leaders.
func (h *Host) backlogged() bool { return h.writer.bytes+h.applier.bytes > h.limits.QueueBytes*3/2 }

// Suspect says that a node's connection broke. It counts as down until its next
// frame, which spares its groups the wait for a timeout.
func (h *Host) Suspect(node NodeID) { h.peers.suspect(node) }

// Live reports whether a node has been heard from lately. Only nodes that share
// a group with this one send heartbeats.
func (h *Host) Live(node NodeID) bool { return h.peers.live(node) }

func (h *Host) livenessChanged(node NodeID, lost bool) {
	for _, id := range slices.Sorted(maps.Keys(h.groups)) {
		h.groups[id].livenessChanged(node, lost)
	}
}

// groupList is a set of groups in the order that they were added.
type groupList struct {
	bit           uint8 // marks the list's members, in Group.listed
	groups, taken []*Group
}

func (l *groupList) add(g *Group) {
	if g.listed&l.bit == 0 {
		g.listed |= l.bit
		l.groups = append(l.groups, g)
	}
}

// take empties the list. The result is valid until the next take.
func (l *groupList) take() []*Group {
	clear(l.taken)
	l.taken, l.groups = l.groups, l.taken[:0]
	for _, g := range l.taken {
		g.listed &^= l.bit
	}
	return l.taken
}
