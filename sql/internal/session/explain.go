package session

import (
	"cmp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/show"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// explain answers EXPLAIN in MySQL's table, or as an outline for FORMAT=TREE and ANALYZE.
func explain(ctx *sql.Context, p planner.Planner, n *ast.Explain) (show.Result, error) {
	format := strings.ToUpper(n.ExplainFormat)
	outlined := n.Analyze || format == "TREE"
	query, err := explainedQuery(n)
	if err != nil {
		return show.Result{}, err
	}
	if n.Plan || !outlined && format != "" && format != "TRADITIONAL" {
		return show.Result{}, supported.Refusal("this format of EXPLAIN")
	}
	plan, err := p.Plan(ctx, query)
	if err != nil {
		return show.Result{}, err
	}
	explanation, err := plan.Explain(ctx, n.Analyze)
	if err != nil {
		return show.Result{}, err
	}
	if outlined {
		return show.Result{Schema: sql.Schema{{Name: "EXPLAIN", Type: types.LongText}}, Rows: []sql.Row{{strings.Join(explanation.Lines, "\n")}}}, nil
	}
	result := show.Texts("id", "select_type", "table", "partitions", "type", "possible_keys", "key", "key_len", "ref", "rows", "filtered", "Extra")
	for name, typ := range map[string]sql.Type{"id": types.Uint64, "rows": types.Uint64, "filtered": types.Float64} {
		result.Schema[result.Schema.IndexOfColName(name)].Type = typ
	}
	for _, t := range explanation.Tables {
		result.Rows = append(result.Rows, sql.Row{
			uint64(t.Select), t.Role, unlessZero(t.Table), nil, unlessZero(t.Type), unlessZero(t.PossibleKeys), unlessZero(t.Key), nil, nil,
			unlessZero(uint64(min(t.Rows, 1<<62))), nil, unlessZero(strings.Join(t.Extra, "; ")),
		})
	}
	return result, nil
}

// unlessZero returns a value of a row, which is NULL in the place of a zero.
func unlessZero[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

// explainedQuery returns a query, or the one that finds the rows of an UPDATE or a DELETE.
func explainedQuery(n *ast.Explain) (ast.SelectStatement, error) {
	if query, ok := n.Statement.(ast.SelectStatement); ok {
		return query, nil
	}
	found := tree.Select(&ast.NullVal{})
	switch s := n.Statement.(type) {
	case *ast.Update:
		found.With, found.From, found.Where, found.OrderBy, found.Limit = s.With, s.TableExprs, s.Where, s.OrderBy, s.Limit
	case *ast.Delete:
		found.With, found.From, found.Where, found.OrderBy, found.Limit = s.With, s.TableExprs, s.Where, s.OrderBy, s.Limit
	}
	if found.From == nil || n.Analyze {
		return nil, supported.Refusal("EXPLAIN of this statement")
	}
	return found, nil
}

// analyze answers ANALYZE TABLE.
func analyze(ctx *sql.Context, t *txn.Txn, p planner.Planner, n *ast.Analyze) (show.Result, error) {
	result := show.Texts("Table", "Op", "Msg_type", "Msg_text")
	if n.Action != "" {
		return result, supported.Refusal("a histogram of a column")
	}
	definitions, err := t.Catalog(ctx)
	if err != nil {
		return result, err
	}
	for _, name := range n.Tables {
		database := cmp.Or(name.DbQualifier.String(), ctx.GetCurrentDatabase())
		report := func(kind, text string) {
			result.Rows = append(result.Rows, sql.Row{database + "." + name.Name.String(), "analyze", kind, text})
		}
		entry, err := definitions.Resolve(ctx.GetCurrentDatabase(), name)
		if err == nil && entry.Table == nil {
			err = sqlerr.WrongObject.New(database, name.Name.String(), "BASE TABLE")
		}
		switch {
		case sqlerr.NoDatabase.Is(err):
			return result, err
		case err != nil:
			report("Error", sqlerr.From(err).Message)
			report("status", "Operation failed")
			continue
		}
		if err := p.Statistics().Analyze(ctx, entry.Table); err != nil {
			return result, err
		}
		report("status", "OK")
	}
	return result, nil
}
