package scalar

import (
	"cmp"
	"math"
	"regexp"
	"slices"

	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

var comparisons = map[string]builder{
	"=":           equals,
	"<>":          compareBy(func(order int) bool { return order != 0 }),
	"<":           compareBy(func(order int) bool { return order < 0 }),
	"<=":          compareBy(func(order int) bool { return order <= 0 }),
	">":           compareBy(func(order int) bool { return order > 0 }),
	">=":          compareBy(func(order int) bool { return order >= 0 }),
	"<=>":         nullSafeEquals,
	"BETWEEN":     between,
	"IN":          in,
	"IS NULL":     isNull(true),
	"ISNULL":      isNull(true),
	"IS NOT NULL": isNull(false),
	"GREATEST":    extreme(1),
	"LEAST":       extreme(-1),
}

// comparison returns how the two arguments are compared, having converted a constant among
// them as MySQL does.
func (b *binder) comparison(x, y *operand) value.Comparison {
	for _, pair := range [][2]*operand{{x, y}, {y, x}} {
		b.adapt(*pair[0], pair[1])
		b.checkDate(*pair[0], pair[1])
	}
	b.checkConvertible(*x, *y)
	b.admitCompared([]operand{*x, *y})
	return b.NewComparison(b.name, x.Type, y.Type)
}

// adapt converts a constant to the type of the column that it is compared with, if that is
// temporal, a YEAR or a BIGINT. So a DATE can equal 20240101, and a large BIGINT its digits in
// quotes and no other's.
func (b *binder) adapt(column operand, o *operand) {
	if !column.column() || !o.constant || o.Kind == value.KindJSON {
		return
	}
	wide := column.Declared.Type() == sqltypes.Int64 || column.Declared.Type() == sqltypes.Uint64
	switch {
	case wide && !o.Kind.Integer():
	case column.Kind == value.KindYear, column.Kind == value.KindTime && !o.Kind.Temporal():
	case column.Kind.Dated() && o.Kind.Numeric():
	default:
		return
	}
	v, ok := b.known(*o)
	if !ok || v.IsNull() {
		return
	}
	trial := b.Trial()
	stored := trial.Assign(v, value.Column{Type: column.Type}, 0)
	switch {
	case column.Kind == value.KindTime && trial.Timed(v).Kind().Dated():
		b.refuse("comparing a column of type TIME with a date")
	case trial.Err() == nil && (!wide || trial.Decimal(v).Cmp(trial.Decimal(stored)) == 0):
		o.replace(stored, column.Type)
	case wide && o.Kind == value.KindText && math.Abs(b.Quiet().Float(v)) >= 1<<63,
		column.Kind == value.KindYear && o.Kind != value.KindInt, column.Kind.Dated() && b.Float(v) > 100, column.Kind == value.KindTime:
		b.refuse("comparing a column of type %s with %.80s", column.Kind, o.expr)
	}
}

// checkDate reads a constant text that is compared with a date, and fails if it is not one.
func (b *binder) checkDate(date operand, o *operand) {
	if !date.Kind.Dated() || !o.Kind.Textual() {
		return
	}
	v, ok := b.known(*o)
	if !ok || v.IsNull() {
		return
	}
	if b.Quiet().Dated(v, value.ZerosByMode).IsNull() {
		b.fail(value.ErrWrongValue, "Incorrect %s value: '%.128s'", date.Kind, v)
	}
	o.replace(value.Moment(b.Dated(v, value.ZerosByMode).DateTime(), value.MaxFraction), value.TemporalType(value.KindDateTime, value.MaxFraction))
}

// checkConvertible fails if the texts have a constant that their common character set cannot hold.
func (b *binder) checkConvertible(texts ...operand) {
	if slices.ContainsFunc(texts, func(o operand) bool { return o.Kind.Numeric() || o.Kind.Dated() || o.Kind == value.KindJSON }) {
		return
	}
	b.checkFit(b.Quiet().CommonText(b.name, typesOf(texts...)...), texts...)
}

// checkFit fails if one of the operands is a constant that a type of text cannot hold.
func (b *binder) checkFit(t value.Type, texts ...operand) {
	for _, o := range texts {
		if o.ASCII || o.Collation == nil || t.Collation == nil || o.Collation.Charset() == t.Collation.Charset() {
			continue
		}
		switch v, ok := b.known(o); {
		case !ok && !t.Binary() && !t.Collation.Unicode():
			b.refuse("converting text that is not a constant from %s to %s", o.Collation.Charset(), t.Collation.Charset())
		case !ok || v.IsNull():
		case value.Fits(v, t.Collation):
		case o.Binary():
			b.refuse("taking the bytes %.80s as %s", o.expr, t.Collation.Charset())
		default:
			b.Fail(value.IllegalMix(b.name, typesOf(texts...)))
		}
	}
}

// prepare converts a constant to the form in which it is compared, so that this is done once.
func (b *binder) prepare(c value.Comparison, o *operand) {
	if v, ok := b.known(*o); ok && !v.IsNull() {
		trial := b.Trial()
		if v = c.Operand(trial, v); trial.Err() == nil {
			o.typed = &constant{v: v}
		}
	}
}

// compare evaluates and compares two operands, unless either is NULL.
func (f *frame) compare(c value.Comparison, x, y operand) (order int, ok bool) {
	a := f.comparand(c, x)
	if a.IsNull() {
		return 0, false
	}
	b := f.comparand(c, y)
	if b.IsNull() {
		return 0, false
	}
	return c.Compare(f.Env, a, b), true
}

func (f *frame) comparand(c value.Comparison, o operand) value.Value {
	v := f.eval(o)
	if v.IsNull() {
		return v
	}
	return c.Operand(f.Env, v)
}

func compareBy(holds func(order int) bool) builder {
	return func(b *binder) binding {
		c := b.comparison(&b.args[0], &b.args[1])
		b.prepare(c, &b.args[0])
		b.prepare(c, &b.args[1])
		return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
			if order, ok := f.compare(c, args[0], args[1]); ok {
				return value.Bool(holds(order))
			}
			return value.Null
		}}
	}
}

