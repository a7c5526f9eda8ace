package multiraft

import (
	"math/rand/v2"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// electionTicks is how long a leader, or a node, may be silent before it counts as gone.
const electionTicks = 10

// electionTimer is a follower's election timer. It is kept here and not in raft, whose
// randomness cannot be seeded.
type electionTimer struct {
	random rand.Source
	// untilForget is the ticks until the follower forgets its leader, and so will vote for others.
	untilForget int
	// untilCampaign is the ticks until it campaigns itself.
	untilCampaign int
}

// restart begins a whole timeout. It is longer the more ticks this node's last log write took:
// other disks may be as slow, and each voter's answer waits for up to two syncs.
func (t *electionTimer) restart(writeTicks int) {
	t.untilForget = electionTicks
	t.untilCampaign = electionTicks + 2*writeTicks + int(t.random.Uint64()%electionTicks)
}

// campaigned sets the time of the next attempt. A pre-vote disturbs nobody, so that is soon.
func (t *electionTimer) campaigned() { t.untilCampaign = 3 + int(t.random.Uint64()%3) }

// campaignInTurn cuts the timeout short, for a replica with the given electionTurn.
func (t *electionTimer) campaignInTurn(turn int) { t.untilCampaign = 1 + 2*turn }

// tickLeader counts a tick of the leader's silence, and reports whether to forget it now.
func (t *electionTimer) tickLeader() (forget bool) {
	t.untilForget--
	return t.untilForget == 0
}

// tickCampaign counts a tick towards a campaign, and reports whether one is due.
func (t *electionTimer) tickCampaign() (due bool) {
	t.untilCampaign--
	return t.untilCampaign <= 0
}

// electionTurn returns a replica's turn among the live voters. They notice a failure together,
// and taking turns keeps them from splitting the vote. The order differs by group, which
// spreads the new leaders.
func electionTurn(group GroupID, self ReplicaID, members Members, ps *peers) int {
	live, before := 0, 0
	for _, m := range members {
		if m.Role != Learner && ps.live(m.Node) {
			live++
			if m.Replica < self {
				before++
			}
		}
	}
	return int((uint64(before) + uint64(group)) % uint64(max(live, 1)))
}

// incomingTransfer is the state of a replica that its leader has asked to take over.
type incomingTransfer struct {
	// deferred is a MsgTimeoutNow that waits until all committed entries have been applied.
	deferred *pb.Message
	// term is the last in which the replica campaigned because its leader asked.
	term Term
}

// offer reports whether raft may be given a MsgTimeoutNow at once, and defers it if not. Raft
// would ignore one behind an unapplied membership change, and the leader not send it again.
func (t *incomingTransfer) offer(m *pb.Message, status raft.BasicStatus) bool {
	if status.Applied < status.GetCommit() {
		t.deferred = m
		return false
	}
	t.deferred = nil
	t.term = Term(m.GetTerm()) + 1
	return true
}
