// Package bench measures a key-value store under load: a closed loop, in which each
// caller makes its next call as soon as the last is answered, or a fixed rate.
//
// A [Driver] loads a [Dataset] into a [Store] and runs the phases of a [Plan] on it.
package bench

import "context"

// Store is a system under test. Reads are linearizable and writes durable. Its
// methods are called concurrently, and must not keep their arguments' bytes.
type Store interface {
	Put(ctx context.Context, key, value []byte) error
	// Get fails if the key is absent.
	Get(ctx context.Context, key []byte) ([]byte, error)
	CompareAndSwap(ctx context.Context, key, old, value []byte) (swapped bool, err error)
	// Increment counts an absent key as zero.
	Increment(ctx context.Context, key []byte, delta int64) (total int64, err error)
	// Scan fetches the keys and values with from <= key < to, and counts them.
	Scan(ctx context.Context, from, to []byte) (pairs int, err error)
	// Modify reads keys, has change replace their values, and writes those, in one
	// serializable transaction. It starts over after a conflict.
	Modify(ctx context.Context, keys [][]byte, change func(values [][]byte) error) error
}

// Batcher is a Store that loads faster in batches than by concurrent puts.
type Batcher interface {
	// PutBatch is given at most 128 pairs and, unless it is only one, at most 1 MiB.
	PutBatch(ctx context.Context, keys, values [][]byte) error
}
