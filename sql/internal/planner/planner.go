// Package planner is how statements run queries on the cluster's tables and on information_schema.
package planner

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/information_schema"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/query"
	"github.com/shardd/shardd/sql/internal/infoschema"
	"github.com/shardd/shardd/sql/internal/supported"
)

// Planner plans queries. It is safe for concurrent use.
type Planner struct{ system *infoschema.Database }

// Plan is a query that is ready to be run.
type Plan = query.Plan

// New returns a planner.
func New() Planner {
	p := Planner{&infoschema.Database{Engine: information_schema.NewInformationSchemaDatabase()}}
	p.system.Describe = p.Describe
	return p
}

// Plan plans a query.
func (p Planner) Plan(ctx *sql.Context, statement ast.Statement) (*Plan, error) {
	tree, ok := statement.(ast.SelectStatement)
	if !ok {
		return nil, supported.Refusal("planning a statement that is not a query")
	}
	return query.Bind(ctx, p.system, tree)
}

// Describe returns the columns of a query's result.
func (p Planner) Describe(ctx *sql.Context, statement ast.Statement) (sql.Schema, error) {
	plan, err := p.Plan(ctx, statement)
	if err != nil {
		return nil, err
	}
	return plan.Schema(ctx), nil
}

// Values returns the one row of a query with no FROM, and its columns.
func (p Planner) Values(ctx *sql.Context, tree *ast.Select) (sql.Row, sql.Schema, error) {
	plan, err := p.Plan(ctx, tree)
	if err != nil {
		return nil, nil, err
	}
	values, err := plan.First(ctx)
	return values, plan.Schema(ctx), err
}
