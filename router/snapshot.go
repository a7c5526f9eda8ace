package router

import (
	"cmp"
	"context"
	"iter"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
)

// Snapshot is all keys as they were at one moment. It never conflicts, and makes no
// writer wait. It is safe for concurrent use.
type Snapshot struct {
	reader
	// covered is the keys that were behind its barrier, of which it shows a state that really existed.
	covered kv.Spans
	closed  atomic.Bool
}

// takeSnapshot returns a snapshot that covers spans.
func takeSnapshot(ctx context.Context, c *client.Client, spans kv.Spans) (*Snapshot, error) {
	s, err := client.TakeSnapshot(ctx, c, spans)
	if err != nil {
		return nil, err
	}
	return &Snapshot{reader: reader{client: c, readTS: s.ReadTS, protection: s.Protection}, covered: s.Covered}, nil
}

// Close lets the snapshot's versions be collected.
func (s *Snapshot) Close() {
	s.closed.Store(true)
	s.protection.Release()
}

func (s *Snapshot) usable(keys ...[]byte) error {
	if s.closed.Load() {
		return ErrDone
	}
	return cmp.Or(s.protection.Use(), checkKeys(keys))
}

// Get is like DB.Get.
func (s *Snapshot) Get(ctx context.Context, key []byte) ([]byte, error) {
	if err := s.usable(key); err != nil {
		return nil, err
	}
	return s.get(ctx, key)
}

// GetMany is like DB.GetMany.
func (s *Snapshot) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if err := s.usable(keys...); err != nil {
		return nil, err
	}
	return s.getMany(ctx, keys)
}

// Scan is like DB.Scan.
func (s *Snapshot) Scan(ctx context.Context, from, to []byte, opts ...ScanOption) iter.Seq2[KeyValue, error] {
	return scanWith(from, to, opts, func(c cursor, yield func(KeyValue) bool) error {
		if err := s.usable(); err != nil {
			return err
		}
		return s.stream(ctx, &c, yield)
	})
}
