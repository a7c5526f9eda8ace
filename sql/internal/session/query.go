package session

import (
	"strconv"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// query runs a SELECT, or explains one.
func (e *executor) query(ctx *sql.Context, statement ast.Statement, out Output) error {
	if explain, ok := statement.(*ast.Explain); ok {
		return e.explain(ctx, explain, out)
	}
	e.limitRows(statement)
	plan, err := e.planner.Plan(ctx, statement)
	if err != nil {
		return err
	}
	if into := statement.(ast.SelectStatement).GetInto(); into != nil {
		return e.selectInto(ctx, plan, into.Variables, out)
	}
	var found int64
	out.Columns(ctx, plan.Schema(ctx))
	err = plan.Run(ctx, func(row []value.Value) error {
		found++
		return out.Row(ctx, row)
	})
	if err != nil {
		return err
	}
	e.state.GetLastQueryInfo().RowCount.Store(-1)
	if !plan.CountsAll() {
		e.state.GetLastQueryInfo().FoundRows.Store(found)
	}
	return nil
}

// selectInto sets user variables from a query's one row.
func (e *executor) selectInto(ctx *sql.Context, plan *planner.Plan, variables ast.Variables, out Output) error {
	const warnNoData = 1329
	schema := plan.Schema(ctx)
	if len(variables) != len(schema) {
		return sqlerr.DifferentWidths.New()
	}
	var only sql.Row
	err := plan.Each(ctx, func(row sql.Row) error {
		if only != nil {
			return sqlerr.TooManyRows.New()
		}
		only = row
		return nil
	})
	if err != nil {
		return err
	}
	for i, v := range only {
		name, isUserVariable := strings.CutPrefix(variables[i].String(), "@")
		if !isUserVariable {
			return sqlerr.UndeclaredVariable.New(name)
		}
		held, t, err := heldValue(ctx, v, schema[i].Type)
		if err == nil {
			err = e.state.SetUserVariable(ctx, name, held, t)
		}
		if err != nil {
			return err
		}
	}
	result := types.OkResult{RowsAffected: 1}
	if only == nil {
		result.RowsAffected = 0
		ctx.Warn(warnNoData, "No data - zero rows fetched, selected, or processed")
	}
	e.state.GetLastQueryInfo().RowCount.Store(int64(result.RowsAffected))
	out.OK(result)
	return nil
}

// explain answers in the one form that MySQL calls TREE.
func (e *executor) explain(ctx *sql.Context, n *ast.Explain, out Output) error {
	if _, query := n.Statement.(ast.SelectStatement); !query || n.Analyze || !strings.EqualFold(n.ExplainFormat, ast.TreeStr) {
		return supported.Refusal("EXPLAIN, other than EXPLAIN FORMAT=TREE of a query,")
	}
	plan, err := e.planner.Plan(ctx, n.Statement)
	if err != nil {
		return err
	}
	lines, err := plan.Explain(ctx)
	if err != nil {
		return err
	}
	out.Columns(ctx, sql.Schema{{Name: "EXPLAIN", Type: types.LongText}})
	return out.Row(ctx, []value.Value{value.Text(strings.Join(lines, "\n"), collation.Default)})
}

// describe returns the columns of a query's result, or nil for any other statement.
func (e *executor) describe(ctx *sql.Context, statement ast.Statement) (sql.Schema, error) {
	if query, ok := statement.(ast.SelectStatement); !ok || query.GetInto() != nil {
		return nil, nil
	}
	return e.planner.Describe(ctx, statement)
}

// limitRows gives sql_select_limit to a query that has no limit of its own.
func (e *executor) limitRows(statement ast.Statement) {
	most := settings.Number(e.state, "sql_select_limit")
	if most > 1<<62 {
		return
	}
	limit := &ast.Limit{Rowcount: ast.NewIntVal(strconv.AppendUint(nil, most, 10))}
	switch n := statement.(type) {
	case *ast.Select:
		if n.Limit == nil {
			n.Limit = limit
		}
	case *ast.SetOp:
		if n.Limit == nil {
			n.Limit = limit
		}
	}
}
