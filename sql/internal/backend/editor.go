package backend

import (
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
)

var _ interface {
	sql.AutoIncrementTable
	sql.DeletableTable
	sql.InsertableTable
	sql.ReplaceableTable
	sql.TruncateableTable
	sql.UpdatableTable
} = (*table)(nil)

// undone is the part of an editor that has nothing to do, because the transaction
// itself undoes a statement that fails.
type undone struct{}

func (undone) StatementBegin(*sql.Context)              {}
func (undone) StatementComplete(*sql.Context) error     { return nil }
func (undone) DiscardChanges(*sql.Context, error) error { return nil }
func (undone) Close(*sql.Context) error                 { return nil }

type editor struct {
	undone
	*table
	// batch holds the rows of an INSERT that need not know of a duplicate at once.
	batch *rows.Batch
}

func (t *table) editor() *editor {
	current := *t
	current.current = true
	return &editor{table: &current}
}

func (t *table) Inserter(*sql.Context) sql.RowInserter                 { return t.editor() }
func (t *table) Updater(*sql.Context) sql.RowUpdater                   { return t.editor() }
func (t *table) Deleter(*sql.Context) sql.RowDeleter                   { return t.editor() }
func (t *table) Replacer(*sql.Context) sql.RowReplacer                 { return t.editor() }
func (t *table) GetForeignKeyEditor(*sql.Context) sql.ForeignKeyEditor { return t.editor() }

func (t *table) writer() rows.Writer { return rows.Writer{Txn: t.txn, Table: t.def()} }

// IndexedAccess is for the lookups of foreign keys.
func (e *editor) IndexedAccess(_ *sql.Context, lookup sql.IndexLookup) sql.IndexedTable {
	if x, ours := lookup.Index.(*index); ours {
		x.forKey = true
	}
	return e.table
}

func (e *editor) Insert(ctx *sql.Context, row sql.Row) error {
	def := e.def()
	e.observe(def, row)
	if e.batch == nil {
		if !e.txn.PlainInsert || slices.ContainsFunc(def.ForeignKeys, func(fk sql.ForeignKeyConstraint) bool { return fk.IsSelfReferential() }) {
			return e.writer().Insert(ctx, row)
		}
		e.batch = &rows.Batch{Insert: e.writer().Insert}
		e.txn.AtEnd(e.batch.Flush)
	}
	return e.batch.Add(ctx, row)
}

func (e *editor) Update(ctx *sql.Context, old, row sql.Row) error {
	if at := e.def().AutoIncrement(); at >= 0 && old[at] != row[at] {
		e.observe(e.def(), row)
	}
	return e.writer().Update(ctx, old, row)
}

func (e *editor) Delete(ctx *sql.Context, row sql.Row) error { return e.writer().Delete(ctx, row) }

// Truncate gives the table new keys. The engine also calls it for a DELETE with no
// WHERE, which must count its rows, and must not disturb other transactions.
func (t *table) Truncate(ctx *sql.Context) (deleted int, err error) {
	if t.txn.Job == nil {
		err = t.each(ctx, func(row sql.Row) error {
			deleted++
			return t.writer().Delete(ctx, row)
		})
		return deleted, err
	}
	c, err := t.newCopy(ctx, t.def().Clone())
	if err != nil {
		return 0, err
	}
	return 0, c.Close(ctx)
}

func (t *table) each(ctx *sql.Context, f func(sql.Row) error) error {
	for cursor := rows.Scan(t.reader(), t.def()); ; {
		row, err := cursor.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = f(row)
		}
		if err != nil {
			return err
		}
	}
}

// observe tells a table's counter, if it has one, of a row.
func (t *table) observe(def *catalog.Table, row sql.Row) {
	if at := def.AutoIncrement(); at >= 0 {
		t.txn.Counter(def.ID).Observe(count(row[at]))
	}
}

// count returns a number as a counter takes it, with 0 for NULL or a negative one.
func count(value any) uint64 {
	switch v := reflect.ValueOf(value); {
	case v.CanUint():
		return v.Uint()
	case v.CanInt():
		return uint64(max(v.Int(), 0))
	case v.CanFloat():
		return uint64(max(v.Float(), 0))
	}
	return 0
}

func (t *table) PeekNextAutoIncrementValue(ctx *sql.Context) (uint64, error) {
	def := t.def()
	if def.AutoIncrement() < 0 {
		return 0, sql.ErrNoAutoIncrementCol
	}
	last, err := t.txn.Counter(def.ID).Last(ctx)
	if _, fits, _ := def.Schema.Schema[def.AutoIncrement()].Type.Convert(ctx, last+1); fits != sql.InRange {
		return last, err
	}
	return last + 1, err
}

func (t *table) GetNextAutoIncrementValue(ctx *sql.Context, given any) (uint64, error) {
	counter := t.txn.Counter(t.def().ID)
	if given == nil {
		return counter.Next(ctx)
	}
	counter.Skip(count(given))
	return count(given), nil
}

func (t *table) AutoIncrementSetter(*sql.Context) sql.AutoIncrementSetter { return t.editor() }

// AcquireAutoIncrementLock takes none, as in MySQL's default innodb_autoinc_lock_mode.
func (e *editor) AcquireAutoIncrementLock(*sql.Context) (func(), error) { return func() {}, nil }

// SetAutoIncrementValue sets the next value, though to no less than the rows require.
func (e *editor) SetAutoIncrementValue(ctx *sql.Context, next uint64) error {
	def, last := e.def(), max(next, 1)-1
	stored, err := e.txn.Counter(def.ID).Last(ctx)
	if err == nil && last < stored {
		err = e.each(ctx, func(row sql.Row) error {
			last = max(last, count(row[def.AutoIncrement()]))
			return nil
		})
	}
	if err == nil {
		err = e.txn.DefineTable(ctx, def) // transactions that hold values must not commit
	}
	if err != nil {
		return err
	}
	return e.txn.Counter(def.ID).Reset(ctx, last)
}
