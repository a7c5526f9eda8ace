package router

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
)

// Package ranges has the protocol of a commit. Here the router drives it.

const (
	// Every replica checks a one-entry commit as it applies, so that must be quick.
	oneEntryBytes = 1 << 20
	oneEntryReads = 1024
	// holdPatience is how long a commit waits for an answer while it holds locks.
	holdPatience = 4 * time.Second
)

var (
	errSpread  = errors.New("the transaction does not lie within one range")
	errBlocked = errors.New("another transaction is writing a key")
	errAborted = errors.New("the commit was given up for dead")
)

// commit is the writes of a transaction on their way.
type commit struct {
	*Txn
	mutations sorted[kv.Mutation]
	all       kv.Spans // that it read
	// unwritten is what it read, less single keys that their mutations vouch for.
	unwritten kv.Spans
}

func (tx *Txn) commit(ctx context.Context) error {
	if err := cmp.Or(tx.spoiled, tx.lease.use()); err != nil {
		return err
	}
	tx.lease.beginWait()
	defer tx.lease.endWait()
	if tx.writes.Len() == 0 {
		return tx.confirmReads(ctx)
	}
	c := &commit{Txn: tx, all: tx.reads.all()}
	c.mutations = sorted[kv.Mutation]{tx.writes.Values(), func(m kv.Mutation) []byte { return m.Key }}
	for i := range c.mutations.items {
		c.mutations.items[i].Read = c.all.Contains(c.mutations.items[i].Key)
	}
	c.unwritten = slices.DeleteFunc(slices.Clone(c.all), func(span kv.Span) bool {
		_, written := tx.writes.Get(string(span.Start))
		return written && span.IsPoint()
	})
	err := c.inOneEntry(ctx)
	if errors.Is(err, errSpread) {
		err = c.inTwoPhases(ctx)
	}
	if errors.Is(err, ErrExists) { // a stale read may be why the key was chosen
		if stale := tx.validate(ctx, c.all, kv.RequestID{}, 0); stale != nil {
			return stale
		}
	}
	return err
}

// confirmReads shows that a transaction that writes nothing read a state that was
// once current. Its tick does that, unless it saw a local version that may be
// younger: that one may have come after a write elsewhere that the tick hides.
func (tx *Txn) confirmReads(ctx context.Context) error {
	if !tx.unsure.Load() {
		return nil
	}
	reads := tx.reads.all()
	if len(reads) == 1 && reads[0].IsPoint() {
		return nil
	}
	return tx.validate(ctx, reads, kv.RequestID{}, 0)
}

// validate checks that nothing in spans has changed, up to a tick or until now.
func (tx *Txn) validate(ctx context.Context, spans kv.Spans, id kv.RequestID, at kv.OracleTS) error {
	return tx.db.spread(ctx, spans.Seek, func(part kv.Span) (end []byte, err error) {
		ctx := ctx
		if at != 0 {
			var cancel context.CancelFunc
			ctx, cancel = tx.db.holding(ctx)
			defer cancel()
		}
		response, err := tx.db.send(ctx, call{Target: Target{Key: part.Start}}, func(route api.Route, _ bool) api.Request {
			v := api.Validation{Txn: id, ReadTS: tx.at}
			v.Spans, end = spans.Within(part.Intersect(route.Desc.Span), requestBytes)
			return api.Request{Op: api.OpValidate, ReadTS: at, Key: part.Start, Body: v.Encode()}
		})
		return end, stepError(response, err)
	})
}

// stepError returns why a step did not succeed.
func stepError(response api.Response, err error) error {
	switch {
	case err != nil || response.Code == api.OK:
		return err
	case response.Code == api.Conflict:
		return conflict(response.Body)
	case response.Code == api.Exists:
		return keyError(ErrExists, response.Body)
	case response.Code == api.NotOneRange:
		return errSpread
	case response.Code == api.Blocked:
		return keyError(errBlocked, response.Body)
	default:
		return errAborted
	}
}

func conflict(key []byte) error {
	return fmt.Errorf("%w: key %s has been written by another since this transaction began to read, or is about to be", ErrConflict, kv.Quote(key))
}

func (c *commit) inOneEntry(ctx context.Context) error {
	mutations := c.mutations.items
	span, err := c.db.rangeOf(ctx, Target{Key: mutations[0].Key})
	if err != nil {
		return err
	}
	if !span.Contains(mutations[len(mutations)-1].Key) || !c.unwritten.Inside(span) ||
		c.size+8*len(mutations)+c.unwritten.Size() > oneEntryBytes || len(c.unwritten)+c.scanned > oneEntryReads {
		return errSpread
	}
	step := kv.TxnStep{ReadTS: c.at, Spans: c.unwritten, Mutations: mutations}
	w := kv.Write{Kind: kv.OnePhaseCommit, ID: c.db.newID(), Priority: c.claim.rank, Key: mutations[0].Key, Value: step.Encode()}
	return stepError(c.claim.sendWrite(ctx, &w, func() kv.Spans { return kv.Union(c.unwritten, c.written()) }))
}

