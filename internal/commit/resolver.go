package commit

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
)

// Resolver is the lock resolver. It commits or rolls back a transaction's locks, as the
// transaction record says, and then drops the record. It is safe for concurrent use.
type Resolver struct {
	client   *client.Client
	resolved resolvedRecords
}

// NewResolver returns a resolver that lives as long as c.
func NewResolver(c *client.Client) *Resolver {
	r := &Resolver{client: c}
	c.Keepalives.EveryRound(r.startFlush)
	return r
}

// Resolve ends the locks of a transaction that seems abandoned. If its outcome is not known,
// the primary's range is asked, and aborts it unless its coordinator is still at work.
func (r *Resolver) Resolve(ctx context.Context, txn *kv.UnresolvedTxn) (committed bool, err error) {
	if !txn.CommitTS.IsZero() {
		return true, r.finish(ctx, txn)
	}
	return r.resolveByPrimary(ctx, txn, kv.CheckTxnStatus)
}

// resolveByPrimary sends a CheckTxnStatus or an AbortTxn, and does as the answer says.
func (r *Resolver) resolveByPrimary(ctx context.Context, txn *kv.UnresolvedTxn, kind kv.WriteKind) (committed bool, err error) {
	step := kv.TxnStep{StartTS: txn.StartTS}
	response, err := r.client.Write(ctx, &kv.Write{Kind: kind, ID: txn.Txn, Key: txn.Primary, Value: step.Encode()}, nil)
	if err == nil && response.Code == api.Undecided {
		return r.recoverAsync(ctx, txn, bytes.Clone(response.Body))
	}
	if err := stepError(response, err); err != nil {
		return false, err
	}
	commitTS, err := readCommitTS(response)
	if err != nil {
		return false, err
	}
	return !commitTS.IsZero(), r.resolveLocks(ctx, txn, commitTS)
}

func readCommitTS(response api.Response) (kv.Timestamp, error) {
	body := wire.NewReader(response.Body)
	return kv.ReadTimestamp(body), body.Err()
}

// commitPrimary sends the write that stores the transaction record. On success it sets
// txn.CommitTS, and leaves in txn.Spans only what has yet to be resolved.
func (r *Resolver) commitPrimary(ctx context.Context, txn *kv.UnresolvedTxn, commitTS kv.Timestamp, inDoubt bool) error {
	step := kv.TxnStep{CommitTS: commitTS, Spans: txn.Spans}
	response, err := r.client.Write(ctx, &kv.Write{Kind: kv.Commit, ID: txn.Txn, Retry: inDoubt, Key: txn.Primary, Value: step.Encode()}, nil)
	if err := stepError(response, err); err != nil {
		return err
	}
	txn.CommitTS = commitTS
	txn.Spans = kv.ReadSpans(wire.NewReader(bytes.Clone(response.Body)))
	return nil
}

// finish resolves all locks of a transaction whose outcome is known, and then has its record
// dropped. Only a transaction that committed has a record.
func (r *Resolver) finish(ctx context.Context, txn *kv.UnresolvedTxn) error {
	if len(txn.Spans) == 0 { // nothing was locked, or the primary's range has resolved it all
		return nil
	}
	err := r.resolveLocks(ctx, txn, txn.CommitTS)
	if err != nil || txn.CommitTS.IsZero() {
		return err
	}
	record := kv.TxnRecordID{Primary: txn.Primary, Txn: txn.Txn}
	queued := r.resolved.add(record)
	if queued {
		return nil
	}
	return r.dropRecords(ctx, []kv.TxnRecordID{record})
}

// resolveLocks commits the locks in txn.Spans at commitTS, or rolls them back if that is zero.
func (r *Resolver) resolveLocks(ctx context.Context, txn *kv.UnresolvedTxn, commitTS kv.Timestamp) error {
	return r.client.FanOut(ctx, txn.Spans.Seek, func(part kv.Span) (end []byte, err error) {
		w := kv.Write{Kind: kv.ResolveLocks, ID: txn.Txn, Key: part.Start}
		response, err := r.client.Write(ctx, &w, func(span kv.Span) {
			step := kv.TxnStep{CommitTS: commitTS, ResolvedRecords: r.resolved.take(span)}
			step.Spans, end = txn.Spans.Within(part.Intersect(span), client.RequestBytes)
			w.Value = step.Encode()
		})
		if err == nil && len(response.Body) > 0 { // the range has left some for another step
			end = bytes.Clone(response.Body)
		}
		return end, stepError(response, err)
	})
}

// startFlush drops the resolved records that no other write has carried. It runs in each
// keepalive round, and does not block.
func (r *Resolver) startFlush() {
	records := r.resolved.take(kv.Span{})
	if len(records) > 0 {
		r.client.Background(client.CleanupTimeout, func(ctx context.Context) { _ = r.dropRecords(ctx, records) })
	}
}

func (r *Resolver) dropRecords(ctx context.Context, records []kv.TxnRecordID) error {
	all := byPrimary(records)
	return r.client.FanOut(ctx, all.Seek, func(part kv.Span) (end []byte, err error) {
		w := kv.Write{Kind: kv.DropTxnRecords, ID: r.client.NewRequestID(), Key: part.Start}
		_, err = r.client.Write(ctx, &w, func(span kv.Span) {
			var step kv.TxnStep
			step.ResolvedRecords, end = all.Within(part.Intersect(span), noSize)
			w.Value = step.Encode()
		})
		return end, err
	})
}

// maxResolvedRecords bounds the records that wait, and so those that one write carries.
const maxResolvedRecords = 256

// resolvedRecords holds transaction records that no lock needs any longer. The next prewrite
// or lock resolution in a record's range drops it, which saves a write of its own. Leaders
// find any that are lost on the way.
type resolvedRecords struct {
	mu      sync.Mutex
	records []kv.TxnRecordID // in order of primary key
}

func byPrimary(records []kv.TxnRecordID) client.Sorted[kv.TxnRecordID] {
	return client.Sorted[kv.TxnRecordID]{Items: records, Key: func(id kv.TxnRecordID) []byte { return id.Primary }}
}

// noSize exempts records from a request's limit on bytes, since their number is bounded.
func noSize(kv.TxnRecordID) int { return 0 }

// add queues a record, unless too many are waiting.
func (rr *resolvedRecords) add(id kv.TxnRecordID) (queued bool) {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	if len(rr.records) == maxResolvedRecords {
		return false
	}
	rr.records = slices.Insert(rr.records, rr.indexLocked(id.Primary), id)
	return true
}

// take removes and returns the records whose primary keys are in span.
func (rr *resolvedRecords) take(span kv.Span) []kv.TxnRecordID {
	rr.mu.Lock()
	defer rr.mu.Unlock()
	first := rr.indexLocked(span.Start)
	taken, _ := byPrimary(rr.records).Within(span, noSize)
	taken = slices.Clone(taken)
	rr.records = slices.Delete(rr.records, first, first+len(taken))
	return taken
}

// indexLocked returns the position of the first record whose primary key is not below key.
func (rr *resolvedRecords) indexLocked(key []byte) int {
	return len(rr.records) - len(byPrimary(rr.records).From(key))
}
