package commit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// Transactions that share a counter would take turns at its lock, each for two round trips. So
// the counter's range is made the last agent of the commit. Once all other keys are locked, it
// gets one write that adds to the counter and commits, with a timestamp that its leader fetches
// from the oracle for all such writes that wait. Nothing can be validated at that timestamp, so
// this is only for a transaction that writes every key that it has read.

// maxUnlocked bounds the counters of one such write.
const maxUnlocked = 64

// lastAgentPause is how long a client does without last agents after one has not answered.
const lastAgentPause = 10 * time.Second

// lastAgents keeps an outage from spreading. A commit that is in doubt at its last agent must
// keep its other locks, where one that is in doubt at a prewrite releases them.
type lastAgents struct{ failedAt atomic.Pointer[time.Time] }

func (a *lastAgents) paused(now time.Time) bool {
	failedAt := a.failedAt.Load()
	return failedAt != nil && now.Sub(*failedAt).Abs() < lastAgentPause
}

// askLastAgent is the commit point in a range that has had no part in the commit so far, and may be
// down. It gives up as soon as a prewrite would, unless the commit is in doubt by then.
func (tp *twoPhase) askLastAgent(ctx context.Context, locks *kv.UnresolvedTxn, commit *kv.Write) error {
	brief, cancel := whileLocked(ctx, tp.client)
	defer cancel()
	err := tp.sendToLastAgent(brief, locks, commit)
	inDoubt := errors.Is(err, kv.ErrUnknownOutcome)
	if inDoubt || errors.Is(err, kv.ErrUnavailable) {
		tp.lastAgents.failedAt.Store(new(tp.client.Tasks.Now()))
	}
	if inDoubt && ctx.Err() == nil {
		commit.Retry = true
		return tp.sendToLastAgent(ctx, locks, commit)
	}
	return err
}

// sendToLastAgent sets locks.CommitTS on success.
func (tp *twoPhase) sendToLastAgent(ctx context.Context, locks *kv.UnresolvedTxn, commit *kv.Write) error {
	response, err := tp.client.Write(ctx, commit, nil)
	if err := stepError(response, err); err != nil {
		return err
	}
	locks.CommitTS, err = readCommitTS(response)
	if err != nil { // it has committed, so its locks must not be rolled back
		return fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
	}
	return nil
}

// lastAgentDecision returns the decision of a transaction whose other keys are locked.
func (tp *twoPhase) lastAgentDecision(locks *kv.UnresolvedTxn) decision {
	step := kv.TxnStep{StartTS: locks.StartTS, Spans: locks.Spans, Mutations: tp.unlocked}
	step.ResolvedRecords = tp.resolver.resolved.take(kv.Point(locks.Primary))
	commit := &kv.Write{Kind: kv.LastAgentCommit, ID: locks.Txn, Priority: tp.txn.Claim.priority, Key: locks.Primary, Value: step.Encode()}
	return func(ctx context.Context, inDoubt bool) error {
		if !inDoubt {
			return tp.askLastAgent(ctx, locks, commit)
		}
		commit.Retry = true
		return tp.sendToLastAgent(ctx, locks, commit)
	}
}

// leaveCountersUnlocked moves the increments of one range from tp.txn to tp.unlocked, if the
// transaction allows that.
func (tp *twoPhase) leaveCountersUnlocked(ctx context.Context) error {
	isCounter := func(m kv.Mutation) bool { return m.Op == kv.MutationIncrement && !m.Read }
	first := slices.IndexFunc(tp.txn.Mutations, isCounter)
	if first < 0 || len(tp.otherReads) > 0 || tp.lastAgents.paused(tp.client.Tasks.Now()) {
		return nil
	}
	span, err := tp.client.RangeSpan(ctx, api.Target{Key: tp.txn.Mutations[first].Key})
	if err != nil {
		return err
	}
	var locked, unlocked []kv.Mutation
	for _, m := range tp.txn.Mutations {
		if isCounter(m) && span.Contains(m.Key) && len(unlocked) < maxUnlocked {
			unlocked = append(unlocked, m)
		} else {
			locked = append(locked, m)
		}
	}
	if len(locked) > 0 {
		tp.txn.Mutations = locked
		tp.unlocked = unlocked
	}
	return nil
}

// lockEverything undoes leaveCountersUnlocked.
func (tp *twoPhase) lockEverything() {
	if tp.unlocked == nil {
		return
	}
	tp.txn.Mutations = tp.allMutations()
	tp.unlocked = nil
}

// allMutations returns the locked and the unlocked mutations, in key order.
func (tp *twoPhase) allMutations() []kv.Mutation {
	all := slices.Concat(tp.txn.Mutations, tp.unlocked)
	slices.SortFunc(all, func(a, b kv.Mutation) int { return bytes.Compare(a.Key, b.Key) })
	return all
}
