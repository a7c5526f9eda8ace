package query

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// derivedSource returns a source of a relation's rows, whose columns may be given other names.
func derivedSource(r relation, alias string, names ast.Columns) (*source, error) {
	src := sourceOf(r, alias)
	if len(names) > 0 && len(names) != len(src.columns) {
		return nil, sqlerr.ColumnListLength.New()
	}
	taken := make(map[string]bool, len(src.columns))
	for i, c := range src.columns {
		if len(names) > 0 {
			c.name = names[i].String()
		}
		if taken[strings.ToLower(c.name)] {
			return nil, sqlerr.DuplicateColumn.New(c.name)
		}
		taken[strings.ToLower(c.name)] = true
	}
	return src, nil
}

func sourceOf(r relation, alias string) *source {
	src := &source{alias: alias, derived: r, uses: r.outerUses()}
	b, isBlock := blockOf(r)
	merged := isBlock && b.plain() && len(b.sources) > 0 // MySQL stores any other in a temporary table.
	src.temporary = !merged
	storedBlock := isBlock && !merged
	if storedBlock {
		b.stored = true
	}
	for at, f := range r.fields() {
		if storedBlock && b.items[at].expr.scalar != nil {
			f.typ = storeOperation(&b.items[at], f.typ)
		}
		f.typ = columnType(f.typ, merged)
		if storedBlock { // A set operation has already decided that for its columns.
			f.provenance = Stored
		}
		src.columns = append(src.columns, &column{field: f, source: src, at: at})
	}
	return src
}

// storeOperation returns the type that an operation has in a temporary table. An integer is then
// an INT or a BIGINT by its width, whatever its operands are. A decimal that is a variable or a
// parameter is made to show all the digits of its type.
func storeOperation(selected *item, t value.Type) value.Type {
	const widestInt = 9
	switch e := *selected.expr; {
	case t.Kind == value.KindDecimal && len(e.scalar.Children()) == 0:
		own := e.eval
		e.eval = func(env *value.Env) value.Value { return env.Convert(own(env), t) }
		selected.expr = &e
	case t.Declared == nil:
	case t.Kind == value.KindUint && t.Length <= widestInt:
		t.Declared = types.Uint32
	case t.Kind == value.KindUint:
		t.Declared = types.Uint64
	case t.Kind == value.KindInt && t.Length+len("-") <= widestInt:
		t.Declared = types.Int32
	case t.Kind == value.KindInt:
		t.Declared = types.Int64
	}
	return t
}

// columnType returns the type of an expression once it is a column. A condition is then a plain
// integer, and a hexadecimal literal only bytes. If it is stored, a constant that is compared with
// a TIME or a BIGINT is converted as for a table's column.
func columnType(of value.Type, merged bool) value.Type {
	if !merged && of.Declared == nil && (of.Kind == value.KindTime || of.Kind.Integer() && of.Length >= value.IntType.Length) {
		of.Declared = of.SQL()
	}
	if of.Kind == value.KindHex {
		of = storedType(of)
		of.Indirect = true
	}
	of.Boolean = false
	return of
}

// namedSource binds the name of a common table expression, a view or a table.
func namedSource(in enclosing, name ast.TableName, alias string, hints *ast.IndexHints) (*source, error) {
	if common := in.commonTables.find(name); common != nil {
		return common.source(alias)
	}
	databaseName, tableName := name.DbQualifier.String(), name.Name.String()
	if databaseName == "" {
		databaseName = in.database
	}
	if databaseName == "" {
		return nil, sqlerr.NoDatabase.New()
	}
	if strings.EqualFold(databaseName, sql.InformationSchemaDatabaseName) {
		return systemSource(in.statement, tableName, alias)
	}
	definitions, err := txnOf(in.ctx).Catalog(in.ctx)
	if err != nil {
		return nil, err
	}
	tableName, target := strings.CutSuffix(tableName, rows.TargetSuffix)
	switch entry := definitions.Find(catalog.NameOf(databaseName, tableName)); {
	case entry.Table != nil:
		table := &storedTable{definition: entry.Table, target: target}
		in.estimator.tables = append(in.estimator.tables, table)
		return storedSource(table, alias, hints)
	case entry.View != nil:
		return viewSource(in, viewName{entry.View.Database, entry.View.Name}, entry.View.ViewDefinition, alias)
	case definitions.Find(catalog.NameOf(databaseName, "")).Database == nil:
		return nil, sqlerr.UnknownDatabase.New(databaseName)
	}
	return nil, sqlerr.NoSuchTable.New(databaseName, tableName)
}

