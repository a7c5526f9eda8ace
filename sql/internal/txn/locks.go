package txn

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// labelFormat names a connection in the cluster's listings of locks.
const labelFormat = "SQL connection %d"

// Locks is the locks that a connection holds outside its transactions: those of GET_LOCK,
// and those of LOCK TABLES.
type Locks struct {
	db    *router.DB
	label string

	namedLocker *router.Locker
	// counts has how often each named lock has been taken and not released, by its key.
	counts map[string]int

	// tableLocker lends its locks to the connection's transactions.
	tableLocker *router.Locker
	// tables has true for a WRITE lock, and false for a READ lock.
	tables map[catalog.Name]bool
}

// NewLocks returns the locks of a connection, which the caller must close.
func (s *Store) NewLocks(connection uint32) *Locks {
	label := fmt.Sprintf(labelFormat, connection)
	return &Locks{db: s.db, label: label, namedLocker: s.db.NewLocker(label), counts: map[string]int{}, tableLocker: s.db.NewLocker(label)}
}

// Close releases all locks.
func (l *Locks) Close() {
	l.ReleaseAll()
	l.UnlockTables()
}

// Check fails, and releases all locks, if one has been lost. A client must not go on as if it had it.
func (l *Locks) Check() error {
	err := cmp.Or(l.namedLocker.Err(), l.tableLocker.Err())
	if err != nil {
		l.Close()
	}
	return err
}

// Get takes a named lock, and reports whether it could within timeout.
func (l *Locks) Get(ctx context.Context, name string, timeout time.Duration) (bool, error) {
	key := catalog.LockKey(name)
	if l.counts[string(key)] == 0 {
		wait := router.LockTimeout(timeout)
		if timeout == 0 {
			wait = router.NoWait()
		}
		switch err := l.namedLocker.Lock(ctx, key, wait); {
		case errors.Is(err, router.ErrLocked):
			return false, nil
		case errors.Is(err, router.ErrDeadlock):
			return false, sqlerr.NamedLockDeadlock.New()
		case err != nil:
			return false, err
		}
	}
	l.counts[string(key)]++
	return true, nil
}

// Release undoes one Get, and reports whether there was one.
func (l *Locks) Release(ctx context.Context, name string) (bool, error) {
	key := catalog.LockKey(name)
	switch l.counts[string(key)] {
	case 0:
		return false, nil
	case 1:
		delete(l.counts, string(key))
		return true, l.namedLocker.Unlock(ctx, key)
	}
	l.counts[string(key)]--
	return true, nil
}

// ReleaseAll undoes every Get, and returns how many those were.
func (l *Locks) ReleaseAll() (released int) {
	for _, count := range l.counts {
		released += count
	}
	clear(l.counts)
	l.namedLocker.Close()
	return released
}

// Holder returns the ID, on its own frontend, of the connection that holds a named lock.
func (l *Locks) Holder(ctx context.Context, name string) (connection uint32, held bool, err error) {
	info, err := l.db.InspectLock(ctx, catalog.LockKey(name))
	if err != nil || len(info.Holders) == 0 {
		return 0, false, err
	}
	_, _ = fmt.Sscanf(info.Holders[0].Label, labelFormat, &connection) // another program's lock is connection 0's
	return connection, true, nil
}

// LockTables replaces the table locks. Tables has true for each that is to be written. A lock
// is on the key of a table's definition, on which every writer of its rows takes an intent lock.
func (l *Locks) LockTables(ctx context.Context, tables map[catalog.Name]bool, timeout time.Duration) error {
	l.UnlockTables()
	inOrder := slices.SortedFunc(maps.Keys(tables), func(a, b catalog.Name) int { return bytes.Compare(a.Key(), b.Key()) })
	for _, name := range inOrder {
		mode := router.ForShare()
		if tables[name] {
			mode = router.ForUpdate()
		}
		if err := l.tableLocker.Lock(ctx, name.Key(), mode, router.LockTimeout(timeout)); err != nil {
			l.UnlockTables()
			return err
		}
	}
	l.tables = tables
	return nil
}

// UnlockTables releases the table locks.
func (l *Locks) UnlockTables() {
	l.tables = nil
	l.tableLocker.Close()
}

// HoldsTables reports whether LOCK TABLES is in force.
func (l *Locks) HoldsTables() bool { return len(l.tables) > 0 }

// onlyReads reports whether a table is under a READ lock of this connection, which may be nil.
func (l *Locks) onlyReads(name catalog.Name) bool {
	if l == nil {
		return false
	}
	writes, locked := l.tables[name]
	return locked && !writes
}
