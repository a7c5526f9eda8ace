package multiraft

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// failover is how long it may take to replace a silent leader. Ticks here are in
// step on all nodes, so it allows for a few split votes, of two timeouts each.
const failover = 8 * electionTicks * tick

// countSent counts the frames from a node that hold a message that matches.
func (c *cluster) countSent(sender NodeID, match func(*envelope) bool) *atomic.Int32 {
	var frames atomic.Int32
	c.watch(func(from, _ NodeID, f frame) bool {
		if from == sender && slices.ContainsFunc(f.envelopes, match) {
			frames.Add(1)
		}
		return true
	})
	return &frames
}

func (c *cluster) awaitFailover(limit time.Duration) {
	c.Helper()
	c.await("new leaders", limit, func() bool { return c.node(2).count(serving)+c.node(3).count(serving) == c.groups })
}

func TestGroupsShareOneSyncAndOneFrame(t *testing.T) {
	run(t, 50, Limits{}, func(c *cluster) {
		c.awaitQuiescence(1, 2, 3)
		for _, m := range trio {
			c.node(m.Node).syncs.Store(0)
		}
		appends := c.countSent(1, func(e *envelope) bool { return len(e.msg.Entries) > 0 })
		c.node(1).propose(10)
		c.awaitCount(1, 1, 2, 3)
		for _, m := range trio {
			if syncs := c.node(m.Node).syncs.Load(); syncs != 1 {
				c.Errorf("node %d synced %d times", m.Node, syncs)
			}
		}
		if appends.Load() != 2 {
			c.Errorf("the entries took %d frames to two peers", appends.Load())
		}
	})
}

func TestIdleGroupsAreSilentAndStillFailOver(t *testing.T) {
	run(t, 20, Limits{}, func(c *cluster) {
		c.awaitQuiescence(1, 2, 3)
		time.Sleep(tick)
		frames, messages := 0, 0
		c.watch(func(_, _ NodeID, f frame) bool {
			frames, messages = frames+1, messages+len(f.envelopes)
			return true
		})
		time.Sleep(100 * tick)
		c.watch(nil)
		if messages != 0 || frames > 6*101 {
			c.Errorf("100 idle ticks took %d messages in %d frames", messages, frames)
		}

		restart := c.crash(1)
		c.awaitFailover(failover)
		if n := c.node(2).count(serving); n == 0 || n == c.groups {
			c.Errorf("node 2 took %d of %d groups", n, c.groups)
		}
		c.node(2).propose(1)
		c.node(3).propose(1)
		c.awaitCount(1, 2, 3)
		c.awaitQuiescence(2, 3)
		restart()
		c.awaitCount(1, 1)
	})
}

func TestQuiescedGroupsNoticeAQuickRestart(t *testing.T) {
	run(t, 5, Limits{}, func(c *cluster) {
		c.awaitQuiescence(1, 2, 3)
		c.crash(1)()
		c.await("leaders, without a timeout", (electionTicks-1)*tick, func() bool {
			return c.node(1).count(serving)+c.node(2).count(serving)+c.node(3).count(serving) == c.groups
		})
	})
}

func TestFailoverWhenOneQuiescedReplicaLags(t *testing.T) {
	run(t, 4, Limits{}, func(c *cluster) {
		c.watch(func(from, to NodeID, _ frame) bool { return from == 2 || to == 2 })
		c.node(1).propose(1)
		time.Sleep(2 * failover)
		if c.node(1).count(func(r *replica) bool { return serving(r) && r.Status().Term == InitialPosition.Term+1 }) != c.groups {
			c.Error("a follower that cannot reach its leader deposed it")
		}
		c.isolate(1)
		c.awaitFailover(failover)
		c.awaitCount(1, 2, 3)
	})
}

