package query

import (
	"iter"
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// subquery is a query within an expression.
type subquery struct {
	relation
	// uses is empty unless the rows can differ between runs.
	uses  uses
	saved savedRows
}

func bindSubquery(s scope, query *ast.Subquery) (*subquery, error) {
	r, err := bindQuery(s.around(), query.Select)
	if err != nil {
		return nil, err
	}
	q := &subquery{relation: r, uses: r.outerUses()}
	s.block.subqueries = append(s.block.subqueries, q)
	s.stateful = append(s.stateful, &q.saved)
	return q, nil
}

// first returns the first rows. Each call must ask for as many.
func (q *subquery) first(env *value.Env, count uint64) [][]value.Value {
	return q.saved.get(env, q.uses, func() iter.Seq[[]value.Value] { return limit{count: count}.apply(q.rows(env)) })
}

// cell returns a column of the subquery's only row.
func (q *subquery) cell(at int) *expr {
	if e := q.substitute(); e != nil {
		return e
	}
	selected := q.fields()[at].typ
	typ := storedType(selected)
	typ.Boolean = selected.Boolean && q.isBareExpression()
	typ.Indirect = typ.Indirect || typ.Kind.Temporal() || typ.Kind == value.KindJSON || typ.Kind == value.KindFloat || selected.Kind == value.KindHex
	return &expr{typ: typ, nullable: true, subquery: q, uses: q.uses, eval: func(env *value.Env) value.Value {
		switch rows := q.first(env, 2); len(rows) {
		case 0:
			return value.Null
		case 1:
			if typ.Kind != selected.Kind {
				return env.Convert(rows[0][at], typ)
			}
			return rows[0][at]
		}
		return env.Fail(sqlerr.SubqueryRows.New())
	}}
}

// isBareExpression reports whether the subquery is SELECT and one expression, which MySQL puts in its place.
func (q *subquery) isBareExpression() bool {
	b, ok := q.relation.(*block)
	if !ok || len(b.items) != 1 || len(b.sources) > 0 || b.having != nil || b.grouping.present() || b.windows.present() {
		return false
	}
	return !slices.ContainsFunc(b.from.conditions, (*condition).hasLeaf)
}

// substitute returns the expression that can stand in the subquery's place, or nil. One that names
// an item of an enclosing query cannot, since it would no longer count as grouped.
func (q *subquery) substitute() *expr {
	if !q.isBareExpression() || q.uses.volatile() || slices.ContainsFunc(q.uses, func(u use) bool { return u.grouped }) {
		return nil
	}
	if b := q.relation.(*block); len(b.from.conditions) == 0 {
		return new(*b.items[0].expr)
	}
	return nil
}

func bindScalarSubquery(s scope, query *ast.Subquery) (*expr, error) {
	q, err := bindSubquery(s, query)
	if err != nil {
		return nil, err
	}
	if len(q.fields()) != 1 {
		return nil, sqlerr.OperandColumns.New(1)
	}
	return q.cell(0), nil
}

// bindRow returns the elements of a row, of a subquery's only row, or of a value alone.
func bindRow(s scope, row ast.Expr) (elements []*expr, _ error) {
	switch t := bare(row).(type) {
	case ast.ValTuple:
		return bindExprs(s, t...)
	case *ast.Subquery:
		q, err := bindSubquery(s, t)
		if err != nil {
			return nil, err
		}
		for at := range q.fields() {
			cell := q.cell(at)
			cell.source = t
			elements = append(elements, cell)
		}
		return elements, nil
	}
	return bindExprs(s, row)
}

// bindSubqueryComparison binds a comparison in which a subquery stands for a value or a row.
// For any other it returns nil.
func bindSubqueryComparison(s scope, c *ast.ComparisonExpr) (*expr, error) {
	spread, found := *c, false
	for _, side := range []*ast.Expr{&spread.Left, &spread.Right} {
		query, ok := bare(*side).(*ast.Subquery)
		if !ok || side == &spread.Right && (c.Operator == ast.InStr || c.Operator == ast.NotInStr) {
			continue
		}
		elements, err := bindRow(s, query)
		if err != nil {
			return nil, err
		}
		if len(elements) > 1 && c.Operator == ast.NullSafeEqualStr { // To MySQL, no row is not a row of NULLs here.
			return nil, supported.Refusal("<=> with a subquery of several columns")
		}
		row := make(ast.ValTuple, len(elements))
		for i, e := range elements {
			row[i] = e.tree()
		}
		*side, found = row, true
		if len(row) == 1 {
			*side = row[0]
		}
	}
	if !found {
		return nil, nil
	}
	return bindExpr(s, &spread)
}

func bindExists(s scope, query *ast.Subquery) (*expr, error) {
	q, err := bindSubquery(s, query)
	if err != nil {
		return nil, err
	}
	switch b, ok := q.relation.(*block); {
	case hasOperand(query.Select, skipsMergedRows): // MySQL may not merge them, though that decides the result.
		return nil, supported.Refusal("OFFSET with DISTINCT or GROUP BY in the subquery of EXISTS")
	case len(s.views) > 0 && hasOperand(query.Select, mayKeepNoRow): // MySQL leaves the clause out of the view.
		return nil, supported.Refusal("OFFSET or LIMIT 0 in the subquery of EXISTS, in a view,")
	case ok && b.limit.offset == 0: // Only whether there is a row matters.
		b.items, b.orderBy, b.limit.count = nil, nil, min(b.limit.count, 1)
	}
	return &expr{typ: value.BooleanType, subquery: q, uses: q.uses, eval: func(env *value.Env) value.Value { return value.Bool(len(q.first(env, 1)) > 0) }}, nil
}

// ownLimit returns that of a query's own clause. One that is invalid has been reported already.
func ownLimit(query ast.SelectStatement) limit {
	var clause *ast.Limit
	switch q := query.(type) {
	case *ast.Select:
		clause = q.Limit
	case *ast.SetOp:
		clause = q.Limit
	}
	l, _ := limitOf(clause)
	return l
}

func mayKeepNoRow(query ast.SelectStatement) bool {
	l := ownLimit(query)
	return l.offset > 0 || l.count == 0
}

func skipsMergedRows(query ast.SelectStatement) bool {
	return ownLimit(query).offset > 0 && hasOperand(query, mergesRows)
}

func mergesRows(query ast.SelectStatement) bool {
	q, ok := query.(*ast.Select)
	return ok && (q.QueryOpts.Distinct || len(q.GroupBy) > 0)
}
