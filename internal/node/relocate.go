package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/raftcmd"
	ranges "github.com/shardd/shardd/range"
)

const (
	relocatePoll = 20 * time.Millisecond
	// A move is given up when a node that it needs is down for this long.
	relocatePatience = 5 * time.Second
)

// startRelocation runs on the loop. It does nothing if a move is under way.
func (l *leader) startRelocation(voters []kv.NodeID, reason string) {
	if l.target != nil || len(voters) == 0 {
		return
	}
	l.setTarget(voters)
	l.tasks.Go(func() {
		err := l.relocate(l.tasks.Context(), voters, reason)
		l.log.Debug("move ended", "range", l.replica.id, "to", voters, "reason", reason, "failure", err)
		l.host.Do(func() { l.setTarget(nil) })
	})
}

func (l *leader) setTarget(voters []kv.NodeID) {
	l.target = voters
	l.replica.touch()
}

// standing is what a move needs to know before each step.
type standing struct {
	desc     *kv.Descriptor
	lagging  []kv.NodeID
	down     bool // a learner's node is, or is full
	disputed bool // no majority agrees with the leader's replica, so it is not copied
}

// relocate waits while it takes the steps of a move. If it must give up its own
// replica it hands over first, and placement has the next leader finish.
func (l *leader) relocate(ctx context.Context, voters []kv.NodeID, reason string) error {
	lastHope := l.tasks.Now()
	for {
		st, err := whileLeading(l, l.standing)
		if err != nil {
			return err
		}
		if st.disputed {
			return errDisputed
		}
		next := ranges.NextStep(st.desc, voters)
		if next == nil {
			return nil
		}
		if err = l.step(st, next); err == nil || !st.down {
			lastHope = l.tasks.Now()
		}
		if err == nil {
			if from, to := st.desc.Members.Voters(), next.Voters(); !slices.Equal(from, to) {
				l.note(api.Event{Kind: api.EventMove, Range: st.desc.ID, From: from, To: to, Reason: reason})
			}
			continue
		}
		if errors.Is(err, errHopeless) || l.tasks.Now().Sub(lastHope) > relocatePatience || !sched.Sleep(ctx, l.tasks, relocatePoll) {
			return err
		}
	}
}

var errHopeless = errors.New("the new voters would have no live majority")

func (l *leader) standing() standing {
	st := standing{desc: l.replica.state.Desc, lagging: l.replica.group.Lagging(), disputed: l.comparisons.disputed}
	for _, m := range st.desc.Members {
		st.down = st.down || (m.Role != kv.Voter && (!l.host.Live(m.Node) || l.host.Full(m.Node)))
	}
	return st
}

// step makes one change of membership, or says why not yet.
func (l *leader) step(st standing, next kv.Members) error {
	ready := func(m kv.Member) bool { return !slices.Contains(st.lagging, m.Node) }
	if next.Joint() {
		for _, m := range next {
			if m.Role == kv.Incoming && !ready(m) {
				return fmt.Errorf("node %d has not caught up", m.Node)
			}
		}
		if !next.Quorum(ready) {
			return errHopeless
		}
		// With fewer voters, a wrong replica might no longer be outvoted.
		if len(next.Voters()) < len(st.desc.Members.Voters()) {
			if err := l.replica.vouch(l.tasks.Context(), 0); err != nil {
				return err
			}
		}
	}
	if self, _ := next.On(l.self.Node); self.Role == kv.Learner {
		for _, m := range next {
			if m.Role == kv.Voter && ready(m) {
				_, err := onLoop(l.env, func() (struct{}, error) { return struct{}{}, l.handOver(m.Node, "the leader's replica is moving away") })
				return err
			}
		}
		return errHopeless
	}
	data := raftcmd.Encode(ranges.ChangeMembers{Generation: st.desc.Generation, Members: next})
	_, err := l.commitBy(func() (kv.Position, error) { return l.replica.group.ProposeMembers(next, data) })
	return err
}
