// Package query binds, plans and runs a SELECT, in the place of go-mysql-server.
//
// That engine identifies expressions by their text, compares values by their Go types, and
// has rewrites that change results. Here a query is bound by MySQL's rules, and every
// condition is evaluated as it was written. An index or a hash table only narrows the rows
// that a condition is tried on, so the choice of a plan cannot change a result.
//
// A query goes through three stages:
//
//  1. Binding turns the parser's tree into relations and typed expressions. A scope resolves
//     names, and fromBinder, selectBinder, exprBinder, setBinder and recursionBinder each
//     bind one kind of syntax. Every result lists its uses: what it depends on.
//  2. Planning happens at a block's first run. The estimator prices each access to a table,
//     and joinPlanner picks the order of the tables, which gives a joinPlan.
//  3. Running makes each combination of rows current in turn, and passes it through the
//     block's grouping, windows, select list, sort and limit.
//
// Each table of a FROM has a current row, which expressions read, including those of
// subqueries. A plan therefore serves one goroutine, that of its connection, and one run at a
// time. All three stages run there. Connections share only the Frontend.
package query

import (
	"cmp"
	"iter"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/statistics"
	"github.com/shardd/shardd/sql/internal/value"
)

// relation is a query or a part of one.
type relation interface {
	fields() []field
	// outerUses returns what its rows depend on, other than stored tables.
	outerUses() uses
	// expectedRows plans it, and returns about how many rows one run gives.
	expectedRows(env *value.Env) float64
	// rows yields rows that the caller may keep, but not change. It stops once env has an error.
	rows(env *value.Env) iter.Seq[[]value.Value]
	explain(env *value.Env, out *Explanation)
}

// field describes a column of a relation.
type field struct {
	name     string
	typ      value.Type
	nullable bool
	// origin, unless nil, is the column of a FROM whose values it has.
	origin *column
	// provenance decides how a write converts its values.
	provenance Provenance
}

// Frontend is what the queries of all sessions share. It is safe for concurrent use.
type Frontend struct {
	// System is information_schema.
	System     sql.Database
	Statistics *statistics.Cache
}

// Plan is a bound query. It may be run many times within one statement, and keeps the
// results of its uncorrelated subqueries between runs.
type Plan struct {
	root      relation
	statement *statement
}

// Bind resolves the names and the types in a query. It leaves the tree as it is.
func (f Frontend) Bind(ctx *sql.Context, query ast.SelectStatement) (*Plan, error) {
	return f.bind(ctx, query, ctx.Query(), nil, toReader)
}

// BindForWrite is Bind for a query whose values are to be stored in columns.
func (f Frontend) BindForWrite(ctx *sql.Context, query ast.SelectStatement) (*Plan, error) {
	return f.bind(ctx, query, ctx.Query(), nil, toColumns)
}

func (f Frontend) bind(ctx *sql.Context, query ast.SelectStatement, text string, given parameters, to destination) (*Plan, error) {
	s := &statement{
		ctx: ctx, env: value.NewEnv(ctx), system: f.System, estimator: &estimator{cache: f.Statistics},
		parameters: given, variables: assignedIn(query, text),
	}
	in := enclosing{statement: s, database: ctx.GetCurrentDatabase(), destination: to, text: text}
	root, err := bindQuery(in, query)
	err = cmp.Or(err, s.env.Err())
	if err != nil {
		return nil, cmp.Or(missingTable(in, query), err)
	}
	return &Plan{root, s}, nil
}

// Schema returns the columns of the result.
func (p *Plan) Schema(*sql.Context) sql.Schema { return schemaOf(p.root.fields()) }

// ResultSchema is Schema with the types that a client is told.
func (p *Plan) ResultSchema() sql.Schema { return schemaOf(resultFields(p.root)) }

// Provenances returns the provenance of each column of the result.
func (p *Plan) Provenances() []Provenance {
	fields := p.root.fields()
	all := make([]Provenance, len(fields))
	for at, f := range fields {
		all[at] = f.provenance
	}
	return all
}

func schemaOf(fields []field) sql.Schema {
	schema := make(sql.Schema, len(fields))
	for i, f := range fields {
		schema[i] = &sql.Column{Name: f.name, Type: f.typ.SQL(), Nullable: f.nullable}
		if f.origin == nil {
			continue
		}
		schema[i].Source, schema[i].DatabaseSource = f.origin.source.alias, f.origin.source.database
		if declared := f.origin.declared; declared != nil {
			schema[i].PrimaryKey, schema[i].AutoIncrement = declared.PrimaryKey, declared.AutoIncrement
		}
	}
	return schema
}

// Run runs the query, and gives its rows to take, which may keep them.
func (p *Plan) Run(ctx *sql.Context, take func([]value.Value) error) error {
	env := value.NewEnv(ctx)
	for row := range p.root.rows(env) {
		if stopped(env) {
			break
		}
		if err := take(row); err != nil {
			return err
		}
	}
	return env.Err()
}

// Each is Run that gives values in the form in which they are stored.
func (p *Plan) Each(ctx *sql.Context, take func(sql.Row) error) error {
	env, fields := value.NewEnv(ctx), p.root.fields()
	return p.Run(ctx, func(values []value.Value) error {
		row := make(sql.Row, len(values))
		for i, v := range values {
			row[i] = value.ToEngine(env, v, fields[i].typ)
		}
		if env.Err() != nil {
			return env.Err()
		}
		return take(row)
	})
}

// First runs a query that has one row, and returns that.
func (p *Plan) First(ctx *sql.Context) (first []value.Value, _ error) {
	err := p.Run(ctx, func(row []value.Value) error {
		first = row
		return nil
	})
	return first, err
}

// Defer leaves the items from a position on out of the rows, and returns their evaluators. Each may be
// called while Run's caller has a row. The query must be one SELECT that neither groups nor sorts.
func (p *Plan) Defer(from int) (evaluators []func(*value.Env) value.Value) {
	b := p.root.(*block)
	b.deferred = len(b.items) - from
	for _, item := range b.items[from:] {
		evaluators = append(evaluators, item.expr.eval)
	}
	return evaluators
}

// CheckUngrouped fails if the outermost SELECT has an aggregate or a window function.
func (p *Plan) CheckUngrouped() error {
	switch b, ok := p.root.(*block); {
	case ok && b.windows.present():
		return sqlerr.MisplacedWindow.New()
	case ok && b.grouping.present():
		return sqlerr.MisplacedGroup.New()
	}
	return nil
}

// Scans reports whether the outermost SELECT has a table of this alias that no index narrows.
func (p *Plan) Scans(ctx *sql.Context, alias string) bool {
	b, ok := p.root.(*block)
	if !ok {
		return false
	}
	for r := range b.planned(value.NewEnv(ctx)).join.readers {
		if r.source.alias == alias && !r.firstAccess().narrows() {
			return true
		}
	}
	return false
}

// CountsAll reports whether the query has SQL_CALC_FOUND_ROWS, and so sets FOUND_ROWS itself.
func (p *Plan) CountsAll() bool {
	b, ok := p.root.(*block)
	return ok && b.countsAll
}

// stopped reports whether the statement has failed, or has been interrupted.
func stopped(env *value.Env) bool {
	env.Fail(env.Context().Err())
	return env.Err() != nil
}
