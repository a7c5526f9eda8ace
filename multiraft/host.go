package multiraft

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/store"
)

// Host runs a node's groups.
type Host struct {
	node       NodeID
	engine     store.Engine
	limits     Limits
	voteFloors func(GroupID, ReplicaID) Position
	logger     *slog.Logger
	tasks      *sched.Group
	inbox      *sched.Queue[func()]
	// inbound makes Receive wait while the loop is behind.
	inbound *sched.Budget

	groups  *groupSet
	peers   *peers
	pending pendingMessages
	stages  *stages
	pacer   *pacer
	space   *spacePolicy
	usage   logUsage
	lag     *lagMonitor
	outages outageLog
	// heldUntil is when some held appends are next due, or zero.
	heldUntil time.Time
}

// NewHost returns a host with no groups. Groups may be added before Run.
func NewHost(c Config) *Host {
	if c.Runtime == nil {
		c.Runtime = sched.Real{}
	}
	if c.OnSync == nil {
		c.OnSync = func(time.Duration) {}
	}
	if c.OnPeerChange == nil {
		c.OnPeerChange = func(NodeID, bool) {}
	}
	limits := c.Limits.WithDefaults()
	h := &Host{
		node:       c.Node,
		engine:     c.Engine,
		limits:     limits,
		voteFloors: c.VoteFloor,
		logger:     cmp.Or(c.Logger, slog.Default()),
		tasks:      sched.NewGroup(context.Background(), c.Runtime),
		inbox:      sched.NewQueue[func()](c.Runtime),
		inbound:    sched.NewBudget(c.Runtime, limits.QueueBytes/2),
		groups:     newGroupSet(),
		pacer:      &pacer{runtime: c.Runtime},
		usage:      logUsage{cacheLimit: 2 * limits.QueueBytes},
	}
	h.peers = newPeers(c.Node, c.Incarnation, c.Transport, h.groups.livenessChanged)
	h.space = &spacePolicy{peers: h.peers, grows: c.Grows}
	h.lag = &lagMonitor{tasks: h.tasks, onSync: c.OnSync, engine: c.Engine}
	h.outages = outageLog{logger: h.logger, onChange: c.OnPeerChange, absent: map[NodeID]int{}}
	h.stages = &stages{
		writer:     newLogStage(h.tasks, h.inbox, c.Engine, h.lag),
		applier:    newApplyStage(h.tasks, h.inbox, c.StateMachine),
		maxBacklog: limits.QueueBytes * 3 / 2,
	}
	return h
}

// Add starts this node's replica of a group. Members is the membership as of applied, the
// last position that the state machine stored: InitialPosition for a new group.
func (h *Host) Add(id GroupID, members Members, applied Position, handler Handler) (*Group, error) {
	self, ok := members.On(h.node)
	if !ok || h.groups.byID[id] != nil {
		return nil, fmt.Errorf("group %d is already here, or has no member on node %d", id, h.node)
	}
	if err := checkMembers(members); err != nil {
		return nil, fmt.Errorf("group %d: %w", id, err)
	}
	log, err := loadLog(h.engine, &h.usage, id, members, applied)
	if err != nil {
		return nil, fmt.Errorf("loading the log of group %d: %w", id, err)
	}
	node, err := newRawNode(self.Replica, log, raftLogger{h.logger, id})
	if err != nil {
		return nil, err
	}
	g := &Group{
		id: id, self: self.Replica, handler: handler, raft: node, log: log,
		limits: &h.limits, groups: h.groups, peers: h.peers, stages: h.stages, pacer: h.pacer, space: h.space,
		status:    Status{Term: log.hard.Term},
		remotes:   remotes{peers: h.peers},
		election:  electionTimer{random: h.tasks},
		truncator: truncator{limits: &h.limits, log: log},
	}
	if h.voteFloors != nil {
		g.voteFloor = voteFloor(h.voteFloors(id, g.self))
	}
	h.groups.byID[id] = g
	g.start()
	for _, m := range h.pending.take(id) {
		h.deliver(m.from, m.envelope)
	}
	return g, nil
}

