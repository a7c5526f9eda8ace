package txn

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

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
	// catalog is nil until it is needed.
	catalog *catalog.Catalog
	// ofSnapshot is the catalog that is known to be that of the transaction's plain reads, if any is.
	ofSnapshot *catalog.Catalog
	// plain and locked have the definitions that plain and locking reads have found.
	plain, locked map[catalog.Name][]byte
	// still has the tables that a change of schema has kept writers off.
	still map[catalog.Name]bool
}

// Catalog returns the catalog, with the transaction's own changes.
func (t *Txn) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	if t.catalog == nil {
		c, err := t.loadCatalog(ctx)
		if err != nil {
			return nil, t.Fail(err)
		}
		t.catalog, t.start.catalog = c, c
	}
	return t.catalog, nil
}

// Loaded is Catalog, once that has succeeded.
func (t *Txn) Loaded() *catalog.Catalog { return t.catalog }

// Unchanged returns the catalog as the statement found it. Catalog must have succeeded.
func (t *Txn) Unchanged() *catalog.Catalog { return t.start.catalog }

func (t *Txn) loadCatalog(ctx context.Context) (*catalog.Catalog, error) {
	if t.point != nil {
		return t.store.latest.Load(), nil
	}
	// A locking statement must not take the snapshot, which would then lack what it waits for.
	if !t.changesCatalog() && (!t.Query || t.isolation == Serializable) {
		version, err := t.store.version.start().wait(ctx)
		if err != nil {
			return nil, err
		}
		return t.store.catalogAt(ctx, t.store.db, version)
	}
	version, err := t.source.GetMany(ctx, [][]byte{catalog.VersionKey})
	if err != nil {
		return nil, err
	}
	t.ofSnapshot, err = t.store.catalogAt(ctx, t.source, version[0])
	return t.ofSnapshot, err
}

// catalogAt returns the catalog of a source, in which it has found a version.
func (s *Store) catalogAt(ctx context.Context, from source, version []byte) (*catalog.Catalog, error) {
	latest := s.latest.Load()
	if bytes.Equal(version, latest.StoredVersion()) {
		return latest, nil
	}
	var pairs []router.KeyValue
	for pair, err := range from.Scan(ctx, catalog.VersionKey, router.PrefixEnd(catalog.VersionKey)) {
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	loaded, err := latest.Reload(pairs)
	if err == nil { // versions have no order, so an old reader may cost the next one a reload
		s.latest.CompareAndSwap(latest, loaded)
	}
	return loaded, err
}

// dependOn checks the definition of a table whose rows are about to be read or, with a lock, locked.
func (t *Txn) dependOn(ctx context.Context, table *catalog.Table, lock Lock) error {
	name := catalog.NameOf(table.Database, table.Name)
	stored, known := t.locked[name]
	var err error
	switch {
	case lock.Mode == Exclusive && t.Locks.onlyReads(name):
		return sqlerr.LockedForReading.New(table.Name)
	case lock.Mode != Unlocked && !known && t.Locks.onlyReads(name):
		stored, err = t.readDefinition(ctx, name, router.ForShare())
	case lock.Mode != Unlocked && !known:
		stored, err = t.readDefinition(ctx, name, router.ForIntent())
	case lock.Mode != Unlocked, known && t.isolation == Serializable:
	case t.point != nil || t.ofSnapshot == t.catalog || t.changesCatalog():
		return nil
	default:
		stored, known = t.plain[name]
		if !known {
			stored, err = t.readDefinition(ctx, name, nil)
		}
	}
	if err == nil && !t.catalog.Stores(name, stored) {
		return errRedefined
	}
	return err
}

// readDefinition reads the key of a name, with a lock in some mode unless that is nil.
func (t *Txn) readDefinition(ctx context.Context, name catalog.Name, mode router.LockOption) ([]byte, error) {
	var (
		keys   = [][]byte{name.Key()}
		values [][]byte
		err    error
		into   = &t.plain
	)
	if mode == nil {
		values, err = t.tx.GetMany(ctx, keys)
	} else {
		into = &t.locked
		values, err = t.tx.GetManyForUpdate(ctx, keys, withTimeout([]router.LockOption{mode}, t.TableWait)...)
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
func (t *Txn) holdStill(ctx context.Context, table *catalog.Table) error {
	name := catalog.NameOf(table.Database, table.Name)
	if t.still[name] {
		return nil
	}
	if _, err := t.readDefinition(ctx, name, router.ForShare()); err != nil {
		return err
	}
	if t.still == nil {
		t.still = map[catalog.Name]bool{}
	}
	t.still[name] = true
	return t.tx.Refresh(ctx)
}

// Define makes a name stand for e or, if that is empty, for nothing. It waits for the open
// transactions that have written to a table of that name.
func (t *Txn) Define(ctx context.Context, name catalog.Name, e catalog.Entry) error {
	c, err := t.Catalog(ctx)
	if err != nil {
		return err
	}
	before := c.Find(name).Table
	if before != nil {
		if t.Locks.onlyReads(name) {
			return sqlerr.LockedForReading.New(before.Name)
		}
		if _, err := t.readDefinition(ctx, name, router.ForUpdate()); err != nil {
			return t.Fail(err)
		}
	}
	c, text, err := c.With(name, t.revised(e))
	if err != nil {
		return err
	}
	if err := t.Write(name.Key(), text); err != nil {
		return err
	}
	t.catalog = c
	if t.locked[name] != nil {
		t.locked[name] = text
	}
	if err := t.Write(catalog.VersionKey, c.StoredVersion()); err != nil || e.Table == nil {
		return err
	}
	return t.redefineNewParents(ctx, before, e.Table)
}

// revised returns an entry whose table, if that had its ID before the statement, is of the next revision.
func (t *Txn) revised(e catalog.Entry) catalog.Entry {
	if e.Table == nil {
		return e
	}
	if old := t.Unchanged().TableByID(e.Table.ID); old != nil {
		e.Table = e.Table.Clone()
		e.Table.Revision = old.Revision + 1
	}
	return e
}

// redefineNewParents stores again the tables that a table has begun to reference, since their
// writers must now look for children.
func (t *Txn) redefineNewParents(ctx context.Context, before, after *catalog.Table) error {
	for _, fk := range after.ForeignKeys {
		if before != nil && slices.ContainsFunc(before.ForeignKeys, func(old sql.ForeignKeyConstraint) bool { return reflect.DeepEqual(old, fk) }) {
			continue
		}
		name := catalog.NameOf(fk.ParentDatabase, fk.ParentTable)
		if parent := t.catalog.Find(name); parent.Table != nil && t.Unchanged().Find(name) == parent {
			if err := t.Define(ctx, name, parent); err != nil {
				return err
			}
		}
	}
	return nil
}

// DefineTable stores a table's definition under its name.
func (t *Txn) DefineTable(ctx context.Context, table *catalog.Table) error {
	return t.Define(ctx, catalog.NameOf(table.Database, table.Name), catalog.Entry{Table: table})
}

// Keep ends the lease on a space that the transaction puts in the catalog.
func (t *Txn) Keep(space catalog.Space) error { return t.Write(space.Key(), nil) }

// MarkForGC has a space erased if the transaction, which takes it out of the catalog, commits.
func (t *Txn) MarkForGC(space catalog.Space) error {
	t.madeGarbage = true
	return record{Space: space}.writeIn(t)
}
