package router

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// A transaction's read timestamp must be above all that was written before it began, which a
// fresh one from the oracle is. The first run of an Update saves that trip while it only gets
// keys. It reuses the timestamp that its client fetched last, and each range says whether a key
// has been written above that. While none has, the reads are both one state and current.
//
// Once one has, the transaction refreshes: it fetches a timestamp, shows that its earlier reads
// still hold there, and moves to it. If they do not, it would have conflicted anyway. It then
// reads on at the old timestamp, so that it still sees one state, and is run again.

// reuse is the state of that optimization.
type reuse struct {
	// allowed is set if the transaction may begin with a timestamp that is not its own.
	allowed bool
	// active is set while it has one.
	active bool
	// superseded is set by a read that has passed over a later write.
	superseded atomic.Bool
	// conflict is set if a refresh has failed. What was read since may be stale.
	conflict error
}

// start sees to it that the transaction has a read timestamp of its own.
func (tx *Txn) start(ctx context.Context) error {
	if tx.reuse.active {
		return tx.refresh(ctx)
	}
	if tx.readTS != 0 {
		return nil
	}
	readTS, err := tx.client.Oracle.Next(ctx)
	if err == nil {
		tx.readAt(readTS)
	}
	return err
}

func (tx *Txn) readAt(readTS kv.OracleTS) {
	tx.readTS = readTS
	tx.protection = tx.client.Protections.Protect(readTS)
}

// getCurrent calls get, which reads keys that are not yet in the read set, and calls it again
// if it had to move to a later timestamp.
func (tx *Txn) getCurrent(ctx context.Context, get func() error) error {
	if tx.readTS == 0 && tx.reuse.allowed {
		if last, ok := tx.client.Oracle.Reusable(); ok {
			tx.readAt(last)
			tx.reuse.active = true
		}
	}
	if tx.reuse.active {
		err := get()
		if !tx.reuse.superseded.Load() {
			return tx.noteReadError(err)
		}
	}
	if err := tx.start(ctx); err != nil {
		return err
	}
	return tx.noteReadError(get())
}

// refresh gives up a reused timestamp.
func (tx *Txn) refresh(ctx context.Context) error {
	fresh, err := tx.client.Oracle.Next(ctx)
	if err != nil {
		return err
	}
	reads := tx.reads.all()
	err = tx.commits.ValidateUpTo(ctx, api.Validation{ReadTS: tx.readTS, Spans: reads}, fresh)
	switch {
	case errors.Is(err, ErrConflict):
		tx.reuse.conflict = err
	case err != nil:
		return tx.noteReadError(err)
	default:
		tx.readTS = fresh
		tx.sawRecent.Store(len(reads) > 0 && tx.sawRecent.Load())
	}
	tx.reuse.active = false
	return nil
}
