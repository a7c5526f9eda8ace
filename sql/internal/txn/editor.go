package txn

import (
	"context"
	"reflect"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// Editor changes the catalog in a transaction, and records which keys that gives and takes.
type Editor struct {
	t *Txn
	// madeGarbage is set once a space has been marked for GC.
	madeGarbage bool
}

// Unchanged returns the catalog as the statement found it. Txn.Catalog must have succeeded.
func (e *Editor) Unchanged() *catalog.Catalog { return e.t.start.catalog }

// Define makes a name stand for an entry or, if that is empty, for nothing. It waits for the open
// transactions that have written to a table of that name.
func (e *Editor) Define(ctx context.Context, name catalog.Name, entry catalog.Entry) error {
	c, err := e.t.Catalog(ctx)
	if err != nil {
		return err
	}
	before := c.Find(name).Table
	if before != nil {
		if e.t.Locks.onlyReads(name) {
			return sqlerr.LockedForReading.New(before.Name)
		}
		if _, err := e.t.definitions.read(ctx, name, router.ForUpdate()); err != nil {
			return e.t.Fail(err)
		}
	}
	c, text, err := c.With(name, e.revised(entry))
	if err != nil {
		return err
	}
	if err := e.t.Write(name.Key(), text); err != nil {
		return err
	}
	e.t.definitions.advance(c, name, text)
	if err := e.t.Write(catalog.VersionKey, c.StoredVersion()); err != nil || entry.Table == nil {
		return err
	}
	return e.redefineNewParents(ctx, before, entry.Table)
}

// revised returns an entry whose table, if that had its ID before the statement, is of the next revision.
func (e *Editor) revised(entry catalog.Entry) catalog.Entry {
	if entry.Table == nil {
		return entry
	}
	if old := e.Unchanged().TableByID(entry.Table.ID); old != nil {
		entry.Table = entry.Table.Clone()
		entry.Table.Revision = old.Revision + 1
	}
	return entry
}

// redefineNewParents stores again the tables that a table has begun to reference, since their
// writers must now look for children.
func (e *Editor) redefineNewParents(ctx context.Context, before, after *catalog.Table) error {
	for _, fk := range after.ForeignKeys {
		if before != nil && slices.ContainsFunc(before.ForeignKeys, func(old sql.ForeignKeyConstraint) bool { return reflect.DeepEqual(old, fk) }) {
			continue
		}
		name := catalog.NameOf(fk.ParentDatabase, fk.ParentTable)
		if parent := e.t.Loaded().Find(name); parent.Table != nil && e.Unchanged().Find(name) == parent {
			if err := e.Define(ctx, name, parent); err != nil {
				return err
			}
		}
	}
	return nil
}

// DefineTable stores a table's definition under its name.
func (e *Editor) DefineTable(ctx context.Context, table *catalog.Table) error {
	return e.Define(ctx, catalog.NameOf(table.Database, table.Name), catalog.Entry{Table: table})
}

// Keep ends the lease on a space that the transaction puts in the catalog.
func (e *Editor) Keep(space catalog.Space) error { return e.t.Write(space.Key(), nil) }

// MarkForGC has a space erased if the transaction, which takes it out of the catalog, commits.
func (e *Editor) MarkForGC(space catalog.Space) error {
	e.madeGarbage = true
	return record{Space: space}.writeIn(e.t)
}
