package write

import (
	"cmp"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

// source is the query that finds the rows of an UPDATE or a DELETE. Its first columns are
// the handles of its targets.
type source struct {
	s       *statement
	query   *ast.Select
	tables  []*ast.AliasedTableExpr // of its FROM
	targets []*aliased
}

// aliased is a target, under the name that a statement gives it.
type aliased struct {
	*target
	alias string
	node  *ast.AliasedTableExpr
	// seen is the IDs of the rows that a join has given already.
	seen map[string]bool
}

func newSource(s *statement, query *ast.Select) (*source, error) {
	src := &source{s: s, query: query}
	tree.Inspect(query.From, func(n ast.SQLNode) bool {
		table, ok := n.(*ast.AliasedTableExpr)
		if ok {
			src.tables = append(src.tables, table)
		}
		_, subquery := n.(*ast.Subquery)
		return !ok && !subquery
	})
	switch {
	case query.Limit != nil && query.Limit.Offset != nil:
		return nil, sqlerr.Syntax.New("the LIMIT of an UPDATE or a DELETE cannot have an offset")
	case src.joined() && len(query.OrderBy) > 0:
		return nil, sqlerr.WrongUsage.New("UPDATE", "ORDER BY")
	case src.joined() && query.Limit != nil:
		return nil, sqlerr.WrongUsage.New("UPDATE", "LIMIT")
	}
	for _, order := range query.OrderBy {
		if position, ok := order.Expr.(*ast.SQLVal); ok && position.Type == ast.IntVal {
			return nil, sqlerr.UnknownColumn.New(string(position.Val), "order clause")
		}
	}
	return src, nil
}

func (src *source) joined() bool {
	_, plain := src.query.From[0].(*ast.AliasedTableExpr)
	return len(src.query.From) > 1 || !plain
}

func aliasOf(table *ast.AliasedTableExpr) string {
	name, _ := table.Expr.(ast.TableName)
	return cmp.Or(table.As.String(), name.Name.String())
}

// stored returns the name of a table of the FROM, unless that is the result of a query.
func (src *source) stored(table *ast.AliasedTableExpr) (ast.TableName, bool) {
	name, named := table.Expr.(ast.TableName)
	return name, named && !isCommonTable(src.query.With, name)
}

func isCommonTable(with *ast.With, name ast.TableName) bool {
	return with != nil && name.DbQualifier.IsEmpty() && slices.ContainsFunc(with.Ctes, func(cte *ast.CommonTableExpr) bool {
		return strings.EqualFold(cte.As.String(), name.Name.String())
	})
}

// target makes a table of the FROM one that the statement changes.
func (src *source) target(table *ast.AliasedTableExpr, verb string) (*aliased, error) {
	if at := slices.IndexFunc(src.targets, func(t *aliased) bool { return t.node == table }); at >= 0 {
		return src.targets[at], nil
	}
	name, stored := src.stored(table)
	if !stored {
		return nil, sqlerr.NotUpdatable.New(aliasOf(table), verb)
	}
	t, err := src.s.tables.named(name)
	if err != nil {
		return nil, err
	}
	src.targets = append(src.targets, &aliased{target: t, alias: aliasOf(table), node: table, seen: map[string]bool{}})
	return src.targets[len(src.targets)-1], t.checkSubqueries(src.query)
}

// plan plans the query, with some expressions after the handles.
func (src *source) plan(also ...ast.Expr) (*planner.Plan, error) {
	natural := slices.ContainsFunc(tree.All[*ast.JoinTableExpr](src.query.From), func(j *ast.JoinTableExpr) bool { return strings.HasPrefix(j.Join, "natural") })
	if natural && len(src.targets) > 1 {
		return nil, supported.Refusal("changing two tables of a NATURAL JOIN")
	}
	var selected []ast.Expr
	for _, t := range src.targets {
		name := t.node.Expr.(ast.TableName)
		name.Name = ast.NewTableIdent(name.Name.String() + rows.TargetSuffix)
		t.node.Expr = name
		selected = append(selected, &ast.ColName{Qualifier: ast.TableName{Name: ast.NewTableIdent(t.alias)}, Name: ast.NewColIdent(rows.HandleColumn)})
	}
	src.query.SelectExprs = tree.Select(append(selected, also...)...).SelectExprs
	limited := src.query.Limit != nil
	p, err := src.s.planSource(src)
	scanned := func(t *aliased) bool { return p.Scans(src.s.ctx, t.alias) }
	if err == nil && !limited && settings.On(src.s.ctx.Session, "sql_safe_updates") && slices.ContainsFunc(src.targets, scanned) {
		err = sqlerr.UnsafeUpdate.New()
	}
	return p, err
}

// open returns the row that a selected handle is of, unless there is none, it is gone or
// the statement has had it already.
func (src *source) open(t *aliased, handle value.Value) (_ rows.Stored, ok bool, err error) {
	if handle.IsNull() { // It is of an outer join.
		return rows.Stored{}, false, nil
	}
	row, err := rows.Open(src.s.ctx, t.table, []byte(handle.String()))
	if err != nil || t.seen[string(row.ID)] {
		return row, false, err
	}
	if src.joined() {
		t.seen[string(row.ID)] = true
	}
	return t.writer.Current(src.s.ctx, row)
}