func TestVotesWaitForTheirTermToBeSynced(t *testing.T) {
	for slow, held := range map[NodeID]pb.MessageType{2: pb.MsgVote, 3: pb.MsgVoteResp} {
		run(t, 1, Limits{}, func(c *cluster) {
			c.awaitQuiescence(1, 2, 3)
			n := c.node(slow)
			n.stalled.Store(true)
			sent := c.countSent(slow, func(e *envelope) bool { return e.typ == held })
			c.node(1).each(func(r *replica) { r.Transfer(2) })
			time.Sleep(5 * tick)
			if n.count(func(r *replica) bool { return r.Status().Term > InitialPosition.Term+1 }) != 1 || sent.Load() != 0 {
				c.Fatalf("node %d saw no election, or sent %d of %v with its disk stalled", slow, sent.Load(), held)
			}
			n.stalled.Store(false)
			c.await("the vote", tick, func() bool { return sent.Load() > 0 && c.node(2).count(serving) == 1 })
		})
	}
}

func TestCommandsApplyOnlyOnceAMajorityHasSynced(t *testing.T) {
	run(t, 3, Limits{}, func(c *cluster) {
		c.awaitQuiescence(1, 2, 3)
		c.node(2).stalled.Store(true)
		c.node(3).stalled.Store(true)
		c.node(1).propose(1)
		time.Sleep(5 * tick)
		c.awaitCount(0, 1)
		c.node(2).stalled.Store(false)
		c.awaitCount(1, 1)

		c.isolate(2)
		c.crash(1)
		restart2, restart3 := c.crash(2), c.crash(3)
		c.watch(nil)
		restart2()
		restart3()
		c.awaitCount(1, 2, 3)
	})
}

func TestBadDiskCostsANodeItsGroups(t *testing.T) {
	run(t, 3, Limits{}, func(c *cluster) {
		n := c.node(1)
		n.stalled.Store(true)
		n.propose(1)
		c.awaitFailover(stallTicks*tick + failover)
		n.broken.Store(true)
		n.stalled.Store(false)
		<-n.ended
		if !errors.Is(n.cause, errDisk) {
			c.Errorf("after a failed sync, Run returned %v", n.cause)
		}
	})
}

func TestDeposedLeaderReadsNothingAndLosesItsTail(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		c.awaitQuiescence(1, 2, 3)
		c.isolate(1)
		for range 5 {
			c.node(1).propose(1)
		}
		if <-c.node(1).readIndex() {
			c.Error("a leader that is cut off confirmed a read")
		}
		c.awaitFailover(failover)
		c.node(2).propose(1)
		c.node(3).propose(1)
		c.watch(nil)
		c.awaitCount(1, 1, 2, 3)
		c.crash(1)()
		if c.node(1).count(func(r *replica) bool { return r.log.last() == InitialPosition.Index+3 }) != 1 {
			c.Error("the stored log is not just two leaders' first entries and one command")
		}
	})
}

func TestReadsShareARoundButNeverJoinOne(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		c.awaitQuiescence(1, 2, 3)
		rounds := c.countSent(1, func(e *envelope) bool { return len(e.msg.Context) > 0 })
		start, syncs := time.Now(), c.node(1).syncs.Load()
		first := c.node(1).readIndex()
		time.Sleep(latency / 2)
		var later []<-chan bool
		for range 100 {
			later = append(later, c.node(1).readIndex())
		}
		for i, outcome := range append([]<-chan bool{first}, later...) {
			if ok, want := <-outcome, time.Duration(1+min(i, 1))*2*latency; !ok || time.Since(start) != want {
				c.Fatalf("read %d: got %v after %v, want it confirmed after %v", i, ok, time.Since(start), want)
			}
		}
		if rounds.Load() != 4 || c.node(1).syncs.Load() != syncs {
			c.Errorf("two rounds took %d frames and %d syncs", rounds.Load(), c.node(1).syncs.Load()-syncs)
		}
		if <-c.node(2).readIndex() {
			c.Error("a follower confirmed a read")
		}
	})
}

func TestReadWaitsForWhatIsCommitted(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		n := c.node(1)
		n.stalled.Store(true) // the followers commit without it, and it cannot apply
		n.propose(1)
		c.awaitCount(1, 2)
		outcome := n.readIndex()
		time.Sleep(3 * tick)
		if len(outcome) > 0 {
			c.Fatal("a read was answered before a committed command had applied")
		}
		n.stalled.Store(false)
		if !<-outcome {
			c.Error("the read failed")
		}
	})
}

