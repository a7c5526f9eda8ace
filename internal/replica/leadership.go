package replica

import (
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/multiraft"
)

const (
	// userChoiceLasts is how long placement leaves alone a leader that a user has chosen.
	userChoiceLasts = time.Minute
	// userRetryWindow is how long a user's retry has to find the new leader, and confirm the choice.
	userRetryWindow = 500 * time.Millisecond
)

// leadership hands a leader's role to other nodes, and knows which of them could take it.
type leadership struct {
	*term
	self     kv.NodeID
	history  *leaderHistory
	activity *activity
	// lagging is the followers that were down or behind when last looked at.
	lagging []kv.NodeID
	// chosenUntil is set while a user's choice of this leader stands.
	chosenUntil time.Time
}

// refreshLagging returns the followers that lag. Raft does not announce when they change,
// so this is also where a change is noticed.
func (l *leadership) refreshLagging() []kv.NodeID {
	if now := l.group.Lagging(); !slices.Equal(now, l.lagging) {
		l.lagging = now
		l.activity.markChanged(l.member)
	}
	return l.lagging
}

// transfer starts handing the leadership to a node.
func (l *leadership) transfer(to kv.NodeID, reason string) {
	l.history.expectTransfer(l.number+1, api.Event{Kind: api.EventTransfer, Range: l.id, Node: to, From: []kv.NodeID{l.self}, Reason: reason})
	l.group.Transfer(to)
}

// tryTransfer is transfer, unless that would stall the range for nothing. Its error is
// never nil: it tells the caller why the node does not lead yet.
func (l *leadership) tryTransfer(to kv.NodeID, reason string) error {
	if slices.Contains(l.refreshLagging(), to) {
		return fmt.Errorf("node %d is down, or too far behind to lead", to)
	}
	l.transfer(to, reason)
	return errTransferring
}

// transferForUser succeeds only on the node that the user has named. Elsewhere it starts a
// transfer, and the caller's retries follow the leadership.
func (l *leadership) transferForUser(to kv.NodeID, now time.Time, live func(kv.NodeID) bool) error {
	desc := l.state.Desc
	target, isMember := desc.Members.On(to)
	switch {
	case !isMember || target.Role == kv.Learner:
		return fmt.Errorf("%w: node %d has no replica of %v; choose one of nodes %v", api.ErrRefused, to, desc, desc.Members.Voters())
	case !live(to):
		return fmt.Errorf("%w: node %d is down, and cannot lead %v", api.ErrRefused, to, desc)
	case to != l.self:
		return l.tryTransfer(to, api.ReasonUser)
	case l.group.Transferring():
		return errTransferring
	}
	l.chosenUntil = now.Add(userChoiceLasts)
	l.activity.markChanged(l.member)
	return nil
}

func (l *leadership) chosenByUser() bool { return !l.chosenUntil.IsZero() }

func (l *leadership) expireUserChoice(now time.Time) {
	if l.chosenByUser() && now.After(l.chosenUntil) {
		l.chosenUntil = time.Time{}
		l.activity.markChanged(l.member)
	}
}

// mayUndoUserChoice reports whether a transfer now could cross a user's choice of this
// leader: one that stands, or one whose retry has yet to arrive.
func (l *leadership) mayUndoUserChoice(now time.Time) bool {
	return l.chosenByUser() || (l.group.ElectedByTransfer() && now.Sub(l.began) < userRetryWindow)
}

// leaderHistory is what a replica remembers in order to say why its range's leader changed.
// The old leader reports a transfer, since it knows the reason, and the new one an election.
type leaderHistory struct {
	// last is the latest leader that this replica has been or followed.
	last kv.NodeID
	// transfer is the one that this replica last began. It succeeds in transferTerm, if at all.
	transfer     *api.Event
	transferTerm kv.Term
}

func (h *leaderHistory) expectTransfer(term kv.Term, event api.Event) {
	h.transfer, h.transferTerm = &event, term
}

// observe takes in a change of the group's status, and returns the event, if any, that
// this node is to report.
func (h *leaderHistory) observe(m *member, self kv.NodeID, live func(kv.NodeID) bool) (event *api.Event) {
	status := m.group.Status()
	if status.Leader == 0 || (status.Leader == self && !status.Serving) {
		return nil
	}
	partOfSplit := status.Term <= multiraft.InitialPosition.Term+1
	switch {
	case h.transfer != nil && h.transfer.Node == status.Leader && h.transferTerm == status.Term:
		event = h.transfer
	case status.Serving && !m.group.ElectedByTransfer() && !partOfSplit:
		event = &api.Event{Kind: api.EventElection, Range: m.id, Node: self, Reason: h.electionReason(self, live)}
	}
	*h = leaderHistory{last: status.Leader}
	return event
}

func (h *leaderHistory) electionReason(self kv.NodeID, live func(kv.NodeID) bool) string {
	switch {
	case h.last == 0:
		return "no leader was known"
	case h.last == self:
		return "it had lost touch with the majority"
	case !live(h.last):
		return fmt.Sprintf("node %d, the leader, fell silent", h.last)
	default:
		return fmt.Sprintf("node %d restarted, or was slow to answer", h.last)
	}
}
