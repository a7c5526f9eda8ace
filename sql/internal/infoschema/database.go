// Package infoschema is the database information_schema. Its tables are made from the
// catalog whenever they are read.
//
// One Database serves the goroutines of all connections, and never changes. A table and its rows
// are made on the goroutine of the statement that names it, and stay with that session.
package infoschema

import (
	"context"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Database is information_schema.
type Database struct {
	// Engine is the engine's own, which lends the columns of the tables that are always empty.
	Engine sql.Database
	// Describe returns the columns of a query.
	Describe func(*sql.Context, ast.Statement) (sql.Schema, error)
}

// definition is a table. Its columns are text, but for those whose names start with #, which
// are numbers. A row's values are strings, ints or nil.
type definition struct {
	columns string
	rows    func(r *reader) error
}

// definitions lacks the tables of what cannot be made, such as triggers, which dump tools look in all the same.
var definitions = map[string]definition{
	"SCHEMATA": schemata, "TABLES": tables, "VIEWS": views, "COLUMNS": columns, "STATISTICS": statistics,
	"TABLE_CONSTRAINTS": tableConstraints, "KEY_COLUMN_USAGE": keyColumnUsage,
	"REFERENTIAL_CONSTRAINTS": referentialConstraints, "CHECK_CONSTRAINTS": checkConstraints,
	"CHARACTER_SETS": characterSets, "COLLATIONS": collations, "COLLATION_CHARACTER_SET_APPLICABILITY": applicability,
	"USER_PRIVILEGES": userPrivileges, "SCHEMA_PRIVILEGES": schemaPrivileges, "TABLE_PRIVILEGES": tablePrivileges,
	"ENGINES": engines, "PROCESSLIST": processList,
	"SESSION_VARIABLES": sessionVariables, "GLOBAL_VARIABLES": globalVariables, "GLOBAL_STATUS": globalStatus,
}

// Name is as sql.Database asks.
func (Database) Name() string { return sql.InformationSchemaDatabaseName }

// GetTableNames is as sql.Database asks.
func (Database) GetTableNames(*sql.Context) ([]string, error) { return supported.SystemTables, nil }

// GetTableInsensitive is as sql.Database asks.
func (d Database) GetTableInsensitive(ctx *sql.Context, name string) (sql.Table, bool, error) {
	name = strings.ToUpper(name)
	t := &table{name: name, database: d, rows: func(*reader) error { return nil }}
	var columns []string
	if own, known := definitions[name]; known {
		columns, t.rows = strings.Fields(own.columns), own.rows
	} else {
		model, found, err := d.Engine.GetTableInsensitive(ctx, name)
		if !found || err != nil {
			return nil, false, err
		}
		if !slices.Contains(supported.SystemTables, name) {
			return nil, false, supported.Refusal("information_schema." + name)
		}
		for _, c := range model.Schema(ctx) {
			columns = append(columns, c.Name)
		}
	}
	for _, column := range columns {
		c := &sql.Column{Name: column, Type: Text, Nullable: true, Source: name, DatabaseSource: d.Name()}
		if number, ok := strings.CutPrefix(column, "#"); ok {
			c.Name, c.Type = number, types.Int64
		} else if strings.HasSuffix(column, "_NAME") || strings.HasSuffix(column, "_SCHEMA") {
			c.Type = nameType
		}
		t.schema = append(t.schema, c)
	}
	return t, true, nil
}

// nameType is that of the name of a database, a table or the like. As in MySQL it is of a smaller
// character set than a table's text, whose collation therefore decides when the two are compared.
var nameType = types.MustCreateString(sqltypes.VarChar, 16383, sql.Collation_utf8mb3_general_ci)

// Text is the type of other text that describes the catalog.
var Text = types.MustCreateString(sqltypes.VarChar, 16383, sql.Collation_utf8mb4_general_ci)

type table struct {
	name     string
	database Database
	schema   sql.Schema
	rows     func(*reader) error
}

func (t *table) Name() string                   { return t.name }
func (t *table) String() string                 { return t.name }
func (t *table) Schema(*sql.Context) sql.Schema { return t.schema }
func (*table) Collation() sql.CollationID       { return Text.Collation() }
func (*table) Key() []byte                      { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(t), nil
}

func (t *table) PartitionRows(ctx *sql.Context, _ sql.Partition) (_ sql.RowIter, err error) {
	r := &reader{ctx: ctx, database: t.database, txn: ctx.Session.(interface{ Txn() *txn.Txn }).Txn()}
	r.catalog, err = r.txn.Catalog(ctx)
	if err == nil {
		r.rights = access.RightsOf(r.catalog, access.Caller(ctx))
		err = t.rows(r)
	}
	return sql.RowsToRowIter(r.rows...), err
}

// reader gathers the rows of a table.
type reader struct {
	ctx      *sql.Context
	database Database
	txn      *txn.Txn
	catalog  *catalog.Catalog
	rights   access.Rights // of the caller, who is told only of what it has some privilege on
	rows     []sql.Row
}

func (r *reader) add(row ...any) {
	for i, v := range row {
		if n, ok := v.(int); ok {
			row[i] = int64(n)
		}
	}
	r.rows = append(r.rows, row)
}

type narrowing struct{}

// Narrow returns a context in which information_schema tells only of some tables and views.
func Narrow(ctx *sql.Context, entries []catalog.Entry) *sql.Context {
	return ctx.WithContext(context.WithValue(ctx.Context, narrowing{}, entries))
}

// entries returns the tables and views that are to be told of.
func (r *reader) entries() []catalog.Entry {
	entries, narrowed := r.ctx.Value(narrowing{}).([]catalog.Entry)
	if !narrowed {
		for _, database := range r.catalog.Databases() {
			entries = append(entries, r.catalog.Within(database.Name)...)
		}
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e catalog.Entry) bool { return !r.rights.SeesTable(nameOf(e)) })
}

func nameOf(e catalog.Entry) (database, table string) {
	if e.View != nil {
		return e.View.Database, e.View.Name
	}
	return e.Table.Database, e.Table.Name
}

// eachTable returns the rows function that calls add for each table.
func eachTable(add func(*reader, *catalog.Table)) func(*reader) error {
	return func(r *reader) error {
		for _, e := range r.entries() {
			if e.Table != nil {
				add(r, e.Table)
			}
		}
		return nil
	}
}

// when returns a value, or NULL.
func when[T string | int](condition bool, v T) any {
	if condition {
		return v
	}
	return nil
}

func choose[T string | int](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// def is the name of MySQL's one catalog.
const def = "def"
