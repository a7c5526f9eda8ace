package txn

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// A statement is planned by a catalog that was current when its transaction first needed one.
// From then on the transaction depends only on the definitions of the tables that it uses:
//
//   - Before it reads a table's rows, it reads the definition in the same way, and compares.
//   - Before it locks or writes rows, it takes an intent lock on the definition as it reads it.
//     A change of that table, or a LOCK TABLES, then waits until the transaction has ended.
//
// A transaction that changes the catalog depends on all of it, and reads its version.

var errRedefined = fmt.Errorf("%w: the definition of a table has changed since the transaction began", router.ErrConflict)

// definitions is a transaction's catalog, and what it has read of the stored one.
type definitions struct {
	store *Store
	// source and tx are the transaction's.
	source source
	tx     *router.Txn
	// serializable is set if the transaction's commit validates its plain reads.
	serializable bool
	// options is those of the statement that is running.
	options *Options
	// point is set while the statement may get by with a point read.
	point *pointRead

	// catalog is nil until it is needed.
	catalog *catalog.Catalog
	// ofSnapshot is the catalog that is known to be that of the transaction's plain reads, if any is.
	ofSnapshot *catalog.Catalog
	// plain and locked have the definitions that plain and locking reads have found.
	plain, locked map[catalog.Name][]byte
	// still has the tables that a change of schema has kept writers off.
	still map[catalog.Name]bool
}

// load returns the catalog for the statement that first needs one.
func (d *definitions) load(ctx context.Context) (*catalog.Catalog, error) {
	if d.point != nil {
		return d.store.latest.Load(), nil
	}
	// A locking statement must not take the snapshot, which would then lack what it waits for.
	if !d.options.changesCatalog() && (!d.options.Query || d.serializable) {
		version, err := d.store.version.start().wait(ctx)
		if err != nil {
			return nil, err
		}
		return d.store.catalogAt(ctx, d.store.db, version)
	}
	version, err := d.source.GetMany(ctx, [][]byte{catalog.VersionKey})
	if err != nil {
		return nil, err
	}
	d.ofSnapshot, err = d.store.catalogAt(ctx, d.source, version[0])
	return d.ofSnapshot, err
}

// dependOn checks the definition of a table whose rows are about to be read or, with a lock, locked.
func (d *definitions) dependOn(ctx context.Context, table *catalog.Table, lock Lock) error {
	name := catalog.NameOf(table.Database, table.Name)
	stored, known := d.locked[name]
	var err error
	switch {
	case lock.Mode == Exclusive && d.options.Locks.onlyReads(name):
		return sqlerr.LockedForReading.New(table.Name)
	case lock.Mode != Unlocked && !known && d.options.Locks.onlyReads(name):
		stored, err = d.read(ctx, name, router.ForShare())
	case lock.Mode != Unlocked && !known:
		stored, err = d.read(ctx, name, router.ForIntent())
	case lock.Mode != Unlocked, known && d.serializable:
	case d.point != nil || d.ofSnapshot == d.catalog || d.options.changesCatalog():
		return nil
	default:
		stored, known = d.plain[name]
		if !known {
			stored, err = d.read(ctx, name, nil)
		}
	}
	if err == nil && !d.catalog.Stores(name, stored) {
		return errRedefined
	}
	return err
}

// read reads the key of a name, with a lock in some mode unless that is nil.
func (d *definitions) read(ctx context.Context, name catalog.Name, mode router.LockOption) ([]byte, error) {
	var (
		keys   = [][]byte{name.Key()}
		values [][]byte
		err    error
		into   = &d.plain
	)
	if mode == nil {
		values, err = d.tx.GetMany(ctx, keys)
	} else {
		into = &d.locked
		values, err = d.tx.GetManyForUpdate(ctx, keys, withTimeout([]router.LockOption{mode}, d.options.TableWait)...)
	}
	if err != nil {
		return nil, err
	}
	if *into == nil {
		*into = map[catalog.Name][]byte{}
	}
	(*into)[name] = values[0]
	return values[0], nil
}

// holdStill keeps writers off a table that a change of schema reads, and lets the change
// see what those that it waited for have written.
func (d *definitions) holdStill(ctx context.Context, table *catalog.Table) error {
	name := catalog.NameOf(table.Database, table.Name)
	if d.still[name] {
		return nil
	}
	if _, err := d.read(ctx, name, router.ForShare()); err != nil {
		return err
	}
	if d.still == nil {
		d.still = map[catalog.Name]bool{}
	}
	d.still[name] = true
	return d.tx.Refresh(ctx)
}

// advance takes the catalog in which the transaction has stored a text for a name.
func (d *definitions) advance(c *catalog.Catalog, name catalog.Name, text []byte) {
	d.catalog = c
	if d.locked[name] != nil {
		d.locked[name] = text
	}
}

// forget has the next statement load the catalog again.
func (d *definitions) forget() {
	d.catalog, d.ofSnapshot = nil, nil
	clear(d.plain)
}

// leavePointRead turns a point read into a transaction, and reads keys in that.
func (d *definitions) leavePointRead(ctx context.Context, keys [][]byte) ([][]byte, error) {
	values, err := d.point.confirmIn(ctx, d.tx, d.catalog, keys)
	if err == nil {
		d.point = nil
		d.ofSnapshot = d.catalog
	}
	return values, err
}

// confirm ends any point read, so that the statement will not be run again for the sake of one.
func (d *definitions) confirm(ctx context.Context) (err error) {
	switch {
	case d.point == nil:
	case d.catalog == nil: // It has assumed nothing.
		d.point = nil
	default:
		_, err = d.leavePointRead(ctx, nil)
	}
	return err
}

// endPointRead reports whether a statement's outcome, even an error, must be dropped. If a call of
// the cluster has failed, it makes no other.
func (d *definitions) endPointRead(ctx context.Context, outcome error, clusterFailed bool) (stale bool, err error) {
	switch {
	case d.point == nil, d.catalog == nil:
		return false, nil
	case d.point.stale, clusterFailed:
		return d.point.stale, nil
	}
	return d.point.catalogChanged(ctx, d.store, d.catalog, outcome)
}
