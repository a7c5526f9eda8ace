package write

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// ForeignKey is a foreign key, with its tables found.
type ForeignKey struct {
	sql.ForeignKeyConstraint
	// parent is nil if it was dropped, or never made, while foreign_key_checks was off.
	child, parent               *catalog.Table
	childColumns, parentColumns []int
	// childKey and parentKey are positions in each table's Keys, or -1.
	childKey, parentKey int
}

// NewForeignKey finds the tables of a foreign key.
func NewForeignKey(c *catalog.Catalog, def sql.ForeignKeyConstraint) *ForeignKey {
	fk := &ForeignKey{ForeignKeyConstraint: def, parentKey: -1}
	fk.child = c.Find(catalog.NameOf(def.Database, def.Table)).Table
	fk.childColumns = fk.child.Positions(def.Columns)
	fk.childKey = fk.child.KeyOn(fk.childColumns)
	if parent := c.Find(catalog.NameOf(def.ParentDatabase, def.ParentTable)).Table; parent != nil {
		if columns := parent.Positions(def.ParentColumns); !slices.Contains(columns, -1) {
			fk.parent, fk.parentColumns, fk.parentKey = parent, columns, parent.KeyOn(columns)
		}
	}
	return fk
}

func (fk *ForeignKey) failure(kind sqlerr.Kind) error {
	return kind.New(fmt.Sprintf("%s.%s, %s", catalog.Quote(fk.Database), catalog.Quote(fk.Table), catalog.PrintForeignKey(fk.ForeignKeyConstraint)))
}

// pick returns some columns of a row, or nil if any is NULL, and so references nothing.
func pick(row sql.Row, columns []int) sql.Row {
	values := make(sql.Row, len(columns))
	for n, at := range columns {
		if row[at] == nil {
			return nil
		}
		values[n] = row[at]
	}
	return values
}

func (fk *ForeignKey) matching(ctx *sql.Context, r txn.Reader, table *catalog.Table, key int, values sql.Row) (*rows.Cursor, error) {
	if key < 0 {
		return nil, supported.Refusal(fmt.Sprintf("foreign key %s, whose columns no index of %s starts with,", fk.Name, table.Name))
	}
	return rows.Matching(ctx, r, table, table.Keys()[key], values)
}

// Check fails unless a row of the child table has its parent, or needs none.
func (fk *ForeignKey) Check(ctx *sql.Context, t *txn.Txn, row sql.Row) error {
	values := pick(row, fk.childColumns)
	if values == nil {
		return nil
	}
	if fk.parent == nil {
		return fk.failure(sqlerr.NoReferencedRow)
	}
	parents, err := fk.matching(ctx, t.Now(fk.parent.ID).Shared(), fk.parent, fk.parentKey, values)
	if err != nil {
		return err
	}
	parents.Expect(1)
	_, err = parents.Next(ctx)
	if errors.Is(err, io.EOF) {
		return fk.failure(sqlerr.NoReferencedRow)
	}
	return err
}

// findParent is ForeignKey.Check for a row of t. It remembers the keys that it finds.
func (t *target) findParent(fk *ForeignKey, row sql.Row) error {
	key := fmt.Appendf(nil, "%p", fk)
	for _, at := range fk.childColumns {
		key = value.AppendKey(key, value.FromEngine(t.columns[at].Type, row[at]))
	}
	if t.tables.foundParents[string(key)] {
		return nil
	}
	err := fk.Check(t.ctx, t.writer.Txn, row)
	if err == nil {
		t.tables.foundParents[string(key)] = true
	}
	return err
}

// acts reports whether a foreign key's action changes the children.
func acts(action sql.ForeignKeyReferentialAction) bool {
	return action == sql.ForeignKeyReferentialAction_Cascade || action == sql.ForeignKeyReferentialAction_SetNull
}

// reachedBy returns the tables that a cascade which starts with some foreign keys may change.
func reachedBy(c *catalog.Catalog, pending []sql.ForeignKeyConstraint) map[catalog.Name]bool {
	reached := map[catalog.Name]bool{}
	for ; len(pending) > 0; pending = pending[1:] {
		child := catalog.NameOf(pending[0].Database, pending[0].Table)
		if reached[child] {
			continue
		}
		reached[child] = true
		for _, fk := range c.References(child) {
			if acts(fk.OnDelete) || acts(fk.OnUpdate) {
				pending = append(pending, fk)
			}
		}
	}
	return reached
}

// maxCascade is how many tables deep a change may go.
const maxCascade = 15

// cascade is the steps by which a statement's change of one row has led to that of another.
type cascade []step

