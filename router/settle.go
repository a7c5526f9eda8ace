package router

import (
	"bytes"
	"context"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// UnresolvedTxn is a transaction that has locks left, and nobody waiting for it. It is for
// shardd's own nodes.
type UnresolvedTxn struct {
	Txn     kv.RequestID
	Primary []byte
	StartTS kv.OracleTS
	// CommitTS is set if it has committed, and Spans then holds all of its locks.
	CommitTS kv.OracleTS
	Spans    kv.Spans
}

// ResolveLocks ends the locks of a transaction by its verdict, unless its router is still
// at work. It is for shardd's own nodes.
func ResolveLocks(ctx context.Context, db *DB, o *UnresolvedTxn) (committed bool, err error) {
	if o.CommitTS != 0 {
		return true, db.finish(ctx, o)
	}
	step := kv.TxnStep{StartTS: o.StartTS}
	response, err := db.sendWrite(ctx, &kv.Write{Kind: kv.CheckTxnStatus, ID: o.Txn, Key: o.Primary, Value: step.Encode()}, nil)
	if err = stepError(response, err); err != nil {
		return false, err
	}
	r := wire.NewReader(response.Body)
	at := kv.OracleTS(r.Uint())
	if err := r.Err(); err != nil {
		return false, err
	}
	return at != 0, db.resolve(ctx, o, at)
}

// finish ends all locks of a transaction whose fate is known, and then its verdict.
func (db *DB) finish(ctx context.Context, o *UnresolvedTxn) error {
	err := db.resolve(ctx, o, o.CommitTS)
	if v := (kv.TxnRecordID{Primary: o.Primary, Txn: o.Txn}); err == nil && o.CommitTS != 0 && !db.spent.add(v) {
		err = db.forget(ctx, []kv.TxnRecordID{v})
	}
	return err
}

func (db *DB) resolve(ctx context.Context, o *UnresolvedTxn, at kv.OracleTS) error {
	return db.spread(ctx, o.Spans.Seek, func(part kv.Span) (end []byte, err error) {
		w := kv.Write{Kind: kv.ResolveLocks, ID: o.Txn, Key: part.Start}
		response, err := db.sendWrite(ctx, &w, func(span kv.Span) {
			step := kv.TxnStep{CommitTS: at, ResolvedRecords: db.spent.take(span)}
			step.Spans, end = o.Spans.Within(part.Intersect(span), requestBytes)
			w.Value = step.Encode()
		})
		if err == nil && len(response.Body) > 0 { // the range has left some for another step
			end = bytes.Clone(response.Body)
		}
		return end, stepError(response, err)
	})
}