var equals = compareBy(func(order int) bool { return order == 0 })

func nullSafeEquals(b *binder) binding {
	c := b.comparison(&b.args[0], &b.args[1])
	return nullable(value.BooleanType, func(e *value.Env, v []value.Value) value.Value {
		if v[0].IsNull() || v[1].IsNull() {
			return value.Bool(v[0].IsNull() && v[1].IsNull())
		}
		return value.Bool(c.Compare(e, v[0], v[1]) == 0)
	})
}

func isNull(want bool) builder {
	return func(*binder) binding {
		return nullable(value.BooleanType, func(_ *value.Env, v []value.Value) value.Value { return value.Bool(v[0].IsNull() == want) })
	}
}

// jointKind returns the one kind in which all the operands are compared with each other.
func (b *binder) jointKind(operands ...operand) value.Kind {
	joint := operands[0].Kind
	for _, o := range operands {
		if o.Kind == value.KindJSON {
			b.refuse("JSON in %s", b.name)
		}
		if joint == value.KindNull {
			joint = o.Kind
		}
		if o.Kind != value.KindNull {
			joint = value.ComparedAs(joint, o.Kind)
		}
	}
	return cmp.Or(joint, value.KindText)
}

func (b *binder) jointComparison(operands ...operand) value.Comparison {
	b.admitMix(operands)
	joint := b.jointKind(operands...)
	if joint.Numeric() {
		return value.Comparison{As: joint}
	}
	common := b.ComparedText(b.name, typesOf(operands...)...)
	b.checkFit(common, operands...)
	if joint != value.KindText {
		return value.Comparison{As: joint}
	}
	return value.Comparison{As: value.KindText, Collation: common.Collation}
}

func between(b *binder) binding {
	x, bounds := b.args[0], b.args[1:]
	uneven := bounds[0].Kind.Numeric() != bounds[1].Kind.Numeric() || x.Kind == value.KindTime && bounds[0].constant != bounds[1].constant
	if x.Kind.Temporal() && uneven && some(bounds, value.Kind.Textual) {
		return b.refuse("a %s BETWEEN text and something else", x.Kind)
	}
	for _, o := range bounds { // for which MySQL fails or warns, by how it rewrites the condition
		if v, ok := b.known(o); ok && x.Kind.Dated() && v.Kind() == value.KindText && b.Quiet().Dated(v, value.ZeroParts).IsNull() {
			return b.refuse("a date BETWEEN text that is not one")
		}
	}
	b.adapt(x, &bounds[0])
	b.adapt(x, &bounds[1])
	c := b.jointComparison(b.args...)
	b.prepare(c, &b.args[1])
	b.prepare(c, &b.args[2])
	return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
		v := f.comparand(c, args[0])
		if v.IsNull() {
			return v
		}
		low, high := f.comparand(c, args[1]), f.comparand(c, args[2])
		switch {
		case !low.IsNull() && c.Compare(f.Env, v, low) < 0 || !high.IsNull() && c.Compare(f.Env, v, high) > 0:
			return value.Bool(false)
		case low.IsNull() || high.IsNull():
			return value.Null
		}
		return value.Bool(true)
	}}
}

// comparisonsWith returns how one operand is compared with each of others. Those that are
// compared as text share a collation.
func (b *binder) comparisonsWith(x operand, others []operand) []value.Comparison {
	b.admitMix(append([]operand{x}, others...))
	if !x.Kind.Temporal() && x.Kind != value.KindNull && some(others, value.Kind.Temporal) {
		b.refuse("%s of text with dates or times", b.name)
	}
	all := make([]value.Comparison, len(others))
	var text *value.Comparison
	for i, o := range others {
		if all[i].As = value.ComparedAs(x.Kind, o.Kind); all[i].As == value.KindJSON {
			all[i] = b.NewComparison(b.name, x.Type, o.Type)
		}
		if all[i].As != value.KindText {
			continue
		}
		if text == nil {
			operands := append([]operand{x}, others...)
			common := b.ComparedText(b.name, typesOf(operands...)...)
			b.checkFit(common, operands...)
			text = &value.Comparison{As: value.KindText, Collation: common.Collation}
		}
		all[i] = *text
	}
	return all
}

