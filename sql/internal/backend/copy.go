package backend

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

var _ interface {
	sql.PrimaryKeyAlterableTable
	sql.RewritableTable
} = (*table)(nil)

// tableCopy takes a table's rows in their new form, and at last replaces the table.
//
// The rows go under a new ID in transactions of their own, so there can be any number.
// The statement's transaction reads the old ones, so it commits only if none changed.
type tableCopy struct {
	undone
	from   *table
	to     *catalog.Table
	batch  rows.Batch
	failed bool
}

func (t *table) newCopy(ctx *sql.Context, to *catalog.Table) (*tableCopy, error) {
	to.Indexes = slices.DeleteFunc(to.Indexes, func(x catalog.Index) bool { return x.Building })
	if err := checkKeys(to); err != nil {
		return nil, err
	}
	id, err := t.txn.NewID(ctx)
	to.ID, to.KeyFormat = catalog.TableID(id), catalog.CollatedKeys
	c := &tableCopy{from: t, to: to}
	c.batch.Insert = c.store
	return c, err
}

func (t *table) copyAs(ctx *sql.Context, to *catalog.Table) error {
	c, err := t.newCopy(ctx, to)
	if err == nil {
		err = t.each(ctx, func(row sql.Row) error { return c.Insert(ctx, row) })
	}
	if err != nil {
		return err
	}
	return c.Close(ctx)
}

func (t *table) RewriteInserter(ctx *sql.Context, _, schema sql.PrimaryKeySchema, old, changed *sql.Column, key []sql.IndexColumn) (sql.RowInserter, error) {
	from, to := t.def(), t.def().Clone()
	if err := checkWholeColumns(key); err != nil {
		return nil, err
	}
	if slices.Contains(schema.PkOrdinals, -1) {
		return nil, supported.Refusal("dropping a column of the primary key")
	}
	if len(from.PrimaryKey) > 0 && len(schema.PkOrdinals) == 0 {
		if err := sql.ValidatePrimaryKeyDrop(ctx, t, from.Schema); err != nil {
			return nil, err
		}
	}
	if changed != nil && changed.PrimaryKey && (old == nil || !old.PrimaryKey) {
		if len(schema.PkOrdinals) > 0 {
			return nil, sql.ErrMultiplePrimaryKeysDefined.New()
		}
		schema.PkOrdinals = []int{schema.IndexOfColName(changed.Name)}
	}
	if err := to.SetSchema(schema); err != nil {
		return nil, err
	}
	to.Indexes = nil
	for _, x := range from.Indexes {
		x = moveIndex(x, schema.Schema, func(at int) string {
			if name := from.Columns[at].Name; old == nil || changed == nil || !strings.EqualFold(name, old.Name) {
				return name
			}
			return changed.Name
		})
		if len(x.Columns) > 0 {
			to.Indexes = append(to.Indexes, x)
		}
	}
	return t.newCopy(ctx, to)
}

// moveIndex returns an index on those of its columns that a new schema has.
func moveIndex(x catalog.Index, schema sql.Schema, newName func(at int) string) catalog.Index {
	moved := x
	moved.Columns, moved.Prefixes = nil, nil
	for n, column := range x.Columns {
		if at := schema.IndexOfColName(newName(column)); at >= 0 {
			prefix := uint16(x.Prefix(n))
			if !types.IsText(schema[at].Type) {
				prefix = 0
			}
			moved.Columns, moved.Prefixes = append(moved.Columns, at), append(moved.Prefixes, prefix)
		}
	}
	if len(moved.Columns) == 0 || slices.Max(moved.Prefixes) == 0 {
		moved.Prefixes = nil
	}
	return moved
}

func (c *tableCopy) Insert(ctx *sql.Context, row sql.Row) error {
	c.from.observe(c.to, row)
	return c.batch.Add(ctx, row)
}

func (c *tableCopy) store(ctx context.Context, batch ...sql.Row) error {
	return c.from.txn.Fail(c.from.txn.Job.Batch(ctx, func(t *txn.Txn) (catalog.Space, error) {
		return catalog.Space{Table: c.to.ID}, rows.Writer{Txn: t, Table: c.to}.Insert(ctx, batch...)
	}))
}

func (c *tableCopy) DiscardChanges(*sql.Context, error) error {
	c.failed = true
	return nil
}

func (c *tableCopy) Close(ctx *sql.Context) error {
	if c.failed {
		return nil
	}
	if err := c.batch.Flush(ctx); err != nil {
		return err
	}
	t, old := c.from.txn, c.from.def()
	if old.AutoIncrement() >= 0 && c.to.AutoIncrement() >= 0 {
		last, err := t.Counter(old.ID).Last(ctx)
		if err != nil {
			return err
		}
		t.Counter(c.to.ID).Observe(last)
	}
	return errors.Join(t.Keep(catalog.Space{Table: c.to.ID}), t.Condemn(catalog.Space{Table: old.ID}), t.DefineTable(ctx, c.to))
}

// The engine makes these changes through RewriteInserter, but wants the methods.

var errOnlyByCopy = supported.Refusal("making this change in place")

func (t *table) DropColumn(*sql.Context, string) error                  { return errOnlyByCopy }
func (t *table) CreatePrimaryKey(*sql.Context, []sql.IndexColumn) error { return errOnlyByCopy }
func (t *table) DropPrimaryKey(*sql.Context) error                      { return errOnlyByCopy }
