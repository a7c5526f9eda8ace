package rangeops

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/internal/replica"
	ranges "github.com/shardd/shardd/range"
)

// moveTimeout is how long a move waits for a node that is down or full.
const moveTimeout = 5 * time.Second

var errNoLiveMajority = errors.New("the new voters would have no live majority")

// Mover changes the voters of ranges, one step of membership at a time. Package ranges says
// what the steps are.
type Mover struct {
	self   kv.NodeID
	tasks  *sched.Group
	events *events.Log
	log    *slog.Logger
}

// Move implements replica.RangeOps. After a failure, placement asks again.
func (m *Mover) Move(job replica.MoveJob) {
	m.tasks.Go(func() {
		defer job.Done()
		err := m.move(m.tasks.Context(), job)
		m.log.Debug("move ended", "range", job.Leader.RangeID(), "to", job.Voters, "reason", job.Reason, "failure", err)
	})
}

// move hands the leadership over if its own replica is to go, and placement then has the
// next leader finish.
func (m *Mover) move(ctx context.Context, job replica.MoveJob) error {
	lastProgress := m.tasks.Now()
	for {
		health, err := job.Leader.Health()
		if err != nil {
			return err
		}
		if health.Disputed {
			return replica.ErrDisputed
		}
		next := ranges.NextStep(health.Desc, job.Voters)
		if next == nil {
			return nil
		}
		err = m.step(ctx, job.Leader, health, next)
		if err == nil || !health.MoveStalled {
			lastProgress = m.tasks.Now()
		}
		if err == nil {
			m.report(health.Desc, next, job.Reason)
			continue
		}
		hopeless := errors.Is(err, errNoLiveMajority) || m.tasks.Now().Sub(lastProgress) > moveTimeout
		if hopeless || !sched.Sleep(ctx, m.tasks, pollInterval) {
			return err
		}
	}
}

func (m *Mover) report(before *kv.Descriptor, next kv.Members, reason string) {
	if from, to := before.Members.Voters(), next.Voters(); !slices.Equal(from, to) {
		m.events.Add(api.Event{Kind: api.EventMove, Range: before.ID, From: from, To: to, Reason: reason})
	}
}

// step makes one change of membership, or says why not yet.
func (m *Mover) step(ctx context.Context, h *replica.Handle, health replica.Health, next kv.Members) error {
	caughtUp := func(member kv.Member) bool { return !slices.Contains(health.Lagging, member.Node) }
	if next.Joint() {
		for _, member := range next {
			if member.Role == kv.Incoming && !caughtUp(member) {
				return fmt.Errorf("node %d has not caught up", member.Node)
			}
		}
		if !next.Quorum(caughtUp) {
			return errNoLiveMajority
		}
		// With fewer voters, a wrong replica might no longer be outvoted.
		if len(next.Voters()) < len(health.Desc.Members.Voters()) {
			if err := h.AwaitComparison(ctx); err != nil {
				return err
			}
		}
	}
	if self, _ := next.On(m.self); self.Role != kv.Learner {
		return h.ChangeMembers(ranges.ChangeMembers{Generation: health.Desc.Generation, Members: next})
	}
	for _, member := range next {
		if member.Role == kv.Voter && caughtUp(member) {
			return h.TransferLeadership(member.Node, "the leader's replica is moving away")
		}
	}
	return errNoLiveMajority
}