// inTwoPhases never waits for a lock while it holds one, and not for long for a range
// or the oracle: it lets go of all, and tries again.
func (c *commit) inTwoPhases(ctx context.Context) error {
	db := c.db
	deadline := db.deadline(ctx)
	// blocked is what last stood in the way, if the tries since have been too short to say more.
	var blocked error
	born, err := db.oracle.recent(ctx)
	for tries := 0; err == nil; tries++ {
		err = c.try(ctx, born)
		if !errors.Is(err, errBlocked) && !errors.Is(err, errAborted) && !errors.Is(err, ErrUnavailable) {
			return err
		}
		left := deadline.Sub(db.tasks.Now())
		if errors.Is(err, errBlocked) && left < firstPatience {
			blocked = err
		}
		if ended := db.ended(ctx, left); ended != nil {
			return outOfTime(cmp.Or(blocked, err), ended)
		}
		born, err = c.regroup(ctx, left, tries, errors.Is(err, errBlocked))
	}
	if blocked != nil && errors.Is(err, ErrUnavailable) {
		return outOfTime(blocked, db.ended(ctx, 0))
	}
	return err
}

// regroup waits, with no lock held, until another try is worth making, and returns its tick.
func (c *commit) regroup(ctx context.Context, left time.Duration, tries int, blocked bool) (kv.OracleTS, error) {
	db := c.db
	ctx, cancel := db.tasks.WithTimeout(ctx, left)
	defer cancel()
	sched.Sleep(ctx, db.tasks, db.backoff(tries))
	born, err := db.oracle.tick(ctx)
	if err == nil && blocked && tries+1 >= hopefulAttempts {
		err = c.claim.extend(ctx, cmp.Or(c.at, born), kv.Union(c.written()))
	}
	return born, err
}

// holding bounds a request that others wait for, behind locks.
func (db *DB) holding(ctx context.Context) (context.Context, context.CancelFunc) {
	return db.tasks.WithTimeout(ctx, min(holdPatience, db.deadline(ctx).Sub(db.tasks.Now())))
}

func (c *commit) try(ctx context.Context, born kv.OracleTS) error {
	db := c.db
	// Every lock names the anchor, so the shortest key costs least.
	anchor := slices.MinFunc(c.mutations.items, func(a, b kv.Mutation) int { return len(a.Key) - len(b.Key) }).Key
	o := &UnresolvedTxn{Txn: db.newID(), Primary: anchor, StartTS: born}
	defer db.leases.hold(&lease{renew: func(ctx context.Context) {
		_, _ = Invoke(ctx, db, Target{Key: anchor}, api.TxnKeepalive, o.Txn)
	}}).release()

	var at kv.OracleTS
	err := c.lock(ctx, o)
	if err == nil {
		brief, cancel := db.holding(ctx)
		at, err = db.oracle.tick(brief)
		cancel()
	}
	if err == nil {
		err = c.validate(ctx, c.unwritten, o.Txn, at)
	}
	deciding := err == nil
	if deciding {
		err = db.decide(ctx, o, at, false)
	}
	switch {
	case len(o.Spans) == 0, errors.Is(err, ErrUnknownOutcome) && !deciding:
	case errors.Is(err, ErrUnknownOutcome):
		// Only the anchor can say what the locks are to become. Left to the leaders, they
		// would hold up others for seconds.
		db.chores.start(ctx, func(ctx context.Context) {
			if err := db.decide(ctx, o, at, true); err == nil || errors.Is(err, errAborted) {
				_ = db.finish(ctx, o)
			}
		})
	case err == nil:
		db.chores.start(ctx, func(ctx context.Context) { _ = db.finish(ctx, o) })
	default:
		db.chores.await(ctx, func(ctx context.Context) { _ = db.finish(ctx, o) })
	}
	return err
}

// lock notes in o where locks may have been taken, whatever comes of it.
func (c *commit) lock(ctx context.Context, o *UnresolvedTxn) error {
	var (
		mu    sync.Mutex
		tried []kv.Span
	)
	err := c.db.spread(ctx, c.mutations.seek, func(part kv.Span) (end []byte, err error) {
		ctx, cancel := c.db.holding(ctx)
		defer cancel()
		reach := kv.Point(part.Start)
		w := kv.Write{Kind: kv.Prewrite, ID: o.Txn, Priority: c.claim.rank, Key: part.Start}
		response, err := c.db.sendWrite(ctx, &w, func(span kv.Span) {
			step := kv.TxnStep{ReadTS: c.at, StartTS: o.StartTS, Primary: o.Primary, ResolvedRecords: c.db.spent.take(span)}
			step.Mutations, end = c.mutations.within(part.Intersect(span), func(m kv.Mutation) int { return m.Size() })
			if last := step.Mutations[len(step.Mutations)-1].Key; bytes.Compare(last, reach.End) >= 0 {
				reach.End = kv.After(last)
			}
			w.Value = step.Encode()
		})
		if err != nil || response.Code == api.OK || w.Retry {
			mu.Lock()
			defer mu.Unlock()
			tried = append(tried, reach)
		}
		if response.Code == api.Blocked && c.all.Contains(response.Body) && c.claim.rank == 0 {
			return nil, conflict(response.Body) // as it all but surely would be after the wait
		}
		return end, stepError(response, err)
	})
	o.Spans = kv.Union(tried)
	if o.Spans.Size() > requestBytes {
		o.Spans = kv.Spans{o.Spans.Hull()}
	}
	return err
}

// decide leaves in o the verdict, and the spans that have yet to learn it.
// Again must be set if an earlier call of it ended in doubt.
func (db *DB) decide(ctx context.Context, o *UnresolvedTxn, at kv.OracleTS, again bool) error {
	step := kv.TxnStep{CommitTS: at, Spans: o.Spans}
	response, err := db.sendWrite(ctx, &kv.Write{Kind: kv.Commit, ID: o.Txn, Retry: again, Key: o.Primary, Value: step.Encode()}, nil)
	if err = stepError(response, err); err == nil {
		o.CommitTS, o.Spans = at, kv.ReadSpans(wire.NewReader(bytes.Clone(response.Body)))
	}
	return err
}
