package query

import (
	"errors"
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// storedTable is a table as it was when the statement began.
type storedTable struct {
	txn        *txn.Txn
	definition *catalog.Table
	// target is set if the statement changes its rows, which then end with their handles.
	target  bool
	indexes []*index
}

type index struct {
	*catalog.Index
	columns []*column
	// usable is how many of the first columns have keys that are equal just when values are.
	usable int
	// ignored is set if a hint rules it out.
	ignored bool
}

// ordered reports whether the index has rows in the order of its columns.
func (x *index) ordered() bool { return len(x.Prefixes) == 0 && x.usable == len(x.columns) }

func (b *binder) storedSource(t *storedTable, alias string, hints *ast.IndexHints) (*source, error) {
	src := &source{alias: alias, database: t.definition.Database, table: t}
	schema := t.definition.Schema.Schema
	if t.target {
		schema = rows.TargetSchema(t.definition).Schema
	}
	columns := make([]column, len(schema))
	src.columns = make([]*column, len(schema))
	for at, c := range schema {
		columns[at] = column{field: field{name: c.Name, typ: value.TypeOf(c.Type), nullable: c.Nullable}, source: src, at: at, declared: c}
		src.columns[at] = &columns[at]
	}
	for _, key := range t.definition.Keys() {
		x := &index{Index: key}
		for _, at := range key.Columns {
			if x.usable == len(x.columns) && t.hasTrueKeys(src.columns[at]) {
				x.usable++
			}
			x.columns = append(x.columns, src.columns[at])
		}
		t.indexes = append(t.indexes, x)
	}
	return src, t.obey(hints, alias)
}

// hasTrueKeys reports whether an index of a column can find all rows that compare equal to a value.
// The keys of the first format cannot for most collations, nor can those of a column that is
// computed as it is read.
func (t *storedTable) hasTrueKeys(c *column) bool {
	ranked := t.definition.KeyFormat == catalog.RankedKeys && c.typ.Kind == value.KindText && !c.typ.Binary() && !c.typ.Collation.Exact()
	zoned := c.declared.Virtual && catalog.ContentsOf(t.definition.Columns[c.at].Generated).Zoned
	return !ranked && !zoned
}

// bindGenerated binds the expressions of the columns that are computed as they are read, and
// of those that an index is on.
func (b *binder) bindGenerated(src *source) error {
	for at, c := range src.table.definition.Columns {
		column := src.columns[at]
		if !column.declared.Virtual && !c.System {
			continue
		}
		tree, err := catalog.ParseExpression(c.Generated)
		if err != nil {
			return err
		}
		s := scope{namespace: namespace{[]*source{src}, src.columns}, block: src.block, clause: valueClause}
		column.generated, err = newBinder(settings.WithDefaultCollation(b.ctx), b.system).expression(s, unqualified(tree))
		if err != nil && column.declared.Virtual {
			// Only a query that reads the column fails, so that the rest of the table can be read.
			column.generated = &expr{eval: func(env *value.Env) value.Value { return env.Fail(err) }}
		}
	}
	return nil
}

// compute returns the value of a virtual column in the current row.
func (c *column) compute(env *value.Env) value.Value {
	v := c.generated.eval(env)
	if v.IsNull() {
		return v
	}
	return value.Column{Name: c.name, Type: c.typ}.Assign(env, v, 1)
}

// obey applies USE, FORCE or IGNORE INDEX.
func (t *storedTable) obey(hints *ast.IndexHints, alias string) error {
	if hints == nil {
		return nil
	}
	for _, name := range hints.Indexes {
		if !slices.ContainsFunc(t.indexes, func(x *index) bool { return name.EqualString(x.Name) }) {
			return sqlerr.NoSuchKey.New(name.String(), alias)
		}
	}
	for _, x := range t.indexes {
		named := slices.ContainsFunc(hints.Indexes, func(name ast.ColIdent) bool { return name.EqualString(x.Name) })
		x.ignored = named == (hints.Type == ast.IgnoreStr)
	}
	return nil
}

// read yields the rows that an access finds.
func (t *storedTable) read(env *value.Env, a access, yield func(sourceRow) bool) {
	found := t.open(env, a)
	for env.Err() == nil {
		row, err := found.Next(env.Context())
		if err != nil && !errors.Is(err, io.EOF) {
			env.Fail(err)
		}
		if err != nil || !yield(sourceRow{stored: row}) {
			return
		}
	}
}

func (t *storedTable) open(env *value.Env, a access) sql.RowIter {
	var found *rows.Cursor
	if reader := t.txn.Before(t.definition.ID); a.index == nil {
		found = rows.Scan(reader, t.definition)
	} else {
		found = rows.Lookup(env.Context(), reader, t.definition, a.index.Index, a.ranges(env), a.reverse)
	}
	if t.target {
		return rows.WithHandles{Cursor: found}
	}
	return found
}
