// Package mvcc is multi-version concurrency control over a node's engine: it decides what
// a key holds at a timestamp, and whether it has changed since another. It knows nothing
// of ranges or Raft. Package store encodes versions and iterates over them.
//
// A key's data has three parts:
//
//   - Versions, each a value or a tombstone at a timestamp. The row cache keeps the
//     newest version of recently used keys.
//   - [RangeTombstones], each of which hides the older versions of a whole span.
//   - [Locks], which are Percolator's: the writes of transactions that have not yet
//     committed, and the transaction records of those that have.
//
// Only the apply goroutine writes, through one [Batch]. Any goroutine may read, with a
// [View] and a [Reader] of its own. Locks and RangeTombstones are immutable once the entry
// that made them has been applied, so goroutines share them freely.
package mvcc
