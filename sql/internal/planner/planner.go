// Package planner is how statements use go-mysql-server, which plans and runs queries.
package planner

import (
	"cmp"
	"errors"
	"io"

	sqle "github.com/dolthub/go-mysql-server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/plan"
	"github.com/dolthub/go-mysql-server/sql/planbuilder"
	"github.com/dolthub/go-mysql-server/sql/rowexec"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix"
	"github.com/shardd/shardd/sql/internal/infoschema"
	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// Planner plans queries. It is safe for concurrent use.
type Planner struct{ engine *sqle.Engine }

// New returns a planner of queries on some databases.
func New(databases sql.DatabaseProvider) Planner {
	p := Planner{enginefix.NewEngine(databases)}
	c := p.engine.Analyzer.Catalog
	c.InfoSchema = infoschema.Database{Engine: c.InfoSchema, Describe: p.Describe}
	return p
}

// Plan is a query that can be run once.
type Plan struct {
	planner Planner
	node    sql.Node
	flags   *sql.QueryFlags
}

func (p Planner) bind(ctx *sql.Context, query ast.Statement) (sql.Node, *sql.QueryFlags, error) {
	enginefix.Statement(query)
	return planbuilder.New(ctx, p.engine.Analyzer.Catalog, nil).BindOnly(query, ctx.Query(), nil)
}

// Describe returns the columns of a query's result. It edits the tree.
func (p Planner) Describe(ctx *sql.Context, query ast.Statement) (sql.Schema, error) {
	node, _, err := p.bind(ctx, query)
	if err != nil {
		return nil, err
	}
	return node.Schema(ctx), nil
}

// Plan plans a query. It edits the tree.
func (p Planner) Plan(ctx *sql.Context, query ast.Statement) (*Plan, error) {
	node, flags, err := p.bind(ctx, query)
	if err == nil {
		node, err = p.engine.Analyzer.Analyze(ctx, node, nil, flags)
	}
	return &Plan{p, node, flags}, err
}

// Values returns the one row of a query with no FROM, and its columns.
func (p Planner) Values(ctx *sql.Context, query *ast.Select) (values sql.Row, schema sql.Schema, err error) {
	plan, err := p.Plan(ctx, query)
	if err != nil {
		return nil, nil, err
	}
	err = plan.Each(ctx, func(row sql.Row) error {
		values = row
		return nil
	})
	return values, plan.Schema(ctx), err
}

// Node returns the root of the plan.
func (p *Plan) Node() sql.Node { return p.node }

// Schema returns the columns of the result.
func (p *Plan) Schema(ctx *sql.Context) sql.Schema { return p.node.Schema(ctx) }

// Each runs the plan, and gives its rows to take.
func (p *Plan) Each(ctx *sql.Context, take func(sql.Row) error) (err error) {
	rows, err := p.planner.engine.Analyzer.ExecBuilder.Build(ctx, p.node, nil)
	if err != nil {
		return err
	}
	rows, _, err = rowexec.FinalizeIters(ctx, p.node, p.flags, rows)
	if err != nil {
		return err
	}
	defer func() {
		if closing := rows.Close(ctx); err == nil {
			err = closing
		}
	}()
	for ctx.Err() == nil {
		row, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = take(row)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// CheckUngrouped fails if the expressions that a plan selects hold an aggregate or a window function.
func CheckUngrouped(node sql.Node) error {
	for {
		switch n := node.(type) {
		case *plan.Project:
			node = n.Child
		case *plan.Window:
			return sqlerr.MisplacedWindow.New()
		case *plan.GroupBy:
			return sqlerr.MisplacedGroup.New()
		default:
			return nil
		}
	}
}

// First returns the first row of the plan. Unlike Each, it may be called again.
func (p *Plan) First(ctx *sql.Context) (sql.Row, error) {
	rows, err := p.planner.engine.Analyzer.ExecBuilder.Build(ctx, p.node, nil)
	if err != nil {
		return nil, err
	}
	row, err := rows.Next(ctx)
	return row, cmp.Or(err, rows.Close(ctx))
}
