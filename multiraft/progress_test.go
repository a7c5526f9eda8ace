package multiraft

import (
	"testing"
	"time"
)

// A follower that misses a full window of appends is found only by an empty one.
func TestFollowerCatchesUpUnderSteadyWrites(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		write := func(n int) {
			for range n {
				c.node(1).propose(1)
				time.Sleep(2 * syncTime)
			}
		}
		write(1)
		restart := c.crash(3)
		write(300)
		restart()
		write(300)
		if c.node(3).count(func(r *replica) bool { return r.state.Commands > 500 }) != 1 {
			c.Error("30 ticks after its restart, the follower is still behind")
		}
	})
}

func TestReadOutlivesTheLastOtherVoter(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		c.step(1, Voter, Outgoing, Outgoing)
		c.watch(func(_, _ NodeID, f frame) bool { // the read's heartbeats are lost
			return len(f.envelopes) == 0 || len(f.envelopes[0].msg.Context) == 0
		})
		outcome := c.node(1).readIndex()
		c.step(1, Voter, Learner, Learner)
		c.isolate(1)
		c.await("the read", failover, func() bool { return len(outcome) > 0 })
	})
}

// The learners have the longest logs, and the voter has forgotten that they are learners.
func TestDemotedVotersDoNotBlockAnElection(t *testing.T) {
	run(t, 1, Limits{}, func(c *cluster) {
		c.step(1, Voter, Outgoing, Outgoing)
		c.step(1, Voter, Learner, Learner)
		c.node(1).stalled.Store(true)
		c.node(1).propose(1)
		time.Sleep(2 * tick)
		c.crash(1)()
		if c.node(1).count(func(r *replica) bool { return r.state.Members.Joint() }) != 1 {
			c.Fatal("the crash did not take the voter back to the joint configuration")
		}
		c.await("a leader", failover, func() bool { return c.node(1).count(serving) == 1 })
	})
}
