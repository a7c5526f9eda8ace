package router

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// hopefulAttempts is how many times a function is run before it gets protection.
const hopefulAttempts = 2

// Update runs f in a transaction, and commits it if f returns nil. After a conflict
// it runs f again, until ctx ends, so f must have no other effects that matter.
// An error of f's own is returned only if what f read was current.
//
// A function that keeps conflicting is given its keys: their other writers then wait
// until it is done, for up to the claim-timeout setting. So it must not write them through
// db, or wait for anyone who does.
func (db *DB) Update(ctx context.Context, f func(tx *Txn) error) error { return db.run(ctx, f, false) }

// View is Update for a function that only reads. It makes no writer wait.
func (db *DB) View(ctx context.Context, f func(tx *Txn) error) error { return db.run(ctx, f, true) }

func (db *DB) run(ctx context.Context, f func(*Txn) error, readOnly bool) error {
	var (
		claim   = &claim{db: db}
		born    kv.OracleTS
		touched kv.Spans // by all attempts so far
		wrote   bool
	)
	defer claim.release(ctx)
	for attempts := 0; ; attempts++ {
		tx := db.begin(claim)
		tx.readOnly, tx.managed = readOnly, true
		if attempts >= hopefulAttempts {
			if err := tx.protect(ctx, born, touched, wrote); err != nil {
				return err
			}
		}
		again, err := tx.attempt(ctx, f)
		if !again {
			return err
		}
		if attempts == 0 {
			born = tx.at
		}
		touched, wrote = kv.Union(touched, tx.reads.all(), tx.written()), wrote || tx.writes.Len() > 0
		if claim.lease == nil {
			sched.Sleep(ctx, db.tasks, db.backoff(attempts))
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w, and after %d attempts: %w", err, attempts+1, ctx.Err())
		}
	}
}

// protect sees to it that the keys of earlier attempts cause no more conflicts.
func (tx *Txn) protect(ctx context.Context, born kv.OracleTS, touched kv.Spans, wrote bool) error {
	if wrote {
		return tx.claim.extend(ctx, born, touched)
	}
	s, err := tx.db.snapshot(ctx, touched)
	if err == nil {
		tx.at, tx.covered, tx.lease = s.at, s.covered, s.lease
	}
	return err
}

func (tx *Txn) attempt(ctx context.Context, f func(*Txn) error) (again bool, err error) {
	defer tx.end()
	failure := f(tx)
	if err := tx.lease.use(); err != nil {
		return false, err // another run would most likely idle as long
	}
	switch {
	case failure != nil && tx.expired:
		return true, failure
	case failure != nil:
		if err = tx.confirmReads(ctx); err == nil {
			return false, failure
		}
	case tx.done:
		return false, fmt.Errorf("%w: its function rolled it back; return an error instead", ErrDone)
	default:
		err = tx.commit(ctx)
	}
	return errors.Is(err, ErrConflict) || errors.Is(err, ErrTooOld), err
}

func (tx *Txn) written() (spans []kv.Span) {
	tx.writes.Scan(func(_ string, m kv.Mutation) bool {
		spans = append(spans, kv.Point(m.Key))
		return true
	})
	return spans
}
