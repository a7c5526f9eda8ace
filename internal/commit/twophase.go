package commit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
)

const (
	// lockedTimeout is how long a commit waits for an answer while it holds locks.
	lockedTimeout = 4 * time.Second
	// unlockedPause follows a try that ran into lockedTimeout. The calls that waited for its
	// locks, some of which are between two attempts, get through before it locks again.
	unlockedPause = 250 * time.Millisecond
)

// whileLocked bounds a request that other transactions wait for, behind the caller's locks.
func whileLocked(ctx context.Context, c *client.Client) (context.Context, context.CancelFunc) {
	return c.Tasks.WithTimeout(ctx, min(lockedTimeout, c.Deadline(ctx).Sub(c.Tasks.Now())))
}

// twoPhase is one transaction's two-phase commit, over all of its tries.
type twoPhase struct {
	client   *client.Client
	resolver *Resolver
	txn      Txn
	// otherReads is what the transaction read, less the single keys that it also writes.
	otherReads kv.Spans
	// unlocked is the mutations that a last-agent commit makes. They are not among txn's.
	unlocked   []kv.Mutation
	lastAgents *lastAgents
}

// run tries to commit until there is a final answer or time runs out. It never waits for a
// lock while it holds one, and not for long for a range or the oracle: it rolls back all of
// its locks, and tries again. So commits cannot deadlock.
func (tp *twoPhase) run(ctx context.Context) error {
	c := tp.client
	deadline := c.Deadline(ctx)
	// blocker is a lock that was met shortly before the deadline. It explains running out of
	// time better than the error of a later try that was cut short.
	var blocker error
	startTS, err := c.Oracle.Recent(ctx)
	for tries := 0; err == nil; tries++ {
		err = tp.try(ctx, startTS)
		if tp.unlocked != nil && errors.Is(err, ErrNotOneRange) { // the counters' range has split
			tp.lockEverything()
			err = nil
			continue
		}
		if errors.Is(err, kv.ErrUnavailable) {
			tp.lockEverything()
		}
		blocked := errors.Is(err, errBlocked)
		if !blocked && !errors.Is(err, errAborted) && !errors.Is(err, kv.ErrUnavailable) {
			return err
		}
		left := deadline.Sub(c.Tasks.Now())
		if blocked && left < client.AttemptTimeout {
			blocker = err
		}
		if ended := c.Ended(ctx, left); ended != nil {
			return client.OutOfTime(cmp.Or(blocker, err), ended)
		}
		startTS, err = tp.awaitNextTry(ctx, left, tries, err)
	}
	if blocker != nil && errors.Is(err, kv.ErrUnavailable) {
		return client.OutOfTime(blocker, c.Ended(ctx, 0))
	}
	return err
}

// awaitNextTry waits, with no lock held, until another try is worth making, and returns
// that try's start timestamp.
func (tp *twoPhase) awaitNextTry(ctx context.Context, left time.Duration, tries int, failure error) (kv.OracleTS, error) {
	c := tp.client
	ctx, cancel := c.Tasks.WithTimeout(ctx, left)
	defer cancel()
	pause := c.Backoff(tries)
	if errors.Is(failure, kv.ErrUnavailable) {
		pause = unlockedPause
	}
	sched.Sleep(ctx, c.Tasks, pause)
	startTS, err := c.Oracle.Next(ctx)
	if err == nil && errors.Is(failure, errBlocked) && tries+1 >= OptimisticAttempts && !client.HoldsLocks(ctx) {
		err = tp.txn.Claim.Extend(ctx, cmp.Or(tp.txn.ReadTS, startTS), kv.Union(keysOf(tp.txn.Mutations), keysOf(tp.unlocked)))
	}
	return startTS, err
}

// try runs the protocol once, under a new transaction ID, and then sees to its locks.
func (tp *twoPhase) try(ctx context.Context, startTS kv.OracleTS) error {
	c, resolver := tp.client, tp.resolver
	// Every lock names the primary, so the shortest key costs least.
	primary := slices.MinFunc(tp.txn.Mutations, func(a, b kv.Mutation) int { return len(a.Key) - len(b.Key) }).Key
	if tp.unlocked != nil {
		primary = tp.unlocked[0].Key
	}
	locks := &kv.UnresolvedTxn{Txn: c.NewRequestID(), Primary: primary, StartTS: startTS}
	keepalive := c.Keepalives.Start(func(ctx context.Context) {
		_, _ = client.Invoke(ctx, c, api.Target{Key: primary}, api.TxnKeepalive, locks.Txn)
	})
	defer keepalive.Stop()
	finish := func(ctx context.Context) { _ = resolver.finish(ctx, locks) } // or the leaders will

	commit, err := tp.prepare(ctx, locks)
	if err != nil {
		if len(locks.Spans) > 0 && !errors.Is(err, kv.ErrUnknownOutcome) {
			c.Cleanup.Run(ctx, finish)
		}
		return err
	}
	if commit.Kind == kv.LastAgentCommit {
		err = tp.askLastAgent(ctx, locks, commit)
	} else {
		err = tp.decide(ctx, locks, commit)
	}
	switch {
	case len(locks.Spans) == 0: // the primary's range has resolved them all
	case err == nil:
		c.Cleanup.Start(ctx, finish)
	case errors.Is(err, kv.ErrUnknownOutcome):
		// Only the primary's range can say what the locks are to become. Left to the
		// leaders, they would hold up others for seconds.
		c.Cleanup.Start(ctx, func(ctx context.Context) {
			commit.Retry = true
			err := tp.decide(ctx, locks, commit)
			if err == nil || errors.Is(err, errAborted) {
				finish(ctx)
			}
		})
	default:
		c.Cleanup.Run(ctx, finish)
	}
	return err
}

