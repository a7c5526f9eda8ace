package query

import (
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/statistics"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// storedTable is a table as it was when the statement began.
type storedTable struct {
	definition *catalog.Table
	// target is set if the statement changes its rows, which then end with their handles.
	target bool
	// lock is what a target needs, or else the FOR UPDATE or FOR SHARE that covers it asks for.
	lock    txn.Lock
	indexes []*index
	// forced is set by FORCE INDEX, which leaves a scan of the table as the last resort.
	forced bool
	// statistics is nil unless the estimator has loaded some.
	statistics *statistics.Table
}

// txnOf returns the transaction of the statement that is running.
func txnOf(ctx *sql.Context) *txn.Txn { return ctx.Session.(interface{ Txn() *txn.Txn }).Txn() }

type index struct {
	*catalog.Index
	columns []*column
	// usable is how many of the first columns have keys that are equal just when values are.
	usable int
	// ignored is set if a hint rules it out.
	ignored bool
	// sortedBy is the columns in whose order it has the rows. After its own come those of the primary key.
	sortedBy []*column
}

func storedSource(t *storedTable, alias string, hints *ast.IndexHints) (*source, error) {
	src := &source{alias: alias, database: t.definition.Database, table: t}
	schema := t.definition.Schema.Schema
	if t.target {
		schema = rows.TargetSchema(t.definition).Schema
		t.lock.Mode = txn.Exclusive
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
		if len(x.Prefixes) == 0 && x.usable == len(x.columns) {
			x.sortedBy = x.columns
			if x.ID != catalog.RowsID && len(t.definition.PrimaryKey) > 0 {
				x.sortedBy = slices.Concat(x.columns, t.indexes[0].sortedBy)
			}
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
func bindGenerated(ctx *sql.Context, src *source) error {
	for at, c := range src.table.definition.Columns {
		column := src.columns[at]
		if !column.declared.Virtual && !c.System {
			continue
		}
		tree, err := catalog.ParseExpression(c.Generated)
		if err != nil {
			return err
		}
		saved := settings.WithDefaultCollation(ctx)
		s := scope{namespace: namespace{[]*source{src}, src.columns}, block: src.block, clause: valueClause}
		s.statement = &statement{ctx: saved, env: value.NewEnv(saved)}
		column.generated, err = bindExpr(s, unqualified(tree))
		if err != nil && column.declared.Virtual {
			// Only a query that reads the column fails, so that the rest of the table can be read.
			column.generated = &expr{eval: func(env *value.Env) value.Value { return env.Fail(err) }}
		}
	}
	return nil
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
	t.forced = hints.Type == ast.ForceStr
	for _, x := range t.indexes {
		named := slices.ContainsFunc(hints.Indexes, func(name ast.ColIdent) bool { return name.EqualString(x.Name) })
		x.ignored = named == (hints.Type == ast.IgnoreStr)
	}
	return nil
}

// readsAhead reports whether rows may be fetched before the query is known to need them.
// Those that it changes or locks may not be.
func (t *storedTable) readsAhead() bool { return t.lock.Mode == txn.Unlocked }

// open evaluates the operands of an access, and returns cursors that together give its rows.
func (t *storedTable) open(env *value.Env, a access) (cursors []*rows.Cursor) {
	for _, part := range a.union {
		cursors = append(cursors, t.open(env, part)...)
	}
	if a.union != nil {
		return cursors
	}
	reader := txnOf(env.Context()).Before(t.definition.ID, t.lock)
	if a.index == nil {
		return []*rows.Cursor{rows.Scan(reader, t.definition)}
	}
	return rows.Lookup(env.Context(), reader, t.definition, a.index.Index, a.ranges(env), a.reverse).Split()
}

// read yields the rows of the cursors of an access, each row once.
func (t *storedTable) read(env *value.Env, a access, cursors []*rows.Cursor, yield func(sourceRow) bool) {
	var (
		seen map[string]bool
		held buffer
	)
	defer held.Release()
	if a.union != nil {
		seen = map[string]bool{}
	}
	for c := range t.inTurn(env, cursors) {
		for env.Err() == nil {
			found, err := c.NextStored(env.Context())
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				env.Fail(err)
				return
			}
			if seen != nil {
				if seen[string(found.ID)] {
					continue
				}
				seen[string(found.ID)] = true
				held.charge(env, len(found.ID))
			}
			row := found.Row
			if t.target {
				row = found.WithHandle()
			}
			if !yield(sourceRow{stored: row}) {
				return
			}
		}
	}
}

// inTurn yields cursors, and fetches the first pages of ever more of them together.
func (t *storedTable) inTurn(env *value.Env, cursors []*rows.Cursor) iter.Seq[*rows.Cursor] {
	return func(yield func(*rows.Cursor) bool) {
		fetched, size := 0, batchGrowth
		for at, c := range cursors {
			if at == fetched && t.readsAhead() {
				fetched = min(at+size, len(cursors))
				size = min(size*batchGrowth, maxBatch)
				env.Fail(rows.Prefetch(env.Context(), cursors[at:fetched]))
			}
			if env.Err() != nil || !yield(c) {
				return
			}
			cursors[at] = nil // Its last page is no longer needed.
		}
	}
}
