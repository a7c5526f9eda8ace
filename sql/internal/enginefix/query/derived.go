package query

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
)

// derivedSource returns a source of a relation's rows, whose columns may be given other names.
func derivedSource(r relation, alias string, names ast.Columns, depends uses) (*source, error) {
	src := sourceOf(r, alias, depends)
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

func sourceOf(r relation, alias string, depends uses) *source {
	src := &source{alias: alias, derived: r, uses: depends}
	for at, f := range r.fields() {
		src.columns = append(src.columns, &column{field: f, source: src, at: at})
	}
	return src
}

// namedSource binds the name of a common table expression, a view or a table.
func (b *binder) namedSource(s scope, name ast.TableName, alias string, hints *ast.IndexHints) (*source, error) {
	if common := s.commonTables.find(name); common != nil {
		return b.commonSource(common, alias)
	}
	databaseName, tableName := name.DbQualifier.String(), name.Name.String()
	if databaseName == "" {
		databaseName = s.database
	}
	if databaseName == "" {
		return nil, sqlerr.NoDatabase.New()
	}
	if strings.EqualFold(databaseName, sql.InformationSchemaDatabaseName) {
		return b.systemSource(tableName, alias)
	}
	t := b.ctx.Session.(interface{ Txn() *txn.Txn }).Txn()
	definitions, err := t.Catalog(b.ctx)
	if err != nil {
		return nil, err
	}
	tableName, target := strings.CutSuffix(tableName, rows.TargetSuffix)
	switch entry := definitions.Find(catalog.NameOf(databaseName, tableName)); {
	case entry.Table != nil:
		return b.storedSource(&storedTable{txn: t, definition: entry.Table, target: target}, alias, hints)
	case entry.View != nil:
		return b.viewSource(viewName{entry.View.Database, entry.View.Name}, entry.View.ViewDefinition, alias)
	case definitions.Find(catalog.NameOf(databaseName, "")).Database == nil:
		return nil, sqlerr.UnknownDatabase.New(databaseName)
	}
	return nil, sqlerr.NoSuchTable.New(databaseName, tableName)
}

type viewName struct{ database, name string }

func (b *binder) viewSource(name viewName, view sql.ViewDefinition, alias string) (*source, error) {
	if slices.Contains(b.views, name) {
		return nil, sqlerr.ViewRecursion.New(name.database, name.name)
	}
	statement, err := ast.ParseWithOptions(b.ctx, view.CreateViewStatement, sql.NewSqlModeFromString(view.SqlMode).ParserOptions())
	if err != nil {
		return nil, err
	}
	create, ok := statement.(*ast.DDL)
	if !ok || create.ViewSpec == nil {
		return nil, sqlerr.InvalidView.New(name.database, name.name)
	}
	outerViews, outerText, mark := b.views, b.text, len(b.uses)
	b.views, b.text = append(b.views, name), view.CreateViewStatement
	r, err := b.query(enclosing{database: name.database}, create.ViewSpec.ViewExpr)
	b.views, b.text = outerViews, outerText
	if sqlerr.NoSuchTable.Is(err) || sqlerr.UnknownColumn.Is(err) {
		return nil, sqlerr.InvalidView.New(name.database, name.name)
	}
	if err != nil {
		return nil, err
	}
	src, err := derivedSource(r, alias, create.ViewSpec.Columns, b.since(mark))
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

func (b *binder) systemSource(name, alias string) (*source, error) {
	table, found, err := b.system.GetTableInsensitive(b.ctx, name)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, sqlerr.UnknownSystemTable.New(strings.ToUpper(name))
	}
	t := &systemTable{table: table}
	for _, c := range table.Schema(b.ctx) {
		t.columns = append(t.columns, field{name: c.Name, typ: value.TypeOf(c.Type), nullable: c.Nullable})
	}
	src := sourceOf(t, alias, nil)
	src.database = b.system.Name()
	return src, nil
}

func (t *systemTable) fields() []field { return t.columns }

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

func (b *binder) values(in enclosing, list ast.Values) (relation, error) {
	t, s := &valueTable{}, scope{enclosing: in, block: &block{}, clause: valueClause}
	for n, row := range list {
		if len(row) != len(list[0]) {
			return nil, sqlerr.ValueCount.New(n + 1)
		}
		cells, err := b.expressions(s, row...)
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
		t.columns = append(t.columns, field{name: "column_" + strconv.Itoa(at), typ: b.unite("VALUES", types), nullable: true})
	}
	return t, nil
}

func (t *valueTable) fields() []field { return t.columns }

func (t *valueTable) rows(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		for _, cells := range t.cells {
			if !yield(convertRow(env, evalAll(env, cells), t.columns)) {
				return
			}
		}
	}
}
