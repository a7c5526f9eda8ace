package multiraft

import "log/slog"

// downTicks is how long a peer must count as down before that is logged. It spares the
// log a stream that is merely reopened, and a new peer that has yet to send anything.
const downTicks = 5

// outageLog logs the peers that go down and come back, and what that does to the quorums
// of the groups here. It writes a line for each change, however many groups it affects.
// Nothing that the host decides depends on it.
type outageLog struct {
	logger   *slog.Logger
	onChange func(peer NodeID, up bool)
	// absent counts the ticks for which each peer's heartbeats have been missing.
	absent map[NodeID]int
	// withoutQuorum is the number of groups that was last logged.
	withoutQuorum int
	ticks         int
}

func (o *outageLog) down(node NodeID) bool { return o.absent[node] >= downTicks }

func (o *outageLog) tick(peers []*peer, groups map[GroupID]*Group) {
	changed := false
	for _, p := range peers {
		if o.notePeer(p, groups) {
			changed = true
			o.onChange(p.node, p.live)
		}
	}
	// While a peer is down, groups also gain and lose quorums by changing their members.
	o.ticks++
	if changed || len(o.absent) > 0 && o.ticks%electionTicks == 0 {
		o.noteQuorums(groups)
	}
}

// notePeer reports whether the peer has gone down or come back.
func (o *outageLog) notePeer(p *peer, groups map[GroupID]*Group) (changed bool) {
	switch down := o.down(p.node); {
	case p.live && down:
		delete(o.absent, p.node)
		o.logger.Info("a peer is back", "peer", p.node)
		return true
	case down: // it has been logged already
	case p.live || p.sharedGroups == 0: // a peer that shares no group sends no heartbeats
		delete(o.absent, p.node)
	case o.absent[p.node] == downTicks-1 && !votesInAny(p.node, groups): // a learner sends none until it has a snapshot
		delete(o.absent, p.node)
	default:
		o.absent[p.node]++
		if o.down(p.node) {
			o.logger.Warn("a peer is down", "peer", p.node)
			return true
		}
	}
	return false
}

func votesInAny(node NodeID, groups map[GroupID]*Group) bool {
	for _, g := range groups {
		if m, ok := g.log.members.On(node); ok && m.Role != Learner {
			return true
		}
	}
	return false
}

func (o *outageLog) noteQuorums(groups map[GroupID]*Group) {
	lost := 0
	for _, g := range groups {
		if !g.log.members.Quorum(func(m Member) bool { return !o.down(m.Node) }) {
			lost++
		}
	}
	switch {
	case lost > o.withoutQuorum:
		o.logger.Error("quorum lost", "without_quorum", lost, "replicas", len(groups))
	case lost < o.withoutQuorum:
		o.logger.Info("quorum regained", "without_quorum", lost, "replicas", len(groups))
	}
	o.withoutQuorum = lost
}
