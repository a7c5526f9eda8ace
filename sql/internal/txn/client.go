package txn

import (
	"time"

	"github.com/shardd/shardd/router"
)

// Isolation is a transaction's isolation level. At every level, a row that is to be written
// is locked and read as it is now.
type Isolation int

// The levels.
const (
	// Serializable validates all reads at the commit.
	Serializable Isolation = iota
	// RepeatableRead has plain reads come from one snapshot, which the first of them takes.
	RepeatableRead
	// ReadCommitted takes a snapshot for each statement, and lets others add rows to the
	// spans that it has locked.
	ReadCommitted
)

// Client is what a connection's settings and locks mean to its transactions.
type Client struct {
	// Isolation counts only as a transaction begins.
	Isolation Isolation
	// RowWait and TableWait bound the waits for locks. Zero is the router's timeout.
	RowWait, TableWait time.Duration
	// Locks is nil for a transaction of the frontend's own.
	Locks *Locks
}

// routerOptions returns the options of a transaction. All that a frontend writes within
// transactions is Ordered, so a snapshot costs one timestamp.
func (c Client) routerOptions() router.TxnOptions {
	o := router.TxnOptions{Ordered: true, SnapshotReads: c.Isolation != Serializable, LockTimeout: c.RowWait}
	if c.Locks != nil {
		o.Label = c.Locks.label
		if c.Locks.HoldsTables() {
			o.Locker = c.Locks.tableLocker
		}
	}
	return o
}
