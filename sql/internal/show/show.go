// Package show runs SHOW and DESCRIBE. Most are queries of information_schema under other names.
//
// The package keeps no state, and runs on the goroutine of the statement.
package show

import (
	"cmp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/infoschema"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Result is the answer to a statement.
type Result struct {
	Schema sql.Schema
	Rows   []sql.Row
}

// Texts returns a result with columns of text, and no rows yet.
func Texts(columns ...string) Result {
	var r Result
	for _, name := range columns {
		r.Schema = append(r.Schema, &sql.Column{Name: name, Type: infoschema.Text})
	}
	return r
}

type statement struct {
	ctx     *sql.Context
	txn     *txn.Txn
	catalog *catalog.Catalog
	planner planner.Planner
	*ast.Show
}

// listing is a table of information_schema, and the columns that SHOW takes from it. Each
// is written as column:heading, unless the two differ only in case, with ~ for a space.
type listing struct{ table, columns string }

var listings = map[string]listing{
	"charset":     {"CHARACTER_SETS", "CHARACTER_SET_NAME:Charset Description DEFAULT_COLLATE_NAME:Default~collation Maxlen"},
	"collation":   {"COLLATIONS", "COLLATION_NAME:Collation CHARACTER_SET_NAME:Charset Id IS_DEFAULT:Default IS_COMPILED:Compiled Sortlen Pad_attribute"},
	"engines":     {"ENGINES", "Engine Support Comment Transactions XA Savepoints"},
	"processlist": {"PROCESSLIST", "Id User Host db Command Time State Info"},
	"status":      {"GLOBAL_STATUS", "Variable_name VARIABLE_VALUE:Value"},
	"variables":   {"SESSION_VARIABLES", "Variable_name VARIABLE_VALUE:Value"},
	"triggers": {"TRIGGERS", `TRIGGER_NAME:Trigger EVENT_MANIPULATION:Event EVENT_OBJECT_TABLE:Table ACTION_STATEMENT:Statement
		ACTION_TIMING:Timing Created sql_mode Definer character_set_client collation_connection DATABASE_COLLATION:Database~Collation`},
	"events": {"EVENTS", `EVENT_SCHEMA:Db EVENT_NAME:Name Definer TIME_ZONE:Time~zone EVENT_TYPE:Type EXECUTE_AT:Execute~at
		INTERVAL_VALUE:Interval~value INTERVAL_FIELD:Interval~field Starts Ends Status Originator character_set_client
		collation_connection DATABASE_COLLATION:Database~Collation`},
	ast.ProcedureStatusStr: routines,
	ast.FunctionStatusStr:  routines,
}

var (
	routines = listing{"ROUTINES", `ROUTINE_SCHEMA:Db ROUTINE_NAME:Name ROUTINE_TYPE:Type ROUTINE_BODY:Language Definer LAST_ALTERED:Modified Created
		Security_type ROUTINE_COMMENT:Comment character_set_client collation_connection DATABASE_COLLATION:Database~Collation`}
	tableStatus = listing{"TABLES", `TABLE_NAME:Name Engine Version Row_format TABLE_ROWS:Rows Avg_row_length Data_length Max_data_length Index_length
		Data_free Auto_increment Create_time Update_time Check_time TABLE_COLLATION:Collation Checksum Create_options TABLE_COMMENT:Comment`}
	briefColumns = listing{"COLUMNS", "COLUMN_NAME:Field COLUMN_TYPE:Type IS_NULLABLE:Null COLUMN_KEY:Key COLUMN_DEFAULT:Default Extra"}
	fullColumns  = listing{"COLUMNS", `COLUMN_NAME:Field COLUMN_TYPE:Type COLLATION_NAME:Collation IS_NULLABLE:Null COLUMN_KEY:Key
		COLUMN_DEFAULT:Default Extra Privileges COLUMN_COMMENT:Comment`}
	indexes = listing{"STATISTICS", `TABLE_NAME:Table Non_unique INDEX_NAME:Key_name Seq_in_index Column_name Collation Cardinality Sub_part Packed
		NULLABLE:Null Index_type Comment Index_comment IS_VISIBLE:Visible Expression`}
)

// Run answers any statement of SHOW but those of warnings.
func Run(ctx *sql.Context, t *txn.Txn, p planner.Planner, n *ast.Show) (Result, error) {
	c, err := t.Catalog(ctx)
	if err != nil {
		return Result{}, err
	}
	s := statement{ctx, t, c, p, n}
	if options := n.ShowTablesOpt; options != nil {
		s.Database, s.Filter = options.DbName, options.Filter
		if options.AsOf != nil {
			return Result{}, supported.Refusal("AS OF")
		}
	}
	if where := cmp.Or(n.ShowIndexFilterOpt, n.ShowCollationFilterOpt); where != nil {
		s.Filter = &ast.ShowFilter{Filter: where}
	}
	if s.Database != "" && !n.Table.IsEmpty() {
		s.Table.DbQualifier = ast.NewTableIdent(s.Database)
	}
	switch kind := strings.ToLower(n.Type); {
	case kind == "databases" || kind == "schemas":
		return s.list(listing{"SCHEMATA", "SCHEMA_NAME:Database"}, s.withPattern("Database"))
	case kind == "tables":
		return s.tables()
	case kind == ast.TableStatusStr:
		return s.listWithin(tableStatus, "")
	case (kind == "columns" || kind == "fields") && n.Full && !n.Extended:
		return s.listOf(fullColumns)
	case (kind == "columns" || kind == "fields") && !n.Extended:
		return s.listOf(briefColumns)
	case kind == ast.IndexStr:
		return s.listOf(indexes)
	case kind == ast.CreateTableStr || kind == ast.CreateViewStr:
		return s.create(kind == ast.CreateViewStr)
	case kind == "create database" || kind == "create schema":
		return s.createDatabase()
	case kind == "variables" && strings.EqualFold(n.Scope, ast.GlobalStr):
		return s.list(listing{"GLOBAL_VARIABLES", listings[kind].columns}, "")
	case listings[kind].table != "":
		return s.list(listings[kind], "")
	}
	return Result{}, supported.Refusal("this form of SHOW " + strings.ToUpper(n.Type))
}

// withPattern returns a heading as it is after LIKE.
func (s statement) withPattern(heading string) string {
	if s.Filter != nil && s.Filter.Filter == nil {
		return heading + " (" + s.Filter.Like + ")"
	}
	return heading
}

func (s statement) tables() (Result, error) {
	l := listing{"TABLES", "TABLE_NAME"}
	if s.Full {
		l.columns += " Table_type"
	}
	return s.listWithin(l, s.withPattern("Tables_in_"+cmp.Or(s.Database, s.ctx.GetCurrentDatabase())))
}

// listWithin lists what there is of the statement's database.
func (s statement) listWithin(l listing, firstHeading string) (Result, error) {
	name := ast.TableName{DbQualifier: ast.NewTableIdent(s.Database)}
	var entries []catalog.Entry
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), name) {
		entries = infoschema.Entries()
	} else {
		database, err := s.catalog.DatabaseOf(s.ctx.GetCurrentDatabase(), name)
		if err != nil {
			return Result{}, err
		}
		entries = s.catalog.Within(database.Name)
	}
	s.ctx = infoschema.Narrow(s.ctx, entries)
	return s.list(l, firstHeading)
}