func (n *node) storedLog() (bytes int) {
	v := store.NewView(n)
	for e := range v.Entries(1, 0) {
		bytes += len(e.Data)
	}
	n.cluster.must(v.Close())
	return bytes
}

func TestDeadFollowerDoesNotHoldUpTruncation(t *testing.T) {
	const size, limit = 1 << 10, 32 << 10
	for commands, snapshots := range map[int]int32{20: 0, 200: 1} {
		run(t, 1, Limits{LogBytes: limit, TruncateBytes: size}, func(c *cluster) {
			c.awaitQuiescence(1, 2, 3)
			restart := c.crash(3)
			time.Sleep(failover)
			for range commands {
				c.node(1).propose(size)
				time.Sleep(tick / 4)
				if a, b := c.node(1).storedLog(), c.node(2).storedLog(); max(a, b) > limit+8*size {
					c.Fatalf("the logs hold %d and %d bytes", a, b)
				}
			}
			restart()
			c.awaitCount(commands, 3)
			c.awaitQuiescence(1, 2, 3)
			if got := c.node(3).installs.Load(); got != snapshots || c.node(1).storedLog() > 0 {
				c.Errorf("catching up on %d commands took %d snapshots, and left %d bytes of log", commands, got, c.node(1).storedLog())
			}
			c.crash(3)()
			c.node(1).propose(size)
			c.awaitCount(commands+1, 3)
		})
	}
}

// step takes the group to a membership with the given roles.
func (c *cluster) step(leader NodeID, roles ...Role) {
	c.Helper()
	next := slices.Clone(trio[:len(roles)])
	for i, role := range roles {
		next[i].Role = role
	}
	c.node(leader).each(func(r *replica) {
		if _, err := r.ProposeMembers(next, wire.Marshal(&next)); err != nil {
			c.Error(err)
		}
	})
	c.await("the step to apply", time.Second, func() bool {
		return c.node(leader).count(func(r *replica) bool { return slices.Equal(r.state.Members, next) }) == 1
	})
}

func TestMembershipDecidesTheQuorum(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		c.step(1, Voter, Outgoing, Outgoing)
		c.step(1, Voter, Learner, Learner)
		c.isolate(1)
		c.node(1).propose(1)
		c.awaitCount(1, 1)
		time.Sleep(failover)
		if !<-c.node(1).readIndex() || c.node(2).count(serving)+c.node(3).count(serving) > 0 {
			c.Fatal("the one voter does not decide alone")
		}

		c.watch(nil)
		c.step(1, Voter, Incoming, Incoming)
		c.awaitCount(1, 2, 3)
		c.awaitQuiescence(1, 2, 3)
		restart := c.crash(1)
		time.Sleep(failover)
		if c.node(2).count(serving)+c.node(3).count(serving) > 0 {
			c.Fatal("the new voters of a joint configuration decided without the old")
		}
		restart()
		var leader NodeID
		c.await("a leader", failover, func() bool {
			leader = leader%3 + 1
			return c.node(leader).count(serving) == 1
		})
		c.step(leader, Voter, Voter, Voter)
		c.awaitQuiescence(1, 2, 3)
		c.crash(1)
		c.awaitFailover(failover)
	})
}

func TestStopFailsReadsAndWaitsForWrites(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		n, drained := c.node(1), make(chan struct{}, 1)
		c.isolate(1)
		n.stalled.Store(true)
		n.propose(1)
		outcome := n.readIndex()
		time.Sleep(latency)
		n.each(func(r *replica) { r.Stop(func() { drained <- struct{}{} }) })
		time.Sleep(tick)
		if <-outcome || len(drained) > 0 {
			c.Fatal("a stopped group confirmed a read, or was drained with a write under way")
		}
		n.stalled.Store(false)
		c.await("the group to drain", tick, func() bool { return len(drained) > 0 })
	})
}
