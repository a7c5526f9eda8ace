package commit

import (
	"bytes"
	"context"
	"slices"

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

// leaveCountersUnlocked moves the increments of one range from tp.txn to tp.unlocked, if the
// transaction allows that.
func (tp *twoPhase) leaveCountersUnlocked(ctx context.Context) error {
	isCounter := func(m kv.Mutation) bool { return m.Op == kv.MutationIncrement && !m.Read }
	first := slices.IndexFunc(tp.txn.Mutations, isCounter)
	if first < 0 || len(tp.otherReads) > 0 {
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
	all := slices.Concat(tp.txn.Mutations, tp.unlocked)
	slices.SortFunc(all, func(a, b kv.Mutation) int { return bytes.Compare(a.Key, b.Key) })
	tp.txn.Mutations = all
	tp.unlocked = nil
}
