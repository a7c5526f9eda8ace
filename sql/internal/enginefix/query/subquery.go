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
	uses uses
	// saved has the rows that were wanted, once they have been read, unless they can differ.
	saved    [][]value.Value
	complete bool
	buffer   buffer
}

func (b *binder) subquery(s scope, tree *ast.Subquery) (*subquery, error) {
	if q := b.subqueries[tree]; q != nil {
		b.uses = append(b.uses, q.uses...)
		return q, nil
	}
	mark := len(b.uses)
	r, err := b.query(s.around(), tree.Select)
	if err != nil {
		return nil, err
	}
	if b.subqueries == nil {
		b.subqueries = map[*ast.Subquery]*subquery{}
	}
	b.subqueries[tree] = &subquery{relation: r, uses: b.since(mark)}
	return b.subqueries[tree], nil
}

// first returns the first rows. Each call must ask for as many.
func (q *subquery) first(env *value.Env, count uint64) [][]value.Value {
	if !q.complete {
		q.saved = q.buffer.collect(env, limit{count: count}.apply(q.rows(env)))
		q.complete = len(q.uses) == 0 && env.Err() == nil
	}
	return q.saved
}

// cell returns a column of the subquery's only row.
func (q *subquery) cell(at int) *expr {
	return &expr{typ: storedType(q.fields()[at].typ), nullable: true, uses: q.uses, eval: func(env *value.Env) value.Value {
		switch rows := q.first(env, 2); len(rows) {
		case 0:
			return value.Null
		case 1:
			return rows[0][at]
		}
		return env.Fail(sqlerr.SubqueryRows.New())
	}}
}

func (b *binder) scalarSubquery(s scope, tree *ast.Subquery) (*expr, error) {
	q, err := b.subquery(s, tree)
	if err != nil {
		return nil, err
	}
	if len(q.fields()) != 1 {
		return nil, sqlerr.OperandColumns.New(1)
	}
	return q.cell(0), nil
}

// row returns the elements of a row, of a subquery's only row, or of a value alone.
func (b *binder) row(s scope, tree ast.Expr) (elements []*expr, _ error) {
	switch t := bare(tree).(type) {
	case ast.ValTuple:
		return b.expressions(s, t...)
	case *ast.Subquery:
		q, err := b.subquery(s, t)
		if err != nil {
			return nil, err
		}
		for at := range q.fields() {
			elements = append(elements, q.cell(at))
		}
		return elements, nil
	}
	return b.expressions(s, tree)
}

// rowComparison binds a comparison in which a subquery stands for a row, or returns nil.
func (b *binder) rowComparison(s scope, c *ast.ComparisonExpr) (*expr, error) {
	spread := *c
	for _, side := range []*ast.Expr{&spread.Left, &spread.Right} {
		tree, ok := bare(*side).(*ast.Subquery)
		if !ok {
			continue
		}
		elements, err := b.row(s, tree)
		if err != nil {
			return nil, err
		}
		if len(elements) > 1 {
			tuple := make(ast.ValTuple, len(elements))
			for i, e := range elements {
				tuple[i] = e.tree()
			}
			*side = tuple
		}
	}
	if isRow(spread.Left) == isRow(c.Left) && isRow(spread.Right) == isRow(c.Right) {
		return nil, nil
	}
	return b.expression(s, &spread)
}

func isRow(tree ast.Expr) bool {
	_, ok := bare(tree).(ast.ValTuple)
	return ok
}

func (b *binder) exists(s scope, tree *ast.Subquery) (*expr, error) {
	q, err := b.subquery(s, tree)
	if err != nil {
		return nil, err
	}
	if blk, ok := q.relation.(*block); ok && blk.limit.offset == 0 { // Only the number of rows matters.
		blk.items, blk.orderBy, blk.limit.count = nil, nil, min(blk.limit.count, 1)
	}
	return &expr{typ: value.BooleanType, eval: func(env *value.Env) value.Value { return value.Bool(len(q.first(env, 1)) > 0) }}, nil
}

// membership is IN with a subquery.
type membership struct {
	left        []*expr
	subquery    *subquery
	negated     bool
	comparisons []value.Comparison
	// For a subquery whose rows cannot differ, keys has those with no NULL, and partial the others.
	keys    map[string]bool
	partial [][]value.Value
}

func (b *binder) in(s scope, c *ast.ComparisonExpr, tree *ast.Subquery) (*expr, error) {
	left, err := b.row(s, c.Left)
	if err != nil {
		return nil, err
	}
	q, err := b.subquery(s, tree)
	if err != nil {
		return nil, err
	}
	fields := q.fields()
	if len(fields) != len(left) {
		return nil, sqlerr.OperandColumns.New(len(left))
	}
	if blk, ok := q.relation.(*block); ok && blk.limit != noLimit {
		return nil, supported.Refusal("LIMIT in the subquery of IN")
	}
	m := &membership{left: left, subquery: q, negated: c.Operator == ast.NotInStr}
	for i, f := range fields {
		m.comparisons = append(m.comparisons, value.NewOperation(b.env, "=").Comparison(left[i].typ, f.typ))
	}
	return &expr{typ: value.BooleanType, nullable: true, membership: m, eval: func(env *value.Env) value.Value {
		found, unknown := m.search(env, evalAll(env, m.left))
		if !found && unknown {
			return value.Null
		}
		return value.Bool(found != m.negated)
	}}, nil
}

// search reports whether the subquery has a row, and whether it might but for NULLs.
func (m *membership) search(env *value.Env, wanted []value.Value) (found, unknown bool) {
	if len(m.subquery.uses) > 0 {
		return m.scan(env, wanted, m.subquery.rows(env))
	}
	all := m.subquery.first(env, noLimit.count)
	if slices.ContainsFunc(wanted, value.Value.IsNull) {
		return m.scan(env, wanted, slices.Values(all))
	}
	if m.keys == nil {
		m.keys = make(map[string]bool, len(all))
		for _, row := range all {
			if slices.ContainsFunc(row, value.Value.IsNull) {
				m.partial = append(m.partial, row)
			} else {
				key := comparedKey(env, m.comparisons, row)
				m.subquery.buffer.charge(env, len(key))
				m.keys[key] = true
			}
		}
	}
	if m.keys[comparedKey(env, m.comparisons, wanted)] {
		return true, false
	}
	return m.scan(env, wanted, slices.Values(m.partial))
}

func (m *membership) scan(env *value.Env, wanted []value.Value, rows iter.Seq[[]value.Value]) (found, unknown bool) {
	// No row can be found by a NULL, and none is found among rows that each have one.
	hopeless := slices.ContainsFunc(wanted, value.Value.IsNull) || m.keys != nil
	for row := range rows {
		differs, nulls := false, false
		for i, c := range m.comparisons {
			if wanted[i].IsNull() || row[i].IsNull() {
				nulls = true
			} else if c.Compare(env, wanted[i], row[i]) != 0 {
				differs = true
			}
		}
		if !differs && (!nulls || hopeless) {
			return !nulls, nulls
		}
		unknown = unknown || !differs
	}
	return false, unknown
}

// comparedKey returns what is the same for rows that some comparisons hold equal.
func comparedKey(env *value.Env, comparisons []value.Comparison, row []value.Value) string {
	var room [64]byte
	key := room[:0]
	for i, c := range comparisons {
		key = c.AppendKey(env, key, row[i])
	}
	return string(key)
}
