package backend

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Here are the changes that leave a table's rows as they are. The rest copy it.

var _ interface {
	sql.AlterableTable
	sql.CollationAlterableTable
	sql.CommentAlterableTable
} = (*table)(nil)

// alter stores what edit makes of the table's definition.
func (t *table) alter(ctx *sql.Context, edit func(*catalog.Table) error) error {
	def := t.def().Clone()
	if err := edit(def); err != nil {
		return err
	}
	return define(ctx, t.txn, def)
}

func define(ctx *sql.Context, t *txn.Txn, def *catalog.Table) error {
	if err := checkKeys(def); err != nil {
		return err
	}
	return t.DefineTable(ctx, def)
}

func checkKeys(def *catalog.Table) error {
	err := checkKey(def, def.Primary())
	for i := 0; err == nil && i < len(def.Indexes); i++ {
		err = checkKey(def, &def.Indexes[i])
	}
	return err
}

func checkKey(def *catalog.Table, x *catalog.Index) error {
	for _, at := range x.Columns {
		if column := def.Schema.Schema[at]; !codec.Sortable(column.Type) {
			return supported.Refusal("a key on column " + column.Name + ", of type " + column.Type.String() + ",")
		}
	}
	return nil
}

// ShouldRewriteTable says no if every stored row and key would stay valid as it is.
func (t *table) ShouldRewriteTable(_ *sql.Context, before, after sql.PrimaryKeySchema, old, changed *sql.Column) bool {
	switch {
	case changed == nil:
		return true
	case old == nil:
		return after.IndexOfColName(changed.Name) != len(before.Schema) || changed.PrimaryKey
	}
	return before.IndexOfColName(old.Name) != after.IndexOfColName(changed.Name) || !widens(old.Type, changed.Type) ||
		changed.AutoIncrement != old.AutoIncrement || changed.PrimaryKey != old.PrimaryKey || changed.Generated.String() != old.Generated.String()
}

func widens(from, to sql.Type) bool {
	if from.Type() == sqltypes.VarChar && to.Type() == sqltypes.VarChar {
		from, to := from.(sql.StringType), to.(sql.StringType)
		return from.Collation() == to.Collation() && from.Length() <= to.Length()
	}
	return from.Equals(to) && from.String() == to.String()
}

// AddColumn adds a last column, which is NULL in every row.
func (t *table) AddColumn(ctx *sql.Context, column *sql.Column, _ *sql.ColumnOrder) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		c, err := catalog.NewColumn(column)
		def.Columns = append(def.Columns, c)
		return err
	})
}

// ModifyColumn changes a column that stays in its place.
func (t *table) ModifyColumn(ctx *sql.Context, name string, column *sql.Column, _ *sql.ColumnOrder) error {
	return t.alter(ctx, func(def *catalog.Table) (err error) {
		at := def.Schema.IndexOfColName(name)
		if at < 0 {
			return sql.ErrTableColumnNotFound.New(def.Name, name)
		}
		def.Columns[at], err = catalog.NewColumn(column)
		def.Columns[at].Nullable = column.Nullable && !slices.Contains(def.PrimaryKey, at)
		return err
	})
}

func (t *table) ModifyComment(ctx *sql.Context, comment string) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		def.Comment = comment
		return nil
	})
}

func (t *table) ModifyDefaultCollation(ctx *sql.Context, collation sql.CollationID) error {
	return t.alter(ctx, func(def *catalog.Table) error {
		def.Collation = catalog.CollationName(collation)
		return nil
	})
}

func (t *table) ModifyStoredCollation(*sql.Context, sql.CollationID) error {
	return supported.Refusal("ALTER TABLE ... CONVERT TO")
}