func in(b *binder) binding {
	if len(b.args) == 2 {
		return equals(b)
	}
	switch x, list := b.args[0], b.args[1:]; {
	case x.Kind == value.KindYear && some(list, func(k value.Kind) bool { return !k.Integer() && k != value.KindNull }),
		x.Kind == value.KindTime && some(list, value.Kind.Temporal) && some(list, func(k value.Kind) bool { return !k.Temporal() }):
		return b.refuse("a %s IN a list of other types", x.Kind)
	case x.Kind != value.KindYear && !x.Kind.Dated():
		for i := range list {
			b.adapt(x, &list[i])
		}
	}
	each := b.comparisonsWith(b.args[0], b.args[1:])
	if set, ok := b.keySet(each); ok {
		return binding{typ: value.BooleanType, eval: set.contains}
	}
	return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
		v, result := f.eval(args[0]), value.Bool(false)
		if v.IsNull() {
			return v
		}
		for i, o := range args[1:] {
			if item := f.eval(o); item.IsNull() {
				result = value.Null
			} else if f.matches(each[i], v, item) {
				return value.Bool(true)
			}
		}
		return result
	}}
}

// matches reports whether a value equals one of those that IN or CASE tries in turn. There, MySQL
// takes a negative integer for the unsigned one with the same bits.
func (f *frame) matches(c value.Comparison, v, item value.Value) bool {
	if c.As == value.KindInt && v.Negative() != item.Negative() && f.Bits(v) == f.Bits(item) {
		f.Fail(supported.Refusal("looking for " + v.String() + " in a list that has " + item.String()))
	}
	return c.Compare(f.Env, v, item) == 0
}

// keySet is a list of constants, by how they are compared.
type keySet struct {
	comparisons []value.Comparison
	keys        []map[string]bool
	hasNull     bool
}

// keySet returns the list of an IN, if it is all constants.
func (b *binder) keySet(each []value.Comparison) (_ *keySet, ok bool) {
	set, trial := &keySet{}, b.Trial()
	for i, o := range b.args[1:] {
		v, ok := b.known(o)
		if !ok {
			return nil, false
		}
		if v.IsNull() {
			set.hasNull = true
			continue
		}
		at := slices.Index(set.comparisons, each[i])
		if at < 0 {
			at = len(set.keys)
			set.comparisons, set.keys = append(set.comparisons, each[i]), append(set.keys, map[string]bool{})
		}
		set.keys[at][string(each[i].AppendKey(trial, nil, v))] = true
	}
	return set, trial.Err() == nil
}

func (s *keySet) contains(f *frame, args []operand) value.Value {
	v := f.eval(args[0])
	if v.IsNull() {
		return v
	}
	var buffer [64]byte
	for i, c := range s.comparisons {
		if s.keys[i][string(c.AppendKey(f.Env, buffer[:0], v))] {
			return value.Bool(true)
		}
	}
	if s.hasNull {
		return value.Null
	}
	return value.Bool(false)
}

// extreme is GREATEST if sign is 1, and LEAST if it is -1. It compares in the type of its
// result, unless one of the arguments is a date.
func extreme(sign int) builder {
	return func(b *binder) binding {
		t := b.merge(b.args...)
		dates := value.NullType
		for _, o := range b.args {
			if o.Kind == value.KindJSON {
				return b.refuse("JSON in %s", b.name)
			}
			if o.Kind.Dated() {
				dates = b.Merge(b.name, dates, o.Type)
			}
		}
		if t.Kind == value.KindText && dates.Kind.Dated() {
			return extremeDate(b, sign, t, dates)
		}
		return strict(t, func(e *value.Env, v []value.Value) value.Value {
			best := e.Convert(v[0], t)
			for _, next := range v[1:] {
				if next = e.Convert(next, t); (value.Compare(next, best) >= 0) == (sign > 0) {
					best = next
				}
			}
			return best
		})
	}
}

var zoned = regexp.MustCompile(`:.*[+-]`)

// extremeDate is extreme for dates and texts. The result is text, in the form of the dates.
func extremeDate(b *binder, sign int, t, dates value.Type) binding {
	if slices.ContainsFunc(b.args, func(o operand) bool { return o.Kind.Numeric() || o.Kind == value.KindTime }) {
		return b.refuse("%s of a date with a number or a time", b.name)
	}
	for _, o := range b.args {
		dates.Scale = max(dates.Scale, b.fraction(o, false))
	}
	name := b.name
	return binding{typ: t, raw: true, eval: strict(t, func(e *value.Env, v []value.Value) value.Value {
		var best value.DateTime
		for i, next := range v {
			date := e.Dated(next, value.ZerosByMode)
			if date.IsNull() || zoned.MatchString(next.String()) {
				return e.Fail(supported.Refusal(name + " of a date and text that is not one, or has a zone,"))
			}
			if d := date.DateTime(); i == 0 || (d > best) == (sign > 0) {
				best = d
			}
		}
		if dates.Kind == value.KindDate {
			return value.Date(best)
		}
		return value.Moment(best, dates.Scale)
	}).eval}
}
