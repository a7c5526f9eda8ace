// Package query replaces go-mysql-server's binding and evaluation of SELECT.
//
// The engine identifies expressions by their text, compares values by their Go types, and
// has rewrites that change results. Here a query is bound by MySQL's rules, and every
// condition is evaluated as it was written. An index or a hash table only narrows the rows
// that a condition is tried on, so the choice of a plan cannot change a result. The engine
// parses the query, and its optimizer searches for the order of the joins.
//
// Each table of a FROM has a current row, which expressions read, including those of
// subqueries. A plan therefore serves one goroutine, and one run at a time.
package query

import (
	"iter"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// relation is a query or a part of one.
type relation interface {
	fields() []field
	// rows yields rows that the caller may keep, but not change. It stops once env has an error.
	rows(env *value.Env) iter.Seq[[]value.Value]
	explain(env *value.Env, out *outline)
}

// field describes a column of a relation.
type field struct {
	name     string
	typ      value.Type
	nullable bool
	// origin, unless nil, is the column of a FROM whose values it has.
	origin *column
}

// Plan is a bound query. It may be run many times within one statement, and keeps the
// results of its uncorrelated subqueries between runs.
type Plan struct{ root relation }

// Bind resolves the names and the types in a query. It leaves the tree as it is. The system
// database is information_schema.
func Bind(ctx *sql.Context, system sql.Database, query ast.SelectStatement) (*Plan, error) {
	b := newBinder(ctx, system)
	root, err := b.query(enclosing{database: ctx.GetCurrentDatabase()}, query)
	if err == nil {
		err = b.env.Err()
	}
	if err != nil {
		return nil, err
	}
	return &Plan{root}, nil
}

// Schema returns the columns of the result.
func (p *Plan) Schema(*sql.Context) sql.Schema {
	fields := p.root.fields()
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
func (p *Plan) First(ctx *sql.Context) (first sql.Row, _ error) {
	err := p.Each(ctx, func(row sql.Row) error {
		first = row
		return nil
	})
	return first, err
}

// CheckUngrouped fails if the outermost SELECT has an aggregate or a window function.
func (p *Plan) CheckUngrouped() error {
	switch b, ok := p.root.(*block); {
	case ok && len(b.windows) > 0:
		return sqlerr.MisplacedWindow.New()
	case ok && b.grouped():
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
	b.plan(value.NewEnv(ctx))
	return slices.ContainsFunc(b.sources, func(s *source) bool { return s.alias == alias && !s.reader.access.narrows() })
}

// CountsAll reports whether the query has SQL_CALC_FOUND_ROWS, and so sets FOUND_ROWS itself.
func (p *Plan) CountsAll() bool {
	b, ok := p.root.(*block)
	return ok && b.countsAll
}

// Explain returns the lines of an outline of the plan.
func (p *Plan) Explain(ctx *sql.Context) ([]string, error) {
	env := value.NewEnv(ctx)
	var out outline
	p.root.explain(env, &out)
	return out.lines, env.Err()
}

// stopped reports whether the statement has failed, or has been interrupted.
func stopped(env *value.Env) bool {
	env.Fail(env.Context().Err())
	return env.Err() != nil
}
