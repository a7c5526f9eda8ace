package router

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/commit"
)

// runTxn is the retry loop of Update and View. After a few optimistic attempts it keeps
// others from conflicting on the keys that those used, so that f cannot starve.
func runTxn(ctx context.Context, c *client.Client, commits *commit.Coordinator, o TxnOptions, f func(*Txn) error, readOnly bool) error {
	claim := commit.NewClaim(c)
	defer claim.Release(ctx)
	var failed failedAttempts
	for {
		tx := newTxn(c, commits, claim)
		tx.readOnly = readOnly
		tx.managed = true
		tx.locks.TxnOptions = o
		tx.reuse.allowed = !readOnly && failed.count == 0
		if failed.count >= commit.OptimisticAttempts && o.Locker == nil { // whoever has a claim may be waiting for the Locker
			if err := preventConflicts(ctx, tx, &failed); err != nil {
				return err
			}
		}
		again, err := attempt(ctx, tx, f)
		if !again {
			return err
		}
		if errors.Is(err, ErrDeadlock) && ctx.Err() == nil { // claims would not have helped, and it has waited
			continue
		}
		failed.add(tx)
		if !claim.Active() {
			sched.Sleep(ctx, c.Tasks, c.Backoff(failed.count-1))
		}
		if ended := c.Expired(ctx); ended != nil {
			return fmt.Errorf("%w, and after %d attempts: %w", err, failed.count, ended)
		}
	}
}

// failedAttempts sums up a function's attempts so far.
type failedAttempts struct {
	count int
	// firstTS is the read timestamp of the first.
	firstTS kv.OracleTS
	// keys is all that any of them read or wrote.
	keys          kv.Spans
	wrote, locked bool
}

func (fa *failedAttempts) add(tx *Txn) {
	if fa.count == 0 {
		fa.firstTS = tx.readTS
	}
	fa.count++
	var written []kv.Span
	tx.writes.Scan(func(_ string, m kv.Mutation) bool {
		written = append(written, kv.Point(m.Key))
		return true
	})
	fa.keys = kv.Union(fa.keys, tx.reads.all(), written)
	fa.locked = fa.locked || tx.locks.held != nil
	fa.wrote = fa.wrote || len(written) > 0
}

// preventConflicts sees to it that the keys of earlier attempts cause no more conflicts. A
// writer claims them. A reader reads them from a snapshot, and so makes nobody wait.
func preventConflicts(ctx context.Context, tx *Txn, failed *failedAttempts) error {
	if failed.wrote || failed.locked {
		return tx.claim.Extend(ctx, failed.firstTS, failed.keys)
	}
	s, err := takeSnapshot(ctx, tx.client, failed.keys)
	if err != nil {
		return err
	}
	tx.readTS = s.readTS
	tx.protection = s.protection
	tx.covered = s.covered
	return nil
}

// attempt runs f, ends the transaction, and reports whether f should run again.
func attempt(ctx context.Context, tx *Txn, f func(*Txn) error) (again bool, err error) {
	defer tx.end()
	failure := f(tx)
	if err := tx.protection.Use(); err != nil {
		return false, err // another run would most likely idle as long
	}
	switch {
	case tx.locks.aborted != nil:
		return true, tx.locks.aborted
	case failure != nil && tx.tooOld:
		return true, failure
	case failure != nil:
		// The error of f counts only if it came from a state that was current.
		err = tx.validateReads(ctx)
		if err == nil {
			return false, failure
		}
	case tx.done:
		return false, fmt.Errorf("%w: its function rolled it back; return an error instead", ErrDone)
	default:
		err = tx.commit(ctx)
	}
	return errors.Is(err, ErrConflict) || errors.Is(err, ErrTooOld), err
}

func begin(ctx context.Context, db *DB, o TxnOptions) (*Txn, error) {
	if ended := db.client.Ended(ctx, db.client.Timeout); ended != nil {
		return nil, ended
	}
	tx := newTxn(db.client, db.commits, commit.NewClaim(db.client))
	tx.locks.TxnOptions = o
	return tx, nil
}
