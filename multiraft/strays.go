package multiraft

import (
	"maps"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// maxStrays bounds the messages held in one tick.
const maxStrays = 16 << 10

// strays holds, for a tick or two, messages for replicas that are not here.
//
// A message never creates a replica, so there are no empty ones whose votes would
// have to be remembered. If the replica is about to be added, as after a split, it
// gets the messages then. Otherwise the sender is told, and sends a snapshot.
type strays struct {
	fresh, old map[GroupID][]stray
	count      int // in fresh
}

type stray struct {
	from NodeID
	*envelope
}

func (s *strays) hold(from NodeID, e *envelope) {
	switch e.msg.GetType() {
	case pb.MsgPreVote, pb.MsgVote, pb.MsgHeartbeat:
	default:
		return // these three are small, and a sender that cares repeats one of them
	}
	s.count++
	if s.count > maxStrays {
		return
	}
	if s.fresh == nil {
		s.fresh = map[GroupID][]stray{}
	}
	e.detach()
	s.fresh[e.group] = append(s.fresh[e.group], stray{from, e})
}

func (s *strays) claim(id GroupID) []stray {
	held := append(s.old[id], s.fresh[id]...)
	delete(s.old, id)
	delete(s.fresh, id)
	return held
}

func (s *strays) expire(ps *peers) {
	for _, id := range slices.Sorted(maps.Keys(s.old)) {
		last := s.old[id][len(s.old[id])-1]
		ps.send(last.from, kindMissing, id, 0, &pb.Message{From: last.msg.To, To: last.msg.From})
	}
	s.old, s.fresh, s.count = s.fresh, nil, 0
}
