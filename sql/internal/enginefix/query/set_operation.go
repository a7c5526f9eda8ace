package query

import (
	"iter"
	"math"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/value"
)

type setOperator string

const (
	unionOperator     setOperator = "union"
	intersectOperator setOperator = "intersect"
	exceptOperator    setOperator = "except"
)

func operatorOf(operation *ast.SetOp) (operator setOperator, all bool) {
	name, quantifier, _ := strings.Cut(operation.Type, " ")
	return setOperator(name), quantifier == "all"
}

// setOperation is a UNION, an INTERSECT or an EXCEPT.
type setOperation struct {
	operator    setOperator
	all         bool
	left, right relation
	// nested is set if it is within another query.
	nested bool
	// columns is shared by the operations of one expression, whose operands' rows are all
	// converted to the same types.
	columns *[]field
}

// operand is a query within a set operation.
type operand struct {
	relation
	columns *[]field
}

// setBinder binds one expression of set operations, whose operands all get the same types.
type setBinder struct {
	in       enclosing
	whole    *ast.SetOp
	operands []relation
	columns  []field
}

func bindSetOperation(in enclosing, q *ast.SetOp) (relation, error) {
	b := &setBinder{in: in, whole: q}
	root, err := b.part(q)
	if err != nil {
		return nil, err
	}
	if err := b.uniteColumns(); err != nil {
		return nil, err
	}
	if len(q.OrderBy) == 0 && q.Limit == nil {
		return root, nil
	}
	return b.ordered(root)
}

// part binds an operation or an operand. An operation with clauses of its own is an operand.
func (b *setBinder) part(query ast.SelectStatement) (_ relation, err error) {
	operation, nested := unwrap(query).(*ast.SetOp)
	if nested && operation != b.whole && operation.With != nil && len(b.operands) == 0 { // MySQL lets the later operands name its tables.
		return nil, supported.Refusal("WITH in a set operation that is the first operand of another")
	}
	if !nested || operation != b.whole && (operation.With != nil || operation.Limit != nil || len(operation.OrderBy) > 0) {
		r, err := bindQuery(b.in, query)
		b.operands = append(b.operands, r)
		return operand{r, &b.columns}, err
	}
	op := &setOperation{columns: &b.columns, nested: b.in.nested}
	op.operator, op.all = operatorOf(operation)
	if op.left, err = b.part(operation.Left); err != nil {
		return nil, err
	}
	if op.right, err = b.part(operation.Right); err != nil {
		return nil, err
	}
	if op.operator != unionOperator && op.all && b.in.nested { // MySQL gives other rows there than it does for the same query alone.
		return nil, supported.Refusal("INTERSECT ALL or EXCEPT ALL within another query")
	}
	// MySQL keeps the counts of such an operation from one run to the next, and so gives wrong rows.
	if op.operator != unionOperator && !op.outerUses().withoutKind(useVolatile).constant() {
		return nil, supported.Refusal("INTERSECT or EXCEPT that names a column of an enclosing query")
	}
	return op, nil
}

// ordered selects everything from a set operation, with its ORDER BY and its LIMIT.
func (b *setBinder) ordered(result relation) (relation, error) {
	q := b.whole
	for _, order := range q.OrderBy {
		if name, ok := order.Expr.(*ast.ColName); ok && !name.Qualifier.IsEmpty() {
			return nil, sqlerr.QualifiedOrder.New(name.Qualifier.Name.String())
		}
	}
	s := scope{enclosing: b.in, block: newBlock(b.in.statement)}
	s.nested = true
	from, err := fromBinder{s}.add(sourceOf(result, ""))
	if err != nil {
		return nil, err
	}
	all := tree.Select()
	all.SelectExprs, all.OrderBy, all.Limit = ast.SelectExprs{&ast.StarExpr{}}, q.OrderBy, q.Limit
	if first, ok := firstSelect(q); ok {
		all.QueryOpts.SQLCalcFoundRows = first.QueryOpts.SQLCalcFoundRows
	}
	s.namespace, s.block.from = from.namespace, from.group
	return s.block, selectBinder{scope: s, block: s.block, query: all, ofSetOperation: true}.bind()
}

func firstSelect(query ast.SelectStatement) (*ast.Select, bool) {
	if operation, ok := unwrap(query).(*ast.SetOp); ok {
		return firstSelect(operation.Left)
	}
	first, ok := unwrap(query).(*ast.Select)
	return first, ok
}

func (o operand) fields() []field { return *o.columns }

func (o operand) rows(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		for row := range o.relation.rows(env) {
			row = convertRow(env, row, *o.columns)
			if !fitsTemporaryTable(env, row) || !yield(row) {
				return
			}
		}
	}
}

func convertRow(env *value.Env, row []value.Value, to []field) []value.Value {
	converted := make([]value.Value, len(row))
	for i, v := range row {
		converted[i] = env.Convert(v, to[i].typ).Shown()
		if t := to[i].typ; t.Kind.Approximate() && t.Scale < value.Floating && !v.IsNull() {
			converted[i] = env.Convert(value.Double(roundToScale(env.Float(v), t.Scale)), t)
		}
	}
	return converted
}

// roundToScale rounds a float as a column with a fixed scale does.
func roundToScale(f float64, scale int) float64 {
	whole, unit := math.Floor(f), math.Pow10(scale)
	return whole + math.RoundToEven((f-whole)*unit)/unit
}

func (o *setOperation) fields() []field { return *o.columns }

func (o *setOperation) outerUses() uses {
	return slices.Concat(o.left.outerUses(), o.right.outerUses())
}

func (o *setOperation) expectedRows(env *value.Env) float64 {
	if o.operator == unionOperator {
		return o.left.expectedRows(env) + o.right.expectedRows(env)
	}
	return o.left.expectedRows(env)
}

func (o *setOperation) rows(env *value.Env) iter.Seq[[]value.Value] {
	if o.operator == unionOperator {
		return o.union(env)
	}
	return o.matched(env)
}

func (o *setOperation) union(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		seen := rowCounts{buffer: new(buffer)}
		defer seen.buffer.Release()
		for _, r := range o.unionOperands(o.all, nil) {
			for row := range r.rows(env) {
				if (o.all || seen.add(env, row) == 1) && !yield(row) {
					return
				}
			}
		}
	}
}

// unionOperands appends the operands of o and of the unions within it that can be done at once.
func (o *setOperation) unionOperands(all bool, operands []relation) []relation {
	for _, side := range []relation{o.left, o.right} {
		if inner, ok := side.(*setOperation); ok && inner.operator == unionOperator && (inner.all || !all) {
			operands = inner.unionOperands(all, operands)
		} else {
			operands = append(operands, side)
		}
	}
	return operands
}
