package query

import (
	"math"
	"slices"
	"strings"

	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/enginefix/scalar"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// sumDigits is how many more digits a sum has than its terms.
const sumDigits = 22

// aggregateCall is an aggregate function with its arguments, for groups or for a window.
type aggregateCall struct {
	name      string
	arguments []*expr
	// required is how many of the first arguments must not be NULL for a row to count.
	required int
	typ      value.Type
	nullable bool
	// sorted is set if MySQL sorts the rows into groups for it, as for one that keeps a list of them.
	sorted bool
	// start returns an accumulator, which charges a buffer for any rows that it keeps.
	start func(*buffer) accumulator
}

// accumulator computes an aggregate of the rows that count.
type accumulator interface {
	// add must not keep the slice, and may round its decimals.
	add(env *value.Env, arguments []value.Value)
	result(env *value.Env) value.Value
}

// storable is an accumulator whose state can hold hidden digits.
type storable interface {
	// store drops them, as keeping the state in a temporary table would.
	store()
}

// reversible is an accumulator that can forget a row, with no loss of precision.
type reversible interface {
	remove(env *value.Env, arguments []value.Value)
}

func (c *aggregateCall) counts(arguments []value.Value) bool {
	return !slices.ContainsFunc(arguments[:c.required], value.Value.IsNull)
}

// bindArguments binds those of a function. For COUNT(*) there are none.
func bindArguments(s scope, f *supported.Function, list ast.SelectExprs) ([]*expr, error) {
	trees := make([]ast.Expr, 0, len(list))
	for _, argument := range list {
		switch a := argument.(type) {
		case *ast.AliasedExpr:
			trees = append(trees, a.Expr)
		case *ast.StarExpr:
			if f.Name == "COUNT" && len(list) == 1 && a.TableName.IsEmpty() {
				return nil, nil
			}
		}
	}
	if len(trees) != len(list) || !f.Takes(len(trees)) {
		return nil, sqlerr.Syntax.New("wrong arguments of " + f.Name)
	}
	return bindExprs(s, trees...)
}

func bindAggregateCall(s scope, f *supported.Function, call *ast.FuncExpr) (*aggregateCall, error) {
	arguments, err := bindArguments(s, f, call.Exprs)
	if err != nil {
		return nil, err
	}
	if f.Name == "COUNT" && (call.Distinct && len(arguments) == 0 || !call.Distinct && len(arguments) > 1) {
		return nil, sqlerr.Syntax.New("wrong arguments of COUNT")
	}
	if len(arguments) == 1 {
		if arguments[0], err = deriveAggregated(s, f, arguments[0]); err != nil {
			return nil, err
		}
	}
	c := &aggregateCall{name: f.Name, arguments: arguments, required: len(arguments), nullable: true}
	if err := c.define(); err != nil {
		return nil, err
	}
	if f.Name == "SUM" || f.Name == "AVG" {
		if of := arguments[0].typ; call.Distinct && !of.Kind.Numeric() || of.Kind.Temporal() && of.Scale > 0 {
			return nil, supported.Refusal(f.Name + " of times with fractions, or of distinct values that are not numbers,")
		}
	}
	if call.Distinct && f.Name != "MIN" && f.Name != "MAX" {
		c.ignoreRepeats()
	}
	return c, nil
}

// deriveAggregated gives a type to an aggregate's argument, if that is made of parameters alone.
func deriveAggregated(s scope, f *supported.Function, argument *expr) (*expr, error) {
	switch f.Arg(0) {
	case supported.Number:
		return argument.derived(s.ctx, value.DoubleType)
	case supported.Integer:
		typed, err := argument.derived(s.ctx, value.IntType)
		if typed != argument && !argument.typ.Kind.Integer() { // MySQL may take it as bytes.
			return nil, supported.Refusal(f.Name + " of a parameter that is not an integer")
		}
		return typed, err
	}
	return argument.derived(s.ctx, scalar.AnyText(s.ctx))
}

// define sets the type and the accumulator.
func (c *aggregateCall) define() error {
	var of value.Type
	if len(c.arguments) > 0 {
		of = c.arguments[0].typ
	}
	switch c.name {
	case "COUNT":
		c.typ, c.nullable = value.IntType, false
		c.start = func(*buffer) accumulator { return new(counter) }
	case "SUM", "AVG":
		c.defineSum(of, c.name == "AVG")
	case "MIN", "MAX":
		if of.Kind == value.KindText && of.Coercibility == value.Undecided {
			return supported.Refusal(c.name + " of text whose collations conflict")
		}
		c.typ = storedType(of)
		c.typ.Indirect = c.typ.Kind != of.Kind || of.Kind == value.KindFloat
		chosen := scalar.IsChoice(c.arguments[0].scalar)
		c.start = func(*buffer) accumulator { return &extreme{typ: c.typ, greatest: c.name == "MAX", chosen: chosen} }
	case "BIT_AND", "BIT_OR", "BIT_XOR":
		if of.Kind == value.KindText && of.Binary() {
			return supported.Refusal(c.name + " of binary strings")
		}
		c.typ, c.nullable = value.UintType, false
		c.start = func(*buffer) accumulator { return newBitwise(c.name) }
	case "STD", "STDDEV", "STDDEV_POP", "STDDEV_SAMP", "VARIANCE", "VAR_POP", "VAR_SAMP":
		if of.Kind.Temporal() {
			return supported.Refusal(c.name + " of dates or times")
		}
		c.typ = value.DoubleType
		c.start = func(*buffer) accumulator {
			return &variance{sample: strings.HasSuffix(c.name, "_SAMP"), root: strings.HasPrefix(c.name, "STD")}
		}
	case "JSON_ARRAYAGG":
		c.typ, c.required = value.JSONType, 0
		c.sorted = true
		c.start = func(held *buffer) accumulator { return &jsonArray{of: of, buffer: held} }
	case "JSON_OBJECTAGG":
		c.typ, c.required = value.JSONType, 0
		c.sorted = true
		c.start = func(held *buffer) accumulator { return &jsonObject{of: c.arguments[1].typ, buffer: held} }
	default:
		return supported.Refusal("this use of " + c.name)
	}
	return nil
}

func (c *aggregateCall) defineSum(of value.Type, average bool) {
	whole, scale := of.Whole()+sumDigits, of.Scale
	if average {
		whole, scale = of.Whole(), scale+value.DivisionScale
	}
	if of.Kind.Exact() || of.Kind.Temporal() || of.Kind == value.KindHex {
		c.typ = value.DecimalType(whole, scale)
		c.start = func(*buffer) accumulator { return &exactSum{average: average, scale: c.typ.Scale, termScale: of.Scale} }
		return
	}
	c.typ = value.ScaledDoubleType(scale)
	c.start = func(*buffer) accumulator { return &approximateSum{average: average, scale: c.typ.Scale} }
}

// storedType returns the type of a function that gives one of its argument's values.
func storedType(of value.Type) value.Type {
	if of.Kind == value.KindEnum || of.Kind == value.KindHex {
		return value.TextType(of.Collation, of.Coercibility, of.Length)
	}
	of.Boolean = false
	return of
}

// refuseBits is for the functions whose result for a BIT is its bytes or its digits in MySQL,
// depending on the plan.
func refuseBits(function string, arguments []*expr) error {
	if slices.ContainsFunc(arguments, func(e *expr) bool { return e.typ.Kind == value.KindBit }) {
		return supported.Refusal(function + " of a BIT")
	}
	return nil
}

// ignoreRepeats applies DISTINCT to the required arguments.
func (c *aggregateCall) ignoreRepeats() {
	start := c.start
	c.sorted = true
	c.start = func(held *buffer) accumulator { return &distinct{start(held), c.required, rowCounts{buffer: held}} }
}

type distinct struct {
	accumulator
	width int
	seen  rowCounts
}

func (d *distinct) add(env *value.Env, arguments []value.Value) {
	if d.seen.add(env, arguments[:d.width]) == 1 {
		for i, v := range arguments[:d.width] {
			arguments[i] = v.Shown()
		}
		d.accumulator.add(env, arguments)
	}
}

type counter struct{ rows int }

func (c *counter) add(*value.Env, []value.Value)    { c.rows++ }
func (c *counter) remove(*value.Env, []value.Value) { c.rows-- }
func (c *counter) result(*value.Env) value.Value    { return value.Int(c.rows) }

// extreme is MIN or MAX. It compares an ENUM by its text.
type extreme struct {
	typ      value.Type
	greatest bool
	// chosen is set if the argument is a choice, such as COALESCE.
	chosen bool
	best   value.Value
}

func (x *extreme) add(env *value.Env, arguments []value.Value) {
	v := env.Convert(arguments[0], x.typ)
	if x.chosen && isRejectedDate(env, v) { // By its plan and by the function, MySQL may take it for NULL.
		env.Fail(supported.Refusal("MIN or MAX of a choice that gives a zero date"))
	}
	if x.best.IsNull() {
		x.best = v
	} else if order := value.Compare(v, x.best); order != 0 && (order > 0) == x.greatest {
		x.best = v
	}
}

func (x *extreme) store() { x.best = x.best.Shown() }

func (x *extreme) result(*value.Env) value.Value { return x.best }

type bitwise struct {
	bits    uint64
	combine func(a, b uint64) uint64
}

func newBitwise(name string) *bitwise {
	switch name {
	case "BIT_AND":
		return &bitwise{math.MaxUint64, func(a, b uint64) uint64 { return a & b }}
	case "BIT_OR":
		return &bitwise{0, func(a, b uint64) uint64 { return a | b }}
	}
	return &bitwise{0, func(a, b uint64) uint64 { return a ^ b }}
}

func (b *bitwise) add(env *value.Env, arguments []value.Value) {
	b.bits = b.combine(b.bits, env.Bits(arguments[0]))
}

func (b *bitwise) result(*value.Env) value.Value { return value.Uint(b.bits) }
