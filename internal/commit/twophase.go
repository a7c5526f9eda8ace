package commit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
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
	return c.Tasks.WithTimeout(ctx, lockedPatience(ctx, c))
}

func lockedPatience(ctx context.Context, c *client.Client) time.Duration {
	return min(lockedTimeout, c.Deadline(ctx).Sub(c.Tasks.Now()))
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
	// asyncKeys is set while an async commit is worth trying.
	asyncKeys kv.Spans
	deadline  time.Time
}

// run tries to commit until there is a final answer or time runs out. It never waits for a
// lock while it holds one, and not for long for a range or the oracle: it rolls back all of
// its locks, and tries again. So commits cannot deadlock.
func (tp *twoPhase) run(ctx context.Context) error {
	c := tp.client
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
		if errors.Is(err, kv.ErrUnavailable) { // ordinary locks can be released whatever is in doubt
			tp.lockEverything()
			tp.asyncKeys = nil
		}
		blocked := errors.Is(err, errBlocked)
		if !blocked && !errors.Is(err, errAborted) && !errors.Is(err, kv.ErrUnavailable) {
			return err
		}
		left := tp.deadline.Sub(c.Tasks.Now())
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
	if err != nil || !errors.Is(failure, errBlocked) || tries+1 < OptimisticAttempts {
		return startTS, err
	}
	if client.HoldsLocks(ctx) {
		lockWrittenKeys(ctx, tp.allMutations())
		return startTS, nil
	}
	return startTS, tp.txn.Claim.Extend(ctx, cmp.Or(tp.txn.ReadTS, startTS), keysOf(tp.allMutations()))
}

// try runs the protocol once, under a new transaction ID, and then sees to its locks.
func (tp *twoPhase) try(ctx context.Context, startTS kv.OracleTS) error {
	c := tp.client
	// Every lock names the primary, so the shortest key costs least.
	primary := slices.MinFunc(tp.txn.Mutations, func(a, b kv.Mutation) int { return len(a.Key) - len(b.Key) }).Key
	if tp.unlocked != nil {
		primary = tp.unlocked[0].Key
	}
	locks := &kv.UnresolvedTxn{Txn: c.NewRequestID(), Primary: primary, StartTS: startTS}
	defer keepAlive(c, locks).Stop()

	first := &prewrites{client: c, resolver: tp.resolver, txn: &tp.txn, locks: locks, asyncKeys: tp.asyncKeys}
	var err error
	if tp.asyncKeys != nil {
		err = first.sendAsync(ctx, tp.deadline, lockedTimeout)
	} else {
		err = first.send(ctx, lockedPatience(ctx, c))
	}
	switch {
	case errors.Is(err, kv.ErrUnknownOutcome):
		c.Cleanup.Start(ctx, first.settle)
		return err
	case err != nil:
		tp.rollBack(ctx, locks)
		return err
	case first.committed():
		c.Cleanup.Start(ctx, func(ctx context.Context) { _ = tp.resolver.finishAsync(ctx, locks, first.answers.commitTS) })
		return nil
	default:
		return tp.secondPhase(ctx, locks)
	}
}

// keepAlive keeps leaders from taking a transaction for abandoned.
func keepAlive(c *client.Client, txn *kv.UnresolvedTxn) *client.Keepalive {
	return c.Keepalives.Start(func(ctx context.Context) {
		_, _ = client.Invoke(ctx, c, api.Target{Key: txn.Primary}, api.TxnKeepalive, txn.Txn)
	})
}

// decision sends the write that stores the transaction record, or with inDoubt sends it again. On
// success it sets the CommitTS of the locks, and leaves in their Spans what has yet to be resolved.
type decision func(ctx context.Context, inDoubt bool) error

// secondPhase commits a transaction whose keys are locked, and then sees to its locks. Whatever
// it leaves undone of that, the leaders will do.
func (tp *twoPhase) secondPhase(ctx context.Context, locks *kv.UnresolvedTxn) error {
	decide, err := tp.prepare(ctx, locks)
	if err == nil {
		err = decide(ctx, false)
	}
	switch {
	case err == nil:
		tp.client.Cleanup.Start(ctx, func(ctx context.Context) { _ = tp.resolver.finish(ctx, locks) })
	case errors.Is(err, kv.ErrUnknownOutcome):
		// Only the primary's range can say what the locks are to become. Left to the
		// leaders, they would hold up others for seconds.
		tp.client.Cleanup.Start(ctx, func(ctx context.Context) {
			err := decide(ctx, true)
			if err == nil || errors.Is(err, errAborted) {
				_ = tp.resolver.finish(ctx, locks)
			}
		})
	default:
		tp.rollBack(ctx, locks)
	}
	return err
}

// rollBack releases the locks of a try that cannot commit, and waits for that.
func (tp *twoPhase) rollBack(ctx context.Context, locks *kv.UnresolvedTxn) {
	if len(locks.Spans) > 0 {
		tp.client.Cleanup.Run(ctx, func(ctx context.Context) { _ = tp.resolver.finish(ctx, locks) })
	}
}

// prepare does what lies between the prewrites and the commit point.
func (tp *twoPhase) prepare(ctx context.Context, locks *kv.UnresolvedTxn) (decision, error) {
	if tp.unlocked != nil {
		return tp.lastAgentDecision(locks), nil
	}
	brief, cancel := whileLocked(ctx, tp.client)
	commitTS, err := tp.client.Oracle.Next(brief)
	cancel()
	if err == nil {
		err = validate(ctx, tp.client, api.Validation{Txn: locks.Txn, ReadTS: tp.txn.ReadTS, Spans: tp.otherReads}, commitTS)
	}
	return func(ctx context.Context, inDoubt bool) error {
		return tp.resolver.commitPrimary(ctx, locks, commitTS.Timestamp(), inDoubt)
	}, err
}