// Do runs f on the loop, soon and in order. Any goroutine may call it. Once the host
// has stopped, f never runs.
func (h *Host) Do(f func()) { h.inbox.Push(f, 0) }

// Run is the loop. It returns, with the cause, once ctx has ended or storage has
// failed, and the other stages have stopped.
func (h *Host) Run(ctx context.Context) error {
	h.tasks.Go(h.stages.writer.run)
	h.tasks.Go(h.stages.applier.run)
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
	now := h.tasks.Now()
	nextTick := now.Add(h.limits.Tick)
	for ctx.Err() == nil && h.tasks.Context().Err() == nil {
		wait := nextTick.Sub(now)
		if h.canPropose() {
			wait = min(wait, h.pacer.until.Sub(now))
		}
		for _, due := range [...]time.Time{h.heldUntil, h.groups.lazyUntil} {
			if !due.IsZero() {
				wait = min(wait, due.Sub(now))
			}
		}
		for _, f := range h.inbox.Take(ctx, wait) {
			f()
		}
		// Missed ticks are not made up, or a node that was paused would find its peers silent.
		now = h.tasks.Now()
		if !now.Before(nextTick) {
			nextTick = now.Add(h.limits.Tick)
			h.flush(now) // timers act on each group's status, so bring it up to date
			h.tick()
		}
		h.flush(now)
	}
}

// canPropose reports whether groups wait to propose, and the log stage is free. An entry
// proposed during a sync would only wait for it to end, so commands gather until then.
func (h *Host) canPropose() bool { return len(h.groups.proposers.groups) > 0 && !h.stages.writer.busy }

func (h *Host) tick() {
	stalled := h.stages.tick()
	if stalled != h.peers.muted {
		h.peers.muted = stalled
		if stalled {
			h.logger.Warn("the disk has stalled; falling silent so that other nodes take over")
		} else {
			h.logger.Info("the disk works again")
		}
	}
	h.stages.applier.releaseDeferred()
	h.peers.tick()
	h.outages.tick(h.peers.ordered, h.groups.byID)
	h.pending.expire(h.peers)
	for _, g := range h.groups.awake.take() {
		g.tick()
	}
}

// flush ends a round: it turns all that the round's events caused into at most
// one batch for each stage and one frame for each peer.
func (h *Host) flush(now time.Time) {
	for {
		h.groups.promoteLazy(now)
		if h.canPropose() && !h.pacer.delays(now) {
			h.pacer.runRound(h.groups.proposers.take(), now)
		}
		dirty := h.groups.dirty.take()
		if len(dirty) == 0 {
			break
		}
		for _, g := range dirty {
			g.advance()
		}
	}
	// Go runs the task that was woken last first, and the frames have the longest way to go.
	h.stages.applier.start()
	h.stages.writer.start()
	h.heldUntil = h.peers.flush(now, h.pacer.lateAt())
}

// Receive takes over a frame from another host. Any goroutine but the loop may call it, and
// waits while the loop is behind.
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
	if g := h.groups.byID[e.group]; g != nil && uint64(g.self) == e.msg.GetTo() {
		g.receive(from, e)
	} else {
		h.pending.hold(from, e)
	}
}

// Suspect says that a node's connection broke. It counts as down until its next
// frame, which spares its groups the wait for a timeout.
func (h *Host) Suspect(node NodeID) { h.peers.suspect(node) }

// Live reports whether a node has been heard from lately. Only nodes that share
// a group with this one send heartbeats.
func (h *Host) Live(node NodeID) bool { return h.peers.live(node) }

// SetFull says whether this host's disk is nearly full. Leaders then send it snapshots in
// place of the entries that Config.Grows selects, if those can commit without it.
func (h *Host) SetFull(full bool) { h.peers.full = full }

// Full reports whether a node that is live, or this one, has said that it is full.
func (h *Host) Full(node NodeID) bool { return h.peers.isFull(node) }

// Lag returns the delay that pauses of the process and syncs of the log have added for at
// least half of the last three seconds. Any goroutine may call it.
func (h *Host) Lag() time.Duration { return h.lag.median() }
