package query

import (
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/dolthub/vitess/go/sqltypes"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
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

// uniteColumns names the columns after the first operand's, and gives them types that suit all.
func (b *setBinder) uniteColumns() error {
	united := make([]field, len(b.operands[0].fields()))
	types := make([][]value.Type, len(united))
	for n, r := range b.operands {
		fields := r.fields()
		if len(fields) != len(united) {
			return sqlerr.DifferentWidths.New()
		}
		for at, f := range fields {
			if n == 0 {
				united[at].name = f.name
			}
			united[at].nullable = united[at].nullable || f.nullable
			types[at] = append(types[at], f.typ)
		}
	}
	for at := range united {
		if b.mayStayEnum(at, types[at]) {
			return supported.Refusal("a set operation of NULL and a choice of an ENUM or a SET")
		}
		united[at].typ = unite(b.in.env, "UNION", types[at])
		if b.staysFixed(at) { // MySQL copies a CHAR as it stores an expression, and only a VARCHAR otherwise.
			united[at].provenance = Computed
		}
	}
	b.columns = united
	return b.in.env.Err()
}

// mayStayEnum reports whether a column is a choice of an ENUM or a SET in one operand, and NULL in
// the others. MySQL then gives it that type again, and so takes its values as numbers by position.
func (b *setBinder) mayStayEnum(at int, types []value.Type) bool {
	present := func(t value.Type) bool { return t.Kind != value.KindNull }
	first := slices.IndexFunc(types, present)
	if first < 0 || slices.ContainsFunc(types[first+1:], present) {
		return false
	}
	only, isBlock := blockOf(b.operands[first])
	return isBlock && scalar.ChoosesEnum(only.items[at].expr.scalar)
}

// staysFixed reports whether MySQL makes a column a CHAR or a BINARY, since no operand has another type.
func (b *setBinder) staysFixed(at int) bool {
	return !slices.ContainsFunc(b.operands, func(r relation) bool {
		selecting, isBlock := blockOf(r)
		if !isBlock {
			return true
		}
		e := selecting.items[at].expr
		return e.typ.Kind != value.KindNull && !scalar.IsFixedWidth(e.operation(), e.typ)
	})
}

// unite returns the type of a column that holds values of several types.
func unite(env *value.Env, operation string, types []value.Type) value.Type {
	present := slices.DeleteFunc(slices.Clone(types), func(t value.Type) bool { return t.Kind == value.KindNull })
	if len(present) == 1 && present[0].Kind == value.KindEnum {
		return present[0]
	}
	trial := env.Trial()
	t := value.NewOperation(trial, operation).Merge(types...)
	if t.Kind == value.KindText {
		value.NewOperation(trial, operation).ComparedText(types...)
	}
	if trial.Err() != nil || t.Kind == value.KindText && t.Coercibility == value.Undecided {
		env.Fail(sqlerr.MixedCollations.New(operation))
	}
	// MySQL spells such a BIT in digits, may clip a YEAR, and pads what goes with a BINARY.
	for _, of := range types {
		padded := of.Declared != nil && of.Declared.Type() == sqltypes.Binary
		differs := func(other value.Type) bool {
			return other.Kind != value.KindNull && (other.Kind != of.Kind || padded && other.Length != of.Length)
		}
		if (of.Kind == value.KindBit || of.Kind == value.KindYear || padded) && slices.ContainsFunc(types, differs) {
			env.Fail(supported.Refusal(operation + " of a BIT, a YEAR or a BINARY with another type"))
		}
		if of.Kind.Approximate() && of.Scale < value.Floating && t.Kind == value.KindText { // MySQL may drop its zeros.
			env.Fail(supported.Refusal(operation + " of text and a FLOAT or a DOUBLE that has a fixed scale"))
		}
	}
	return t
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
