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

// Batcher is a Store that loads and audits faster in batches than by concurrent calls. A batch
// has at most 128 keys and, unless it has only one, at most 1 MiB.
type Batcher interface {
	PutBatch(ctx context.Context, keys, values [][]byte) error
	// GetBatch returns nil for an absent key.
	GetBatch(ctx context.Context, keys [][]byte) ([][]byte, error)
}

// Extended is a Store with the calls that shardd has and etcd lacks.
type Extended interface {
	// PutAll writes any number of pairs, and need not be atomic.
	PutAll(ctx context.Context, keys, values [][]byte) error
	// PutAndCount writes a key and adds one to a counter, in a transaction that reads neither.
	PutAndCount(ctx context.Context, key, value, counter []byte) error
}
