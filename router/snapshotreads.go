package router

import (
	"context"

	"github.com/shardd/shardd/internal/base/kv"
)

// uncounted returns a transaction for one read through rd, with some writes on top. Its
// read set goes nowhere.
func uncounted(rd reader, writes buffer) *Txn {
	return &Txn{txnReads: txnReads{reader: rd}, buffer: writes}
}

// snapshotReads is where the plain reads of a transaction with SnapshotReads go.
type snapshotReads struct {
	// reader has no timestamp until the first of them.
	reader reader
}

// view returns a transaction for one plain read of tx.
func (s *snapshotReads) view(ctx context.Context, tx *Txn) (*Txn, error) {
	if err := tx.usable(); err != nil {
		return nil, err
	}
	if s.reader.readTS == 0 {
		if err := s.take(ctx, tx); err != nil {
			return nil, err
		}
	}
	return uncounted(s.reader, tx.buffer), nil
}

func (s *snapshotReads) getMany(ctx context.Context, tx *Txn, keys [][]byte) ([][]byte, error) {
	view, err := s.view(ctx, tx)
	if err != nil {
		return nil, err
	}
	values, err := view.GetMany(ctx, keys)
	return values, tx.noteReadError(err)
}

func (s *snapshotReads) scan(ctx context.Context, tx *Txn, c cursor, yield func(KeyValue) bool) error {
	view, err := s.view(ctx, tx)
	if err != nil {
		return err
	}
	return tx.noteReadError(view.scan(ctx, c, yield))
}

func (s *snapshotReads) take(ctx context.Context, tx *Txn) error {
	c := tx.client
	if !tx.locks.Ordered {
		taken, err := takeSnapshot(ctx, c, kv.Spans{{}})
		if err == nil {
			s.reader = taken.reader
		}
		return err
	}
	readTS, err := c.Oracle.Next(ctx)
	if err == nil {
		s.reader = reader{client: c, readTS: readTS, protection: c.Protections.Protect(readTS)}
	}
	return err
}

func (s *snapshotReads) drop() {
	s.reader.protection.Release()
	s.reader = reader{}
}