// prepare does all that comes before the commit point, and returns the write that commits.
func (tp *twoPhase) prepare(ctx context.Context, locks *kv.UnresolvedTxn) (*kv.Write, error) {
	if err := tp.prewrite(ctx, locks); err != nil {
		return nil, err
	}
	if tp.unlocked != nil {
		step := kv.TxnStep{StartTS: locks.StartTS, Spans: locks.Spans, Mutations: tp.unlocked}
		step.ResolvedRecords = tp.resolver.resolved.take(kv.Point(locks.Primary))
		return &kv.Write{Kind: kv.LastAgentCommit, ID: locks.Txn, Priority: tp.txn.Claim.priority, Key: locks.Primary, Value: step.Encode()}, nil
	}
	brief, cancel := whileLocked(ctx, tp.client)
	commitTS, err := tp.client.Oracle.Next(brief)
	cancel()
	if err == nil {
		err = validate(ctx, tp.client, api.Validation{Txn: locks.Txn, ReadTS: tp.txn.ReadTS, Spans: tp.otherReads}, commitTS)
	}
	step := kv.TxnStep{CommitTS: commitTS.Timestamp(), Spans: locks.Spans}
	return &kv.Write{Kind: kv.Commit, ID: locks.Txn, Key: locks.Primary, Value: step.Encode()}, err
}

// prewrite locks the written keys. Whether or not it succeeds, it leaves in locks.Spans all
// the keys that may have been locked.
func (tp *twoPhase) prewrite(ctx context.Context, locks *kv.UnresolvedTxn) error {
	var (
		mu          sync.Mutex
		maybeLocked []kv.Span
		mutations   = tp.txn.sortedMutations()
		priority    = tp.txn.Claim.priority
	)
	err := tp.client.FanOut(ctx, mutations.Seek, func(part kv.Span) (end []byte, err error) {
		ctx, cancel := whileLocked(ctx, tp.client)
		defer cancel()
		sent := kv.Point(part.Start) // grows to cover the keys of every attempt
		w := kv.Write{Kind: kv.Prewrite, ID: locks.Txn, Priority: priority, Key: part.Start}
		response, err := tp.client.Write(ctx, &w, func(span kv.Span) {
			step := kv.TxnStep{ReadTS: tp.txn.ReadTS, StartTS: locks.StartTS, Primary: locks.Primary, ResolvedRecords: tp.resolver.resolved.take(span)}
			step.Mutations, end = mutations.Within(part.Intersect(span), func(m kv.Mutation) int { return m.Size() })
			if last := step.Mutations[len(step.Mutations)-1].Key; bytes.Compare(last, sent.End) >= 0 {
				sent.End = kv.After(last)
			}
			w.Value = step.Encode()
		})
		if err != nil || response.Code == api.OK || w.Retry {
			mu.Lock()
			maybeLocked = append(maybeLocked, sent)
			mu.Unlock()
		}
		if response.Code == api.Blocked && tp.txn.Reads.Contains(response.Body) && priority == 0 {
			// Another is writing a key that was read, so waiting would almost surely end in a conflict.
			return nil, conflictAt(response.Body)
		}
		return end, stepError(response, err)
	})
	locks.Spans = kv.Union(maybeLocked)
	if locks.Spans.Size() > client.RequestBytes {
		locks.Spans = kv.Spans{locks.Spans.Hull()}
	}
	return err
}

// decide sends the write that stores the transaction record. On success it sets locks.CommitTS,
// and leaves in locks.Spans only what has yet to be resolved.
func (tp *twoPhase) decide(ctx context.Context, locks *kv.UnresolvedTxn, commit *kv.Write) error {
	response, err := tp.client.Write(ctx, commit, nil)
	if err := stepError(response, err); err != nil {
		return err
	}
	if commit.Kind == kv.LastAgentCommit {
		locks.CommitTS, err = readCommitTS(response)
	} else {
		var step kv.TxnStep
		step, err = kv.DecodeTxnStep(commit)
		locks.CommitTS = step.CommitTS
		locks.Spans = kv.ReadSpans(wire.NewReader(bytes.Clone(response.Body)))
	}
	if err != nil { // it has committed, so its locks must not be rolled back
		return fmt.Errorf("%w: %w", kv.ErrUnknownOutcome, err)
	}
	return nil
}
