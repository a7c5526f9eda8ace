// Package commit is the client's side of committing a transaction. Package ranges has the
// replicas' side.
//
// A small transaction within one range commits in one Raft entry. Any other takes two
// phases, after Percolator:
//
//  1. Prewrite locks every written key, and names one of them the primary.
//  2. The oracle issues the commit timestamp.
//  3. What was read and not written is validated up to that timestamp.
//  4. A Commit entry in the primary's range writes the transaction record. That is the
//     commit point.
//  5. The other locks are resolved in the background, and then the record is dropped.
//
// A transaction that writes every key that it has read can do with less. It leaves its counters
// unlocked (lastagent.go), or if it is small it has committed after step 1 (async.go).
//
// If the client dies on the way, the leaders that hold its locks finish the work with a
// [Resolver]. A [Claim] keeps a transaction that has often failed from starving.
//
// Everything here blocks its caller's goroutine, so nothing may run on the Raft loop.
package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
)

// Every replica checks a one-phase commit as it applies the entry, so that must be quick.
const (
	maxOnePhaseBytes = 1 << 20
	// MaxOnePhaseReads is how many spans and scanned keys a one-phase commit may have read.
	MaxOnePhaseReads = 1024
)

var (
	// ErrNotOneRange means that nothing was written, since the keys lie in several ranges.
	ErrNotOneRange = errors.New("the transaction does not lie within one range")
	errBlocked     = errors.New("another transaction is writing a key")
	errAborted     = errors.New("the commit was given up for dead")
)

// Txn is a transaction that is ready to commit.
type Txn struct {
	// ReadTS is zero if it has read nothing.
	ReadTS kv.OracleTS
	Reads  kv.Spans
	// Scanned is about how many keys its scans have passed.
	Scanned int
	// Mutations is in key order, and not empty. Bytes is the size of its keys and values.
	Mutations []kv.Mutation
	Bytes     int
	Claim     *Claim
	// Ordered is set if the commit timestamp must come from the oracle.
	Ordered bool
}

// keysOf returns a span for each key that some mutations write.
func keysOf(mutations []kv.Mutation) []kv.Span {
	spans := make([]kv.Span, len(mutations))
	for i, m := range mutations {
		spans[i] = kv.Point(m.Key)
	}
	return spans
}

// lockWrittenKeys is what a transaction that holds waiting locks does in place of claiming its keys.
// The mutations are in key order.
func lockWrittenKeys(ctx context.Context, mutations []kv.Mutation) {
	keys := make([][]byte, len(mutations))
	for i, m := range mutations {
		keys[i] = m.Key
	}
	client.LockIfFree(ctx, keys)
}

func (t *Txn) sortedMutations() client.Sorted[kv.Mutation] {
	return client.Sorted[kv.Mutation]{Items: t.Mutations, Key: func(m kv.Mutation) []byte { return m.Key }}
}

// markReads flags the mutations whose keys were read, which are then validated as they are
// written. It returns the reads that need a validation of their own.
func (t *Txn) markReads() (otherReads kv.Spans) {
	for i := range t.Mutations {
		t.Mutations[i].Read = t.Reads.Contains(t.Mutations[i].Key)
	}
	mutations := t.sortedMutations()
	return slices.DeleteFunc(slices.Clone(t.Reads), func(span kv.Span) bool {
		next, ok := mutations.Seek(span.Start)
		return ok && span.IsPoint() && span.Contains(next)
	})
}

// Coordinator commits the transactions of one client. It is safe for concurrent use.
type Coordinator struct {
	client     *client.Client
	resolver   *Resolver
	lastAgents lastAgents
}

// NewCoordinator returns a coordinator that lives as long as c.
func NewCoordinator(c *client.Client) *Coordinator {
	return &Coordinator{client: c, resolver: NewResolver(c)}
}

// Commit makes all of a transaction's mutations take effect at one timestamp, or none.
func (co *Coordinator) Commit(ctx context.Context, txn *Txn) error {
	otherReads := txn.markReads()
	err := co.commitInOnePhase(ctx, txn, otherReads)
	if errors.Is(err, ErrNotOneRange) {
		err = co.commitInTwoPhases(ctx, txn, otherReads)
	}
	if errors.Is(err, kv.ErrExists) {
		// A stale read may be why the key was chosen, and then the caller should run again.
		if stale := co.Validate(ctx, api.Validation{ReadTS: txn.ReadTS, Spans: txn.Reads}); stale != nil {
			return stale
		}
	}
	return err
}

