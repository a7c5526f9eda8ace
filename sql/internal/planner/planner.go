// Package planner is how statements run queries on the cluster's tables and on information_schema.
//
// Code runs on the goroutine of the connection that asks. All connections share one Planner, but
// each Plan and each Cache belongs to one of them.
package planner

import (
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/information_schema"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/query"
	"github.com/shardd/shardd/sql/internal/infoschema"
	"github.com/shardd/shardd/sql/internal/statistics"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// Planner plans queries. It is safe for concurrent use.
type Planner struct{ frontend query.Frontend }

// Plan is a query that is ready to be run.
type Plan = query.Plan

// Cache keeps the plans of one session's queries.
type Cache = query.Cache

// Query is a query that may have a plan in a Cache.
type Query = query.Query

// New returns a planner.
func New(known *statistics.Cache) Planner {
	system := &infoschema.Database{Engine: information_schema.NewInformationSchemaDatabase()}
	p := Planner{query.Frontend{System: system, Statistics: known}}
	system.Describe = p.Describe
	return p
}

// Statistics returns what the plans are made from.
func (p Planner) Statistics() *statistics.Cache { return p.frontend.Statistics }

// Cached is Plan for a session's own query. The caller must release the plan once it has run.
func (p Planner) Cached(ctx *sql.Context, c *Cache, q Query) (*Plan, error) {
	return c.Plan(ctx, p.frontend, q)
}

// Plan plans a query.
func (p Planner) Plan(ctx *sql.Context, statement ast.Statement) (*Plan, error) {
	tree, ok := statement.(ast.SelectStatement)
	if !ok {
		return nil, supported.Refusal("planning a statement that is not a query")
	}
	return p.frontend.Bind(ctx, tree)
}

// PlanForWrite plans a query whose values are to be stored in columns.
func (p Planner) PlanForWrite(ctx *sql.Context, query ast.SelectStatement) (*Plan, error) {
	return p.frontend.BindForWrite(ctx, query)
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
func (p Planner) Values(ctx *sql.Context, tree *ast.Select) ([]value.Value, sql.Schema, error) {
	plan, err := p.Plan(ctx, tree)
	if err != nil {
		return nil, nil, err
	}
	values, err := plan.First(ctx)
	return values, plan.Schema(ctx), err
}
