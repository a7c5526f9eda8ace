package router

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/commit"
)

// txnReads is a transaction's read timestamp, and what it has read there.
type txnReads struct {
	reader  // its readTS is zero until the first read
	commits *commit.Coordinator
	// covered is the keys that it reads from a snapshot, which need no validation.
	covered kv.Spans
	// sawRecent is set once it has read, outside covered, what may have been written after
	// its readTS was issued.
	sawRecent  atomic.Bool
	reads      readSet
	rangesRead rangesRead
	scanned    int // about how many keys its scans have passed
	// tooOld is set once a read has failed with ErrTooOld.
	tooOld bool
	reuse  reuse
}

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
func (rs *txnReads) start(ctx context.Context) error {
	if rs.reuse.active {
		return rs.refresh(ctx)
	}
	if rs.readTS != 0 {
		return nil
	}
	readTS, err := rs.client.Oracle.Next(ctx)
	if err == nil {
		rs.readAt(readTS)
	}
	return err
}

func (rs *txnReads) readAt(readTS kv.OracleTS) {
	rs.readTS = readTS
	rs.protection = rs.client.Protections.Protect(readTS)
}

// getCurrent calls get, which reads keys that are not yet in the read set, and calls it again
// if it had to move to a later timestamp.
func (rs *txnReads) getCurrent(ctx context.Context, get func() error) error {
	if rs.readTS == 0 && rs.reuse.allowed {
		if last, ok := rs.client.Oracle.Reusable(); ok {
			rs.readAt(last)
			rs.reuse.active = true
		}
	}
	if rs.reuse.active {
		err := get()
		if !rs.reuse.superseded.Load() {
			return rs.noteReadError(err)
		}
		rs.client.Oracle.NoteFailedReuse()
	}
	if err := rs.start(ctx); err != nil {
		return err
	}
	return rs.noteReadError(get())
}

// refresh gives up a reused timestamp.
func (rs *txnReads) refresh(ctx context.Context) error {
	fresh, err := rs.client.Oracle.Next(ctx)
	if err != nil {
		return err
	}
	reads := rs.reads.all()
	err = rs.commits.ValidateUpTo(ctx, api.Validation{ReadTS: rs.readTS, Spans: reads}, fresh)
	switch {
	case errors.Is(err, ErrConflict):
		rs.reuse.conflict = err
	case err != nil:
		return rs.noteReadError(err)
	default:
		rs.readTS = fresh
		rs.sawRecent.Store(len(reads) > 0 && rs.sawRecent.Load())
	}
	rs.reuse.active = false
	return nil
}

// noteReadError records whether a read found the timestamp too old, and returns err.
func (rs *txnReads) noteReadError(err error) error {
	rs.tooOld = rs.tooOld || errors.Is(err, ErrTooOld)
	return err
}

// validateReads shows that a transaction that writes nothing read a state that was once
// current. Its read timestamp shows that, unless it saw a version with a range's own timestamp
// that may be younger. That version may have followed a write elsewhere that it cannot see.
func (rs *txnReads) validateReads(ctx context.Context) error {
	if rs.reuse.conflict != nil {
		return rs.reuse.conflict
	}
	if !rs.sawRecent.Load() {
		return nil
	}
	reads := rs.reads.all()
	if len(reads) == 1 && reads[0].IsPoint() {
		return nil
	}
	return rs.commits.Validate(ctx, api.Validation{ReadTS: rs.readTS, Spans: reads, OneRange: rs.rangesRead.single()})
}
