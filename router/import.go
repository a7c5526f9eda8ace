package router

import (
	"context"
	"iter"
	"sync"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/bulk"
)

// ImportOption configures an import.
type ImportOption func(*importOptions)

type importOptions struct {
	progress func(keys, bytes int64)
}

// ImportProgress has an import call f with how much it has written so far, one call at a time.
func ImportProgress(f func(keys, bytes int64)) ImportOption {
	return func(o *importOptions) { o.progress = f }
}

func importPairs(ctx context.Context, db *DB, pairs iter.Seq2[KeyValue, error], opts []ImportOption) error {
	options := importOptions{progress: func(int64, int64) {}}
	for _, opt := range opts {
		opt(&options)
	}
	rangeBytes, err := bulk.RangeBytes(ctx, db.client)
	if err != nil {
		return err
	}
	spool := bulk.NewSpool(rangeBytes)
	defer spool.Close()
	for pair, err := range pairs {
		if err == nil {
			err = pair.check()
		}
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = spool.Add(pair.Key, nonNil(pair.Value))
		}
		if err != nil {
			return err
		}
	}

	var (
		partial     partialProgress
		mu          sync.Mutex
		keys, bytes int64
	)
	err = spool.Load(ctx, bulk.Writer{Client: db.client, Commits: db.commits, Written: func(batch []kv.Mutation, err error) {
		partial.note(err)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			keys += int64(len(batch))
			bytes += bulk.Size(batch)
			options.progress(keys, bytes)
		}
	}})
	return partial.explain(ctx, db.client, err, "only some of the keys were imported")
}
