package query

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/value"
)

// maxSources is MySQL's limit on the tables of a FROM.
const maxSources = 61

// sourceSet has a bit for each of some tables of one FROM.
type sourceSet uint64

func (s sourceSet) within(other sourceSet) bool { return s&^other == 0 }

// source is a table of a FROM.
type source struct {
	block           *block
	bit             sourceSet
	alias, database string
	columns         []*column
	// One of table and derived is set.
	table   *storedTable
	derived relation
	// temporary is set if MySQL would not merge a derived table, but keep its rows in a temporary one.
	temporary bool
	// uses is what the rows of a derived table depend on.
	uses uses
	// optional is set if an outer join may put NULLs in the place of a row.
	optional bool
	// row is the current row.
	row sourceRow
}

func (s *source) visibleColumns() []*column {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c *column) bool { return c.declared != nil && c.declared.HiddenSystem })
}

// isSystem reports whether s is a table of information_schema.
func (s *source) isSystem() bool {
	_, system := s.derived.(*systemTable)
	return system
}

// sourceRow is a row of a stored table or of a derived one. The zero sourceRow is all NULL.
type sourceRow struct {
	stored sql.Row
	values []value.Value
}

// sourceList is some tables of one FROM.
type sourceList []*source

// save returns their current rows.
func (l sourceList) save() []sourceRow {
	saved := make([]sourceRow, len(l))
	for i, s := range l {
		saved[i] = s.row
	}
	return saved
}

func (l sourceList) restore(saved []sourceRow) {
	for i, s := range l {
		s.row = saved[i]
	}
}

// clear makes their current rows all NULL.
func (l sourceList) clear() {
	for _, s := range l {
		s.row = sourceRow{}
	}
}

// among returns those that are in a set.
func (l sourceList) among(set sourceSet) sourceList {
	return slices.DeleteFunc(slices.Clone(l), func(s *source) bool { return !s.bit.within(set) })
}

// column is a column of a source.
type column struct {
	field
	source *source
	at     int
	// declared is nil unless the source is a stored table.
	declared *sql.Column
	// generated, unless nil, is the expression of a virtual column.
	generated *expr
}

func (c *column) value(env *value.Env) value.Value {
	switch row := &c.source.row; {
	case row.stored != nil && c.declared.Virtual:
		return c.compute(env)
	case row.stored != nil:
		return value.FromEngine(c.typ, row.stored[c.at])
	case row.values != nil && row.values[c.at].Kind() == value.KindHex:
		return env.Convert(row.values[c.at], c.typ)
	case row.values != nil:
		return row.values[c.at]
	}
	return value.Null
}

func (c *column) String() string { return c.source.alias + "." + c.name }

// compute returns the value of a virtual column in the current row.
func (c *column) compute(env *value.Env) value.Value {
	v := c.generated.eval(env)
	if v.IsNull() {
		return v
	}
	return value.Column{Name: c.name, Type: c.typ}.Assign(env, v, 1)
}