func (co *Coordinator) commitInTwoPhases(ctx context.Context, txn *Txn, otherReads kv.Spans) error {
	tp := &twoPhase{client: co.client, resolver: co.resolver, txn: *txn, otherReads: otherReads, lastAgents: &co.lastAgents, deadline: co.client.Deadline(ctx)}
	if err := tp.leaveCountersUnlocked(ctx); err != nil {
		return err
	}
	if tp.unlocked == nil && !txn.Ordered {
		tp.asyncKeys = txn.asyncKeys(otherReads)
	}
	return tp.run(ctx)
}

// commitInOnePhase returns ErrNotOneRange if the transaction needs two phases.
func (co *Coordinator) commitInOnePhase(ctx context.Context, txn *Txn, otherReads kv.Spans) error {
	first, last := txn.Mutations[0].Key, txn.Mutations[len(txn.Mutations)-1].Key
	span, err := co.client.RangeSpan(ctx, api.Target{Key: first})
	if err != nil {
		return err
	}
	if !span.Contains(last) || !otherReads.Inside(span) {
		return ErrNotOneRange
	}
	if txn.Bytes+8*len(txn.Mutations)+otherReads.Size() > maxOnePhaseBytes || len(otherReads)+txn.Scanned > MaxOnePhaseReads {
		return ErrNotOneRange
	}
	return co.sendOnePhase(ctx, txn, otherReads)
}

// WriteBatch makes mutations that are in key order and fit one request, or returns
// ErrNotOneRange. It is a transaction that has read nothing, and never takes two phases.
func (co *Coordinator) WriteBatch(ctx context.Context, mutations []kv.Mutation) error {
	claim := NewClaim(co.client)
	defer claim.Release(ctx)
	return co.sendOnePhase(ctx, &Txn{Mutations: mutations, Claim: claim}, nil)
}

func (co *Coordinator) sendOnePhase(ctx context.Context, txn *Txn, otherReads kv.Spans) error {
	step := kv.TxnStep{ReadTS: txn.ReadTS, Spans: otherReads, Mutations: txn.Mutations}
	w := kv.Write{Kind: kv.OnePhaseCommit, ID: co.client.NewRequestID(), Priority: txn.Claim.priority, Key: txn.Mutations[0].Key, Value: step.Encode()}
	if client.HoldsLocks(ctx) {
		// Nothing renews a lock that was refused or lost, so it is asked for again.
		return stepError(co.client.WriteContended(ctx, &w, whileStarving(func() { lockWrittenKeys(ctx, txn.Mutations) })))
	}
	return stepError(txn.Claim.Write(ctx, &w, func() kv.Spans { return kv.Union(otherReads, keysOf(txn.Mutations)) }))
}

// Validate checks v up to now, for a transaction that holds no locks.
func (co *Coordinator) Validate(ctx context.Context, v api.Validation) error {
	return validate(ctx, co.client, v, 0)
}

// ValidateUpTo checks v up to a later timestamp, below which nothing more is then written to its
// keys. It is for a transaction that holds no locks.
func (co *Coordinator) ValidateUpTo(ctx context.Context, v api.Validation, later kv.OracleTS) error {
	return validate(ctx, co.client, v, later)
}

// validate has each range check its part of v, up to commitTS or, if that is zero, until now.
// If v.Txn is set the caller holds locks, so each wait is bounded.
func validate(ctx context.Context, c *client.Client, v api.Validation, commitTS kv.OracleTS) error {
	return c.FanOut(ctx, v.Spans.Seek, func(part kv.Span) (end []byte, err error) {
		ctx := ctx
		if v.Txn != (kv.RequestID{}) {
			var cancel context.CancelFunc
			ctx, cancel = whileLocked(ctx, c)
			defer cancel()
		}
		response, err := c.Read(ctx, api.Target{Key: part.Start}, func(route api.Route) api.Request {
			share := v
			share.Spans, end = v.Spans.Within(part.Intersect(route.Desc.Span), client.RequestBytes)
			return api.Request{Op: api.OpValidate, ReadTS: commitTS, Key: part.Start, Body: share.Encode()}
		})
		return end, stepError(response, err)
	})
}

// stepError returns why a step of a commit did not succeed, or nil if it did.
func stepError(response api.Response, err error) error {
	if err != nil {
		return err
	}
	switch response.Code {
	case api.OK:
		return nil
	case api.Conflict:
		return conflictAt(response.Body)
	case api.Exists:
		return fmt.Errorf("%w: %s", kv.ErrExists, kv.Quote(response.Body))
	case api.NotOneRange:
		return ErrNotOneRange
	case api.Blocked:
		return fmt.Errorf("%w: %s", errBlocked, kv.Quote(response.Body))
	default:
		return errAborted
	}
}

func conflictAt(key []byte) error {
	return fmt.Errorf("%w: key %s has been written by another since this transaction began to read, or is about to be", kv.ErrConflict, kv.Quote(key))
}
