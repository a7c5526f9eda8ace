package router

import (
	"bytes"
	"context"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
)

// Orphan is a transaction that has locks left, and nobody waiting for it. It is for
// shardd's own nodes.
type Orphan struct {
	Txn    kv.RequestID
	Anchor []byte
	Born   kv.Tick
	// CommitAt is set if it has committed, and Spans then holds all of its locks.
	CommitAt kv.Tick
	Spans    kv.Spans
}

// Settle ends the locks of a transaction by its verdict, unless its router is still
// at work. It is for shardd's own nodes.
func Settle(ctx context.Context, db *DB, o *Orphan) (committed bool, err error) {
	if o.CommitAt != 0 {
		return true, db.finish(ctx, o)
	}
	step := kv.Step{Born: o.Born}
	response, err := db.sendWrite(ctx, &kv.Write{Kind: kv.Judge, ID: o.Txn, Key: o.Anchor, Value: step.Encode()}, nil)
	if err = stepError(response, err); err != nil {
		return false, err
	}
	r := wire.NewReader(response.Body)
	at := kv.Tick(r.Uint())
	if err := r.Err(); err != nil {
		return false, err
	}
	return at != 0, db.resolve(ctx, o, at)
}

// finish ends all locks of a transaction whose fate is known, and then its verdict.
func (db *DB) finish(ctx context.Context, o *Orphan) error {
	err := db.resolve(ctx, o, o.CommitAt)
	if v := (kv.Verdict{Anchor: o.Anchor, Txn: o.Txn}); err == nil && o.CommitAt != 0 && !db.spent.add(v) {
		err = db.forget(ctx, []kv.Verdict{v})
	}
	return err
}

func (db *DB) resolve(ctx context.Context, o *Orphan, at kv.Tick) error {
	return db.spread(ctx, o.Spans.Seek, func(part kv.Span) (end []byte, err error) {
		w := kv.Write{Kind: kv.Resolve, ID: o.Txn, Key: part.Start}
		response, err := db.sendWrite(ctx, &w, func(span kv.Span) {
			step := kv.Step{CommitAt: at, Spent: db.spent.take(span)}
			step.Spans, end = o.Spans.Within(part.Intersect(span), requestBytes)
			w.Value = step.Encode()
		})
		if err == nil && len(response.Body) > 0 { // the range has left some for another step
			end = bytes.Clone(response.Body)
		}
		return end, stepError(response, err)
	})
}
