package backend

import (
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
)

type index struct {
	table *catalog.Table
	def   *catalog.Index
}

var _ sql.OrderedIndex = (*index)(nil)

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
		t := codec.Widest(x.table.Schema.Schema[x.def.Columns[n]].Type) // It must not round the bounds of a lookup.
		types[n] = sql.ColumnExpressionType{Expression: expression, Type: t}
	}
	return types
}
