package sim

import (
	"context"
	"iter"
	"slices"

	"github.com/shardd/shardd/router"
)

// lockingSource is a transaction, all of whose reads take locks.
type lockingSource struct {
	tx   *router.Txn
	opts []router.LockOption
}

func (s lockingSource) Get(ctx context.Context, key []byte) ([]byte, error) {
	return s.tx.GetForUpdate(ctx, key, s.opts...)
}

func (s lockingSource) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	return s.tx.GetManyForUpdate(ctx, keys, s.opts...)
}

func (s lockingSource) Scan(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error] {
	return s.tx.Scan(ctx, from, to, slices.Concat(opts, s.opts)...)
}
