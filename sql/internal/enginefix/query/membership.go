package query

import (
	"iter"
	"slices"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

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

// bindCompared binds the sides of IN, ANY or ALL, and returns how each of their columns is compared.
func bindCompared(s scope, row ast.Expr, query *ast.Subquery) (left []*expr, q *subquery, comparisons []value.Comparison, err error) {
	if left, err = bindRow(s, row); err != nil {
		return nil, nil, nil, err
	}
	if q, err = bindSubquery(s, query); err != nil {
		return nil, nil, nil, err
	}
	fields := q.fields()
	if len(fields) != len(left) {
		return nil, nil, nil, sqlerr.OperandColumns.New(len(left))
	}
	if hasOperand(query.Select, isLimited) {
		return nil, nil, nil, supported.Refusal("LIMIT in the subquery of IN, ANY or ALL")
	}
	if hasOperand(query.Select, isIntersectOrExcept) { // MySQL may run it for each row, and then gets it wrong.
		return nil, nil, nil, supported.Refusal("INTERSECT or EXCEPT as the subquery of IN, ANY or ALL")
	}
	for i, f := range fields {
		comparisons = append(comparisons, value.NewOperation(s.env, "=").Comparison(left[i].typ, f.typ))
	}
	return left, q, comparisons, nil
}

// hasOperand reports whether a query, or any part of its set operations, passes a test.
func hasOperand(query ast.SelectStatement, test func(ast.SelectStatement) bool) bool {
	query = unwrap(query)
	operation, nested := query.(*ast.SetOp)
	return test(query) || nested && (hasOperand(operation.Left, test) || hasOperand(operation.Right, test))
}

func isLimited(query ast.SelectStatement) bool {
	switch q := query.(type) {
	case *ast.Select:
		return q.Limit != nil
	case *ast.SetOp:
		return q.Limit != nil
	}
	return false
}

func isIntersectOrExcept(query ast.SelectStatement) bool {
	operation, ok := query.(*ast.SetOp)
	if !ok {
		return false
	}
	operator, _ := operatorOf(operation)
	return operator != unionOperator
}

func bindMembership(s scope, row ast.Expr, query *ast.Subquery, negated bool) (*expr, error) {
	left, q, comparisons, err := bindCompared(s, row, query)
	if err != nil {
		return nil, err
	}
	m := &membership{left: left, subquery: q, negated: negated, comparisons: comparisons}
	s.stateful = append(s.stateful, m)
	return &expr{typ: value.BooleanType, nullable: true, subquery: q, membership: m, uses: append(usesOf(left...), q.uses...), eval: m.eval}, nil
}

func (m *membership) eval(env *value.Env) value.Value {
	found, unknown := m.search(env, evalAll(env, m.left))
	if !found && unknown {
		return value.Null
	}
	return value.Bool(found != m.negated)
}

func (m *membership) reset() { m.keys, m.partial = nil, nil }

// search reports whether the subquery has a row, and whether it might but for NULLs.
func (m *membership) search(env *value.Env, wanted []value.Value) (found, unknown bool) {
	if len(m.subquery.uses) > 0 {
		return m.scan(env, wanted, m.subquery.rows(env))
	}
	all := m.subquery.first(env, noLimit.count)
	if slices.ContainsFunc(wanted, value.Value.IsNull) || slices.ContainsFunc(m.comparisons, func(c value.Comparison) bool { return !c.Hashable() }) {
		return m.scan(env, wanted, slices.Values(all))
	}
	if m.keys == nil {
		m.keys = make(map[string]bool, len(all))
		for _, row := range all {
			if slices.ContainsFunc(row, value.Value.IsNull) {
				m.partial = append(m.partial, row)
			} else {
				key := comparedKey(env, m.comparisons, row)
				m.subquery.saved.buffer.charge(env, len(key))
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
