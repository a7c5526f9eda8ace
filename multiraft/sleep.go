package multiraft

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/shardd/shardd/internal/base/kv"
)

// A group is ticked only while awake.
//
// A leader falls asleep when it has nothing to do and every live follower has its
// whole log; its last heartbeat tells them to sleep too. From then on the nodes'
// own heartbeats stand in for the group's. A replica that cannot hope to be
// elected sleeps as well. A request, a vote, an append or any change in a member's
// liveness wakes a replica. A lost message costs at most a pre-vote, which wakes
// the leader.
//
// Followers' election timers are kept here and not in raft, whose randomness
// cannot be seeded.

const (
	electionTicks = 10
	quietTicks    = 2 // before a leader sleeps
	maxSkips      = 4 // of a busy leader's ticks, in a row
)

type timer struct {
	asleep   bool
	quiet    int // ticks since the last reason to be awake
	trust    int // ticks until a follower forgets its leader, and so will vote
	campaign int // ticks until it stands itself
	skipped  int // ticks in a row
}

// restart gives an election more time the slower this node's disk is. Others' may be
// as slow, and each voter's answer waits for up to two syncs.
func (t *timer) restart(h *Host) {
	t.trust = electionTicks
	t.campaign = electionTicks + 2*h.writer.lastTicks + int(h.tasks.Uint64()%electionTicks)
}

// Campaign stands for election now, without waiting for a timeout.
func (g *Group) Campaign() {
	if !g.Last().Before(g.floor) {
		_ = g.raft.Campaign()
	}
	// A pre-vote disturbs nobody, so it may be repeated soon.
	g.timer.campaign = 3 + int(g.host.tasks.Uint64()%3)
	g.wake()
	g.host.dirty.add(g)
}

// Wake makes a follower check on its leader. Call it when a request comes here
// instead of there: the sender may know better than the node's heartbeats.
func (g *Group) Wake() {
	if g.timer.asleep && !g.leading {
		if c := g.contacts.on(g.status.Leader); c != nil {
			g.host.peers.send(c.node, kindPoke, g.id, 0, &pb.Message{From: new(uint64(g.self)), To: new(uint64(c.replica))})
		}
	}
	g.wake()
}

// Quiesced reports whether the group is costing nothing.
func (g *Group) Quiesced() bool { return g.timer.asleep }

func (g *Group) wake() {
	g.timer.asleep, g.timer.quiet = false, 0
	g.host.awake.add(g)
}

// heard keeps the timer in step with a message that raft has just taken.
func (g *Group) heard(e *envelope) {
	m := &e.msg
	switch m.GetType() {
	case pb.MsgHeartbeatResp:
	case pb.MsgApp, pb.MsgHeartbeat:
		g.wake()
		if kv.Term(m.GetTerm()) >= g.status.Term {
			g.timer.restart(g.host)
		}
		if e.kind == kindSleep {
			s := g.raft.BasicStatus()
			g.timer.asleep = s.Lead == m.GetFrom() && s.GetTerm() == m.GetTerm() && s.GetCommit() == m.GetCommit()
		}
	default:
		g.Wake()
	}
}

func (g *Group) tick() {
	if g.stopped || g.timer.asleep {
		return
	}
	if g.leading {
		g.tickLeader()
	} else {
		g.tickFollower()
	}
	if !g.timer.asleep {
		g.host.awake.add(g)
	}
}

func (g *Group) tickLeader() {
	for i := range g.contacts.list {
		g.contacts.list[i].unprobed++
	}
	g.timer.quiet++
	if g.timer.skipped < maxSkips && g.busy() {
		g.timer.skipped++
		return
	}
	g.timer.skipped = 0
	g.timer.asleep = g.timer.quiet >= quietTicks && g.restful()
	g.settle()
	g.truncate()
	g.raft.Tick()
	g.host.dirty.add(g)
}

// busy reports whether a leader has sent every follower an append in this tick, and
// has no timeout to count nor log to truncate. Its appends then stand in for
// heartbeats, which with many groups would be half of all messages.
func (g *Group) busy() bool {
	l := g.log
	return g.timer.quiet == 1 && !slices.ContainsFunc(g.contacts.list, func(c contact) bool { return c.unprobed > 1 }) &&
		g.status.Serving && g.reads.idle() && l.bytes(0, l.applied.Index) < g.host.limits.TruncateBytes &&
		g.quorumLive() && !g.Transferring()
}

func (g *Group) restful() bool {
	last := g.proposed
	if !g.status.Serving || g.log.applied.Index != last || !g.reads.idle() || !g.quorumLive() {
		return false
	}
	rest := !g.Transferring()
	g.raft.WithProgress(func(id uint64, _ raft.ProgressType, pr tracker.Progress) {
		if c := g.contacts.get(kv.ReplicaID(id)); c != nil && g.host.peers.live(c.node) {
			rest = rest && kv.Index(pr.Match) == last
		}
	})
	return rest
}

func (g *Group) tickFollower() {
	t := &g.timer
	t.trust--
	if t.trust == 0 {
		g.forgetLeader()
	}
	if g.writing > 0 {
		return // it may be a vote, and a new election would waste it
	}
	t.campaign--
	if t.campaign > 0 {
		return
	}
	if self, _ := g.log.members.Get(g.self); self.Role != kv.Learner && g.quorumLive() {
		g.Campaign()
	} else {
		t.asleep = g.status.Leader == 0
	}
}

func (g *Group) forgetLeader() {
	_ = g.raft.ForgetLeader()
	g.host.dirty.add(g)
}

func (g *Group) quorumLive() bool {
	return g.log.members.Quorum(func(m Member) bool { return g.host.peers.live(m.Node) })
}

// livenessChanged wakes the group if it has to do with node. Lost means that the
// node went silent or restarted, and so leads nothing.
func (g *Group) livenessChanged(node NodeID, lost bool) {
	if g.contacts.on(node) == nil {
		return
	}
	orphaned := lost && g.status.Leader == node
	if orphaned {
		g.forgetLeader()
	}
	// An awake follower's own timer may have forgotten the leader a tick ago.
	if orphaned || (g.status.Leader == 0 && (lost || g.timer.asleep)) {
		g.timer.campaign = 1 + 2*g.rank()
		g.wake()
	}
	g.Wake() // the leader may have seen no change, and its silence would start an election
}

// rank is this replica's turn among the live members. They notice a failure
// together, and taking turns keeps them from splitting the vote. The order
// differs by group, which spreads the new leaders.
func (g *Group) rank() int {
	live, before := 0, 0
	for _, m := range g.log.members {
		if m.Role != kv.Learner && g.host.peers.live(m.Node) {
			live++
			if m.Replica < g.self {
				before++
			}
		}
	}
	return int((uint64(before) + uint64(g.id)) % uint64(max(live, 1)))
}