type step struct {
	fk *ForeignKey
	// parent is the parent's row as it was.
	parent sql.Row
	// updated is set if the parent's row was updated, and not deleted.
	updated bool
}

func (c cascade) through(fk *ForeignKey) bool {
	return len(c) > 0 && c[len(c)-1].fk.child == fk.child && c[len(c)-1].fk.Name == fk.Name
}

// updates reports whether a step began with an update of a table.
func (c cascade) updates(table *catalog.Table) bool {
	return slices.ContainsFunc(c, func(s step) bool { return s.updated && s.fk.parent == table })
}

// stillReferences reports whether InnoDB would find one of the cascade's own rows as a child of a
// parent. It acts on a row's children before it removes the row from its later indexes.
func (c cascade) stillReferences(fk *ForeignKey, parent sql.Row) bool {
	return slices.ContainsFunc(c, func(s step) bool {
		return s.fk.parent == fk.child && fk.childKey > s.fk.parentKey && fk.joins(s.parent, parent)
	})
}

// applyAction does what a foreign key's ON UPDATE asks when a row of t is updated. If updated is
// empty, the row was deleted, and it does what ON DELETE asks.
func (t *target) applyAction(fk *ForeignKey, parent, updated rows.Stored, above cascade) error {
	row := updated.Row
	values := pick(parent.Row, fk.parentColumns)
	if fk.parent == nil || values == nil {
		return nil
	}
	action, path := fk.OnDelete, append(slices.Clip(above), step{fk, parent.Row, row != nil})
	if row != nil {
		action = fk.OnUpdate
	}
	deletes := row == nil && action == sql.ForeignKeyReferentialAction_Cascade
	// An update never returns to a table that it has updated, or it might not end.
	restricts := !acts(action) || !deletes && path.updates(fk.child)
	child, err := t.tables.open(fk.child)
	if err != nil {
		return err
	}
	if restricts && path.stillReferences(fk, parent.Row) {
		return fk.failure(sqlerr.RowIsReferenced)
	}
	children, err := fk.matching(t.ctx, t.writer.Txn.Now(fk.child.ID), fk.child, fk.childKey, values)
	if err != nil {
		return err
	}
	return children.Each(t.ctx, func(found rows.Stored) error {
		found, exists, err := child.writer.Current(t.ctx, found)
		switch {
		case err != nil || !exists:
			return err
		case fk.child == fk.parent && row != nil && bytes.Equal(found.ID, updated.ID) && !fk.joins(parent.Row, parent.Row):
			return nil // It is the updated row, which only now references its old key.
		case restricts:
			return fk.failure(sqlerr.RowIsReferenced)
		case len(path) >= maxCascade:
			return sqlerr.CascadeTooDeep.New(maxCascade)
		case deletes:
			return child.delete(found, path)
		case action == sql.ForeignKeyReferentialAction_SetNull:
			return child.updateChild(fk, found, make(sql.Row, len(parent.Row)), path)
		}
		return child.updateChild(fk, found, row, path)
	})
}

// joins reports whether a row of the child table references one of the parent table.
func (fk *ForeignKey) joins(child, parent sql.Row) bool {
	for n, at := range fk.childColumns {
		from := fk.parentColumns[n]
		own := value.FromEngine(value.TypeOf(fk.child.Schema.Schema[at].Type), child[at])
		referenced := value.FromEngine(value.TypeOf(fk.parent.Schema.Schema[from].Type), parent[from])
		if own.IsNull() || referenced.IsNull() || value.Compare(own, referenced) != 0 {
			return false
		}
	}
	return true
}

// updateChild gives a child its parent's new key. As in MySQL, that tests no check and sets no ON UPDATE column.
func (t *target) updateChild(fk *ForeignKey, child rows.Stored, parent sql.Row, path cascade) error {
	row, trial := child.Row.Copy(), t.env.Trial()
	written := make([]bool, len(row))
	for n, at := range fk.childColumns {
		from := fk.parentColumns[n]
		t.Set(trial, row, at, value.FromEngine(value.TypeOf(fk.parent.Schema.Schema[from].Type), parent[from]), 1)
		t.Require(trial, row, at, sqlerr.NotNull)
		written[at] = true
	}
	if trial.Err() != nil {
		return fk.failure(sqlerr.RowIsReferenced)
	}
	t.regenerate(t.env, row, written, 1)
	if err := t.env.Err(); err != nil {
		return err
	}
	err := t.update(child, row, path)
	if duplicate, ok := errors.AsType[*rows.Duplicate](err); ok {
		return sqlerr.CascadeDuplicate.New(fk.ParentTable, rows.Describe(fk.parent, fk.parentColumns, parent), fk.Table, duplicate.Index.Name)
	}
	return err
}