// missingTable returns the error for a table of a query that does not exist, or nil. MySQL opens
// all tables before it resolves anything, so that is its answer to a query with several faults.
func missingTable(in enclosing, query ast.SelectStatement) (missing error) {
	common := map[string]ast.SimpleTableExpr{}
	for _, definition := range tree.All[*ast.CommonTableExpr](query) {
		common[strings.ToLower(definition.As.String())] = definition.Expr
	}
	var visit func(ast.SQLNode) bool
	visit = func(node ast.SQLNode) bool {
		if _, with := node.(*ast.With); with || missing != nil { // A common table counts only where it is named.
			return false
		}
		table, ok := node.(*ast.AliasedTableExpr)
		if !ok {
			return true
		}
		name, named := table.Expr.(ast.TableName)
		key := strings.ToLower(name.Name.String())
		if definition, isCommon := common[key]; isCommon && definition != nil {
			common[key] = nil
			tree.Inspect(definition, visit)
		} else if named && !isCommon && key != "dual" {
			if _, err := namedSource(in, name, key, nil); sqlerr.NoSuchTable.Is(err) {
				missing = err
			}
		}
		return true
	}
	tree.Inspect(query, visit)
	return missing
}

type viewName struct{ database, name string }

func viewSource(in enclosing, name viewName, view sql.ViewDefinition, alias string) (*source, error) {
	if slices.Contains(in.views, name) {
		return nil, sqlerr.ViewRecursion.New(name.database, name.name)
	}
	statement, err := ast.ParseWithOptions(in.ctx, view.CreateViewStatement, sql.NewSqlModeFromString(view.SqlMode).ParserOptions())
	if err != nil {
		return nil, err
	}
	create, ok := statement.(*ast.DDL)
	if !ok || create.ViewSpec == nil {
		return nil, sqlerr.InvalidView.New(name.database, name.name)
	}
	in.volatile = in.volatile || in.parameters != nil && readsSession(create.ViewSpec.ViewExpr)
	within := enclosing{statement: in.statement, nested: true, database: name.database, views: append(slices.Clip(in.views), name), text: view.CreateViewStatement}
	r, err := bindQuery(within, create.ViewSpec.ViewExpr)
	if sqlerr.NoSuchTable.Is(err) || sqlerr.UnknownColumn.Is(err) {
		return nil, sqlerr.InvalidView.New(name.database, name.name)
	}
	if err != nil {
		return nil, err
	}
	src, err := derivedSource(r, alias, create.ViewSpec.Columns)
	if err != nil {
		return nil, err
	}
	src.database = name.database
	return src, nil
}

// systemTable is a table of information_schema.
type systemTable struct {
	table   sql.Table
	columns []field
}

func systemSource(s *statement, name, alias string) (*source, error) {
	s.volatile = true
	table, found, err := s.system.GetTableInsensitive(s.ctx, name)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, sqlerr.UnknownSystemTable.New(strings.ToUpper(name))
	}
	t := &systemTable{table: table}
	for _, c := range table.Schema(s.ctx) {
		t.columns = append(t.columns, field{name: c.Name, typ: value.TypeOf(c.Type), nullable: c.Nullable})
	}
	src := sourceOf(t, alias)
	src.database = s.system.Name()
	return src, nil
}

// assumedSystemRows stands for the size of a table of information_schema.
const assumedSystemRows = 1000

func (t *systemTable) fields() []field               { return t.columns }
func (*systemTable) outerUses() uses                 { return nil }
func (*systemTable) expectedRows(*value.Env) float64 { return assumedSystemRows }

func (t *systemTable) rows(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		ctx := env.Context()
		partitions, err := t.table.Partitions(ctx)
		var all []sql.Row
		if err == nil {
			all, err = sql.RowIterToRows(ctx, sql.NewTableRowIter(ctx, t.table, partitions))
		}
		env.Fail(err)
		for _, row := range all {
			if !yield(value.FromEngineRow(t.table.Schema(ctx), row)) {
				return
			}
		}
	}
}

// valueTable is VALUES ROW(...), ROW(...).
type valueTable struct {
	columns []field
	cells   [][]*expr
}

func bindValues(in enclosing, list ast.Values) (relation, error) {
	t, s := &valueTable{}, scope{enclosing: in, block: &block{}, clause: valueClause}
	for n, row := range list {
		if len(row) != len(list[0]) {
			return nil, sqlerr.ValueCount.New(n + 1)
		}
		cells, err := bindExprs(s, row...)
		if err != nil {
			return nil, err
		}
		t.cells = append(t.cells, cells)
	}
	for at := range list[0] {
		types := make([]value.Type, len(t.cells))
		for n, cells := range t.cells {
			types[n] = cells[at].typ
		}
		t.columns = append(t.columns, field{name: "column_" + strconv.Itoa(at), typ: unite(in.env, "VALUES", types), nullable: true})
	}
	return t, nil
}

func (t *valueTable) fields() []field                 { return t.columns }
func (t *valueTable) outerUses() uses                 { return usesOf(slices.Concat(t.cells...)...) }
func (t *valueTable) expectedRows(*value.Env) float64 { return float64(len(t.cells)) }

func (t *valueTable) rows(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		for _, cells := range t.cells {
			if !yield(convertRow(env, evalAll(env, cells), t.columns)) {
				return
			}
		}
	}
}
