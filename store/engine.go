// Package store keeps everything that a node stores in one ordered engine: every
// range's versions and Raft log, the system range's records, and the node's
// identity. One write-ahead log orders all of it, so a single sync covers every
// group, and a crash leaves a prefix of what was written.
//
// Another program's state machine can keep its data here too, beside the logs of package
// multiraft. [AppKey] says under which keys.
//
// Calls run on their callers' goroutines, and may wait for the disk. An error other than
// [ErrReservedKey] means that the disk cannot be trusted. Callers stop the node, and never retry.
package store

// Engine is the ordered store beneath a node: Pebble, or the simulator's disk.
// Keys order bytewise. It is safe for concurrent use; what it returns is not.
type Engine interface {
	NewBatch() Batch
	// NewIter returns an iterator over the engine as it is now.
	NewIter() Iterator
	// NewTable starts a file that will replace the contents of an extent.
	NewTable(Extent) (Table, error)
	// Ingest installs finished tables with disjoint extents, atomically and
	// durably. A crash may keep them and yet lose earlier unsynced batches.
	Ingest([]Table) error
	// Reclaim reports that about the given number of bytes have been deleted from an extent, so
	// that the engine can free their space without waiting for more writes. It does not block.
	Reclaim(e Extent, bytes int64)
}

// Extent is the engine keys in [Lower, Upper).
type Extent struct {
	Lower, Upper []byte
}

// Setter takes keys and values, and copies them.
type Setter interface {
	// Set stores the concatenation of head and tail under key.
	Set(key, head, tail []byte)
}

// Batch is an atomic set of writes.
type Batch interface {
	Setter
	Delete(key []byte)
	Clear(Extent)
	// Commit applies the batch and ends its use. With sync, it returns once this
	// batch and all earlier ones are durable, even if this one is empty. It
	// writes nothing if the batch was given a reserved key.
	Commit(sync bool) error
}

// Iterator reads one consistent state. Keys and values last until it next moves.
type Iterator interface {
	SetBounds(lower, upper []byte)
	SeekGE(key []byte) bool
	// SeekPrefixGE is SeekGE among the keys that have key's prefix: the versions
	// of one user key, or key alone if it is not a user key.
	SeekPrefixGE(key []byte) bool
	SeekLT(key []byte) bool
	Next() bool
	Prev() bool
	Key() []byte
	ValueAndErr() ([]byte, error)
	// Peek returns the value's length and its Flags, without fetching it.
	Peek() (length int, flags byte)
	// ValueFile identifies the file from which the value would be fetched. It is zero if the value is at hand.
	ValueFile() uint64
	// Steps counts the entries that the iterator has passed, even those that a deletion hides.
	Steps() int64
	Error() error
	Close() error
}

// Flags returns the three low bits of a value's first byte.
func Flags(value []byte) byte {
	if len(value) == 0 {
		return 0
	}
	return value[0] & 7
}

// Table is a sorted file being prepared for Ingest.
type Table interface {
	// Set adds a key of the table's extent, above all earlier ones.
	Set(key, value []byte) error
	// Finish makes the file durable.
	Finish() error
	// Discard frees the table, ingested or not.
	Discard()
}
