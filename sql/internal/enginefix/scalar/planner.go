package scalar

import (
	"math"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/expression"
	"github.com/dolthub/go-mysql-server/sql/transform"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// The engine's planner chooses indexes and joins only for its own comparisons, and assumes that
// an index or a hash table orders values as they compare. So a condition takes the engine's form
// just where that holds: both sides are alike, or one is a constant that has been converted,
// exactly, to the type of the other. Correct puts this package's evaluation back.

var engineComparisons = map[string]func(a, b sql.Expression) sql.Expression{
	"=":   func(a, b sql.Expression) sql.Expression { return expression.NewEquals(a, b) },
	"<>":  func(a, b sql.Expression) sql.Expression { return expression.NewNot(expression.NewEquals(a, b)) },
	"<":   func(a, b sql.Expression) sql.Expression { return expression.NewLessThan(a, b) },
	"<=":  func(a, b sql.Expression) sql.Expression { return expression.NewLessThanOrEqual(a, b) },
	">":   func(a, b sql.Expression) sql.Expression { return expression.NewGreaterThan(a, b) },
	">=":  func(a, b sql.Expression) sql.Expression { return expression.NewGreaterThanOrEqual(a, b) },
	"<=>": func(a, b sql.Expression) sql.Expression { return expression.NewNullSafeEquals(a, b) },
}

// ForPlanner returns a comparison in the engine's form, or else as it is.
func ForPlanner(ctx *sql.Context, condition sql.Expression) sql.Expression {
	c, ok := condition.(*call)
	if !ok || len(c.args) == 0 {
		return condition
	}
	b := &binder{Env: value.NewEnv(ctx).Trial(), name: c.function.Name, args: c.args}
	var planned sql.Expression
	switch x := c.args[0]; {
	case c.constant:
	case b.name == "IS NULL" && x.column():
		planned = expression.NewIsNull(x.expr)
	case b.name == "IS NOT NULL" && x.column():
		planned = expression.DefaultExpressionFactory.NewIsNotNull(x.expr)
	case b.name == "LIKE" || b.name == "LIKE ESCAPE":
		planned = b.likeRange(c)
	case b.name == "BETWEEN":
		planned = b.plannedRange()
	case b.name == "IN":
		planned = b.plannedList()
	case engineComparisons[b.name] != nil:
		planned = b.plannedComparison(b.name, x, c.args[1], b.NewComparison(b.name, x.Type, c.args[1].Type))
	}
	if planned == nil || b.Err() != nil {
		return c
	}
	return planned
}

func (b *binder) plannedComparison(operator string, x, y operand, c value.Comparison) sql.Expression {
	left, right, equality := x.expr, y.expr, operator == "=" || operator == "<>" || operator == "<=>"
	switch {
	case y.constant:
		right = b.bound(x, y, c, equality)
	case x.constant:
		left = b.bound(y, x, c, equality)
	case !Alike(x.Type, y.Type) || x.Kind == value.KindEnum && !equality || x.raw() || y.raw():
		return nil
	}
	if left == nil || right == nil {
		return nil
	}
	return engineComparisons[operator](left, right)
}

// raw reports whether o's value may lose something in the engine's form.
func (o operand) raw() bool {
	c, ok := o.expr.(*call)
	return ok && (c.raw || o.Kind == value.KindDecimal || o.Kind.Dated())
}

func (b *binder) plannedRange() sql.Expression {
	if b.args[0].constant {
		return nil
	}
	c := b.jointComparison(b.args...)
	if slices.ContainsFunc(b.args[1:], func(o operand) bool { return b.NewComparison(b.name, b.args[0].Type, o.Type) != c }) {
		return nil
	}
	low, high := b.plannedComparison(">=", b.args[0], b.args[1], c), b.plannedComparison("<=", b.args[0], b.args[2], c)
	if low == nil || high == nil || !b.args[0].column() {
		return nil
	}
	return expression.NewAnd(low, high)
}

func (b *binder) plannedList() sql.Expression {
	x, items := b.args[0], make(expression.Tuple, len(b.args)-1)
	if x.constant {
		return nil
	}
	for i, c := range b.comparisonsWith(x, b.args[1:]) {
		if items[i] = b.bound(x, b.args[i+1], c, true); items[i] == nil {
			return nil
		}
	}
	if len(items) == 1 {
		return expression.NewEquals(x.expr, items[0])
	}
	return expression.NewInTuple(x.expr, items)
}

// Alike reports whether values of two types are equal, and in order, just when they would be as
// values of either type.
func Alike(a, b value.Type) bool {
	switch {
	case a.Kind == value.KindEnum && b.Kind == value.KindEnum:
		return a.Declared.Equals(b.Declared)
	case a.Kind == value.KindText:
		return b.Kind == a.Kind && a.Collation == b.Collation
	case a.Kind == value.KindInt || a.Kind == value.KindUint:
		return b.Kind == value.KindInt || b.Kind == value.KindUint
	}
	return a.Kind == b.Kind && a.Scale == b.Scale && (a.Kind.Numeric() || a.Kind.Temporal())
}

// bound returns a constant as a literal that an index of x can be searched for, or nil if no
// such literal compares with x's values as the constant does.
func (b *binder) bound(x, o operand, c value.Comparison, equality bool) sql.Expression {
	v, ok := b.known(o)
	if !ok || v.IsNull() || x.raw() {
		return nil
	}
	v = c.Operand(b.Env, v)
	t := x.Type
	switch {
	case x.Kind == value.KindText && c.Collation == x.Collation:
		t = value.TextType(x.Collation, value.Coercible, value.MaxLength)
	case x.Kind.Dated() && c.As == value.KindDateTime && v.DateTime().Complete():
		t = value.TemporalType(value.KindDateTime, value.MaxFraction)
	case x.Kind == value.KindTime && c.As == value.KindTime:
		t = value.TemporalType(value.KindTime, value.MaxFraction)
	case x.Kind.Approximate() && x.Scale == value.Floating && c.As == value.KindDouble:
		t = value.DoubleType
	case x.Kind.Exact() && c.As.Numeric():
		if v, t, ok = b.exactBound(x.Type, v); !ok {
			return nil
		}
	case equality && c.Collation == x.Collation && types.IsEnum(x.Declared):
		member := b.Assign(v, value.Column{Type: t}, 0)
		if c.Compare(b.Env, member, v) != 0 || member.String() == "" {
			return nil
		}
		v = member
	default:
		return nil
	}
	return expression.NewLiteral(b.ToEngine(v, t), t.SQL())
}

// exactBound is bound for an integer or a decimal. Doubles tell apart numbers of up to 15 digits.
func (b *binder) exactBound(x value.Type, v value.Value) (_ value.Value, _ value.Type, ok bool) {
	const doubleDigits = 15
	if v.Kind() == value.KindDouble && math.Abs(b.Float(v)) >= math.Pow10(doubleDigits-x.Scale) {
		return v, x, false
	}
	d := b.Decimal(v)
	if x.Kind == value.KindDecimal {
		if v.Kind() != value.KindDouble {
			x = value.DecimalType(value.MaxPrecision-value.MaxScale, value.MaxScale)
		}
		rounded, fits := value.Clamp(d, x)
		return value.Decimal(rounded), x, fits && rounded.Cmp(d) == 0
	}
	x.Declared = x.SQL()
	stored := b.Assign(value.Decimal(d), value.Column{Type: x}, 0)
	return stored, x, b.Decimal(stored).Cmp(d) == 0
}

// Correct returns this package's evaluation of one of the engine's comparisons, whether
// ForPlanner or the engine made it. It returns any other expression as it is.
func Correct(ctx *sql.Context, e sql.Expression) (sql.Expression, transform.TreeIdentity, error) {
	var name string
	switch e.(type) {
	case *expression.Equals:
		name = "="
	case *expression.NullSafeEquals:
		name = "<=>"
	case *expression.LessThan:
		name = "<"
	case *expression.LessThanOrEqual:
		name = "<="
	case *expression.GreaterThan:
		name = ">"
	case *expression.GreaterThanOrEqual:
		name = ">="
	case *expression.InTuple, *expression.HashInTuple:
		name = "IN"
	default:
		return e, transform.SameTree, nil
	}
	original := e.(expression.Comparer)
	args := []sql.Expression{original.Left(), original.Right()}
	if list, ok := args[1].(expression.Tuple); ok && name == "IN" {
		args = append(args[:1], list...)
	}
	if slices.ContainsFunc(args, func(arg sql.Expression) bool { return types.IsTuple(arg.Type(ctx)) }) {
		return e, transform.SameTree, nil // the keys of a join
	}
	c, err := bind(ctx, supported.Scalar(name), args...)
	if err != nil {
		return nil, transform.SameTree, err
	}
	return &corrected{c, original}, transform.NewTree, nil
}

// corrected is a comparison that a merge join can still take apart.
type corrected struct {
	*call
	original expression.Comparer
}

var _ expression.Comparer = (*corrected)(nil)

func (c *corrected) Left() sql.Expression  { return c.original.Left() }
func (c *corrected) Right() sql.Expression { return c.original.Right() }

// Compare orders the sides as their indexes do.
func (c *corrected) Compare(ctx *sql.Context, row sql.Row) (int, error) {
	f := newFrame(value.NewEnv(ctx), row)
	a, b := f.eval(c.args[0]), f.eval(c.args[1])
	if f.Err() == nil && (a.IsNull() || b.IsNull()) {
		return 0, expression.ErrNilOperand.New()
	}
	return value.Compare(a, b), f.Err()
}

func (c *corrected) Children() []sql.Expression { return c.original.Children() }

func (c *corrected) WithChildren(ctx *sql.Context, children ...sql.Expression) (sql.Expression, error) {
	e, err := c.original.WithChildren(ctx, children...)
	if err != nil {
		return nil, err
	}
	e, _, err = Correct(ctx, e)
	return e, err
}