// listOf lists what there is of the statement's table or view.
func (s statement) listOf(l listing) (Result, error) {
	e, err := s.catalog.Resolve(s.ctx.GetCurrentDatabase(), s.Table)
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), s.Table) {
		e, err = infoschema.Entry(s.Table.Name.String()), nil
	}
	if err == nil && e.View != nil {
		_, err = s.planner.Describe(s.ctx, tree.SelectAll(s.Table))
	}
	if err != nil {
		return Result{}, err
	}
	s.ctx = infoschema.Narrow(s.ctx, []catalog.Entry{e})
	return s.list(l, "")
}

// list selects the rows of a listing that pass the statement's filter. The first heading may be empty, to leave it as it is.
func (s statement) list(l listing, firstHeading string) (result Result, _ error) {
	inner := tree.SelectAll(ast.TableName{DbQualifier: ast.NewTableIdent(sql.InformationSchemaDatabaseName), Name: ast.NewTableIdent(l.table)})
	inner.SelectExprs = nil
	for i, spec := range strings.Fields(l.columns) {
		column, heading, _ := strings.Cut(spec, ":")
		heading = strings.ReplaceAll(cmp.Or(heading, column), "~", " ")
		if i == 0 {
			heading = cmp.Or(firstHeading, heading)
			firstHeading = heading
		}
		inner.SelectExprs = append(inner.SelectExprs, &ast.AliasedExpr{Expr: ast.NewColName(column), As: ast.NewColIdent(heading)})
	}
	query := tree.SelectAll(&ast.Subquery{Select: inner})
	query.From[0].(*ast.AliasedTableExpr).As = ast.NewTableIdent(l.table)
	switch {
	case s.Filter == nil:
	case s.Filter.Filter != nil:
		query.Where = ast.NewWhere(ast.WhereStr, s.Filter.Filter)
	default:
		like := &ast.ComparisonExpr{Operator: ast.LikeStr, Left: ast.NewColName(firstHeading), Right: ast.NewStrVal([]byte(s.Filter.Like))}
		query.Where = ast.NewWhere(ast.WhereStr, like)
	}
	plan, err := s.planner.Plan(s.ctx, query)
	if err != nil {
		return result, err
	}
	result.Schema = plan.Schema(s.ctx)
	err = plan.Each(s.ctx, func(row sql.Row) error {
		result.Rows = append(result.Rows, row)
		return nil
	})
	return result, err
}

// Grants answers SHOW GRANTS.
func Grants(ctx *sql.Context, t *txn.Txn, n *ast.ShowGrants) (Result, error) {
	c, err := t.Catalog(ctx)
	if err != nil {
		return Result{}, err
	}
	account, statements, err := access.ShowGrants(ctx, c, n)
	result := Texts("Grants for " + account.String())
	for _, text := range statements {
		result.Rows = append(result.Rows, sql.Row{text})
	}
	return result, err
}
