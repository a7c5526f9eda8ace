package multiraft

import (
	"maps"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// maxPendingMessages bounds the messages held in one tick.
const maxPendingMessages = 16 << 10

// pendingMessages holds, for a tick or two, messages for replicas that are not here.
//
// A message never creates a replica, so there are no empty ones whose votes would
// have to be remembered. If the replica is about to be added, as after a split, it
// gets the messages then. Otherwise the sender is told, and sends a snapshot.
type pendingMessages struct {
	fresh, old map[GroupID][]pendingMessage
	count      int // in fresh
}

type pendingMessage struct {
	from NodeID
	*envelope
}

func (p *pendingMessages) hold(from NodeID, e *envelope) {
	switch e.msg.GetType() {
	case pb.MsgPreVote, pb.MsgVote, pb.MsgHeartbeat:
	default:
		return // these three are small, and a sender that cares repeats one of them
	}
	p.count++
	if p.count > maxPendingMessages {
		return
	}
	if p.fresh == nil {
		p.fresh = map[GroupID][]pendingMessage{}
	}
	e.detach()
	p.fresh[e.group] = append(p.fresh[e.group], pendingMessage{from, e})
}

// take returns the messages for a group that has just been added.
func (p *pendingMessages) take(id GroupID) []pendingMessage {
	held := append(p.old[id], p.fresh[id]...)
	delete(p.old, id)
	delete(p.fresh, id)
	return held
}

// expire runs at each tick. It drops the old messages, and tells their senders.
func (p *pendingMessages) expire(ps *peers) {
	for _, id := range slices.Sorted(maps.Keys(p.old)) {
		last := p.old[id][len(p.old[id])-1]
		ps.send(last.from, kindMissing, id, 0, &pb.Message{From: last.msg.To, To: last.msg.From})
	}
	p.old = p.fresh
	p.fresh = nil
	p.count = 0
}
