package multiraft

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// A group is ticked only while it is awake.
//
// A leader quiesces when it has nothing to do and every live follower has its whole log. Its
// last heartbeat tells them to quiesce too. From then on the nodes' own heartbeats stand in
// for the group's. A replica that cannot hope to be elected quiesces as well. A request, a
// vote, an append or any change in a member's liveness wakes a replica. A lost message costs
// at most a pre-vote, which wakes the leader.

const (
	// quiesceAfterTicks is how long a leader must have been idle before it quiesces.
	quiesceAfterTicks = 2
	// maxSkippedTicks is how many heartbeats in a row a busy leader may leave out.
	maxSkippedTicks = 4
)

// activity tracks how busy a replica is, which decides whether it needs Raft's ticks.
type activity struct {
	quiesced bool
	// idleTicks counts a leader's ticks since it last had a reason to be awake.
	idleTicks int
	// skippedTicks counts the ticks in a row that a leader has not passed on to raft.
	skippedTicks int
}

func (a *activity) wake() {
	a.quiesced = false
	a.idleTicks = 0
}

// maySkipTick reports whether a leader has been woken since its last tick, and has not
// skipped too many already.
func (a *activity) maySkipTick() bool { return a.idleTicks == 1 && a.skippedTicks < maxSkippedTicks }

// mayQuiesce reports whether a leader has been idle for long enough.
func (a *activity) mayQuiesce() bool { return a.idleTicks >= quiesceAfterTicks }

// agreesWithLeader reports whether a follower may quiesce on its leader's last heartbeat.
func agreesWithLeader(follower raft.BasicStatus, heartbeat *pb.Message) bool {
	return follower.Lead == heartbeat.GetFrom() &&
		follower.GetTerm() == heartbeat.GetTerm() &&
		follower.GetCommit() == heartbeat.GetCommit()
}
