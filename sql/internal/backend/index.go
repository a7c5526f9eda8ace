package backend

import (
	"errors"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

type index struct {
	table *catalog.Table
	def   *catalog.Index
	// forKey is set once a foreign key has used it. The engine then requires the columns'
	// own types, where the planner needs ones that do not round its bounds.
	forKey bool
}

var (
	_ sql.OrderedIndex        = (*index)(nil)
	_ sql.IndexAlterableTable = (*table)(nil)
	_ sql.IndexBuildingTable  = (*table)(nil)
)

func (x *index) ID() string                               { return x.def.Name }
func (x *index) Database() string                         { return x.table.Database }
func (x *index) Table() string                            { return x.table.Name }
func (x *index) Comment() string                          { return x.def.Comment }
func (x *index) IsUnique() bool                           { return x.def.Unique }
func (x *index) PrefixLengths() []uint16                  { return x.def.Prefixes }
func (*index) IndexType() string                          { return "BTREE" }
func (*index) IsSpatial() bool                            { return false }
func (*index) IsFullText() bool                           { return false }
func (*index) IsVector() bool                             { return false }
func (*index) IsGenerated() bool                          { return false }
func (*index) CanSupport(*sql.Context, ...sql.Range) bool { return true }
func (*index) CanSupportOrderBy(sql.Expression) bool      { return false }
func (*index) Reversible(*sql.Context) bool               { return true }
func (x *index) CoversColumns([]string) bool              { return x.def.ID == catalog.RowsID }

func (x *index) Order(*sql.Context) sql.IndexOrder {
	if len(x.def.Prefixes) > 0 {
		return sql.IndexOrderNone
	}
	return sql.IndexOrderAsc
}

func (x *index) Expressions() []string {
	expressions := make([]string, len(x.def.Columns))
	for n, column := range x.def.Columns {
		expressions[n] = x.table.Name + "." + x.table.Columns[column].Name
	}
	return expressions
}

func (x *index) ColumnExpressionTypes(*sql.Context) []sql.ColumnExpressionType {
	types := make([]sql.ColumnExpressionType, len(x.def.Columns))
	for n, expression := range x.Expressions() {
		t := x.table.Schema.Schema[x.def.Columns[n]].Type
		if !x.forKey {
			t = codec.Widest(t)
		}
		types[n] = sql.ColumnExpressionType{Expression: expression, Type: t}
	}
	return types
}

func newIndex(table *catalog.Table, from sql.IndexDef) (catalog.Index, error) {
	x := catalog.Index{Name: from.Name, Unique: from.IsUnique(), Comment: from.Comment}
	switch {
	case from.IsSpatial(), from.IsFullText(), from.IsVector(), from.Predicate != nil:
		return x, supported.Refusal("a spatial, full-text, vector or partial index")
	case table.IndexNamed(from.Name) >= 0:
		return x, sql.ErrDuplicateKey.New(from.Name)
	}
	for _, column := range from.Columns {
		at := table.Schema.IndexOfColName(column.Name)
		if column.Expression != nil {
			return x, supported.Refusal("an index on an expression in CREATE TABLE")
		} else if at < 0 {
			return x, sql.ErrKeyColumnDoesNotExist.New(column.Name)
		}
		x.Columns, x.Prefixes = append(x.Columns, at), append(x.Prefixes, uint16(column.Length))
	}
	if slices.Max(x.Prefixes) == 0 {
		x.Prefixes = nil
	}
	return x, checkKey(table, &x)
}

// CreateIndex leaves the index complete, in one of four ways.
func (t *table) CreateIndex(ctx *sql.Context, from sql.IndexDef) error {
	def := t.def().Clone()
	x, err := newIndex(def, from)
	if err != nil {
		return err
	}
	// An earlier run of the statement asked for it to be built.
	for i, built := range def.Indexes {
		if space := def.Space(built.ID); built.Building && built.SameKeys(&x) && t.txn.Job.Holds(space) {
			x.ID = built.ID
			def.Indexes[i] = x
			return errors.Join(t.txn.Keep(space), t.txn.DefineTable(ctx, def))
		}
	}
	some, _, err := t.txn.Now(def.ID).Page(ctx, txn.SpanOf(def.Space(catalog.RowsID).Prefix()), false, 1)
	if err != nil {
		return err
	}
	def.AddIndex(x)
	switch committed := t.txn.Unchanged().TableByID(def.ID); {
	case len(some) == 0:
		return t.txn.DefineTable(ctx, def)
	case t.txn.Job == nil:
		return supported.Refusal("adding the index of a foreign key while rows are written")
	case committed != nil && slices.Max(x.Columns) < len(committed.Columns):
		return t.txn.Fail(&rows.Unbuilt{Table: def.ID, Index: x})
	default: // writers do not know of its columns yet, so they cannot keep it up
		return t.copyAs(ctx, def)
	}
}

// ShouldBuildIndex declines the engine's help.
func (t *table) ShouldBuildIndex(*sql.Context, sql.IndexDef) (bool, error) { return false, nil }

// BuildIndex is called for a unique index all the same. Without it the engine would
// copy the table. It then scans for rows to offer, which would conflict with every write.
func (t *table) BuildIndex(*sql.Context, sql.IndexDef) (sql.RowInserter, error) {
	t.skipScan = true
	return complete{}, nil
}

type complete struct{ undone }

func (complete) Insert(*sql.Context, sql.Row) error { return nil }

func (t *table) DropIndex(ctx *sql.Context, name string) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		at := def.IndexNamed(name)
		if at < 0 {
			return sql.ErrIndexNotFound.New(name)
		}
		space := def.Space(def.Indexes[at].ID)
		def.Indexes = slices.Delete(def.Indexes, at, at+1)
		return t.txn.Condemn(space)
	})
}

func (t *table) RenameIndex(ctx *sql.Context, from, to string) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		at := def.IndexNamed(from)
		if at < 0 {
			return sql.ErrIndexNotFound.New(from)
		}
		if def.IndexNamed(to) >= 0 && !strings.EqualFold(from, to) {
			return sql.ErrDuplicateKey.New(to)
		}
		def.Indexes[at].Name = to
		return nil
	})
}
