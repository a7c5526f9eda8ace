package scalar

import (
	"regexp"
	"slices"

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
		c := b.comparer().operatorComparison(&b.args[0], &b.args[1])
		b.comparer().prepare(c, &b.args[0])
		b.comparer().prepare(c, &b.args[1])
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
	c := b.comparer().operatorComparison(&b.args[0], &b.args[1])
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

func between(b *binder) binding {
	x, bounds := b.args[0], b.args[1:]
	if x.Kind.Approximate() && sameNumber(b.Env, bounds[0], bounds[1]) { // MySQL makes that an equality, which has a tolerance.
		return equals(b)
	}
	if x.Kind == value.KindText && isTemporalLiteral(bounds[0]) && bounds[0].expr.String() == bounds[1].expr.String() { // So it does this.
		return equals(b)
	}
	uneven := bounds[0].Kind.Numeric() != bounds[1].Kind.Numeric() || x.Kind == value.KindTime && bounds[0].constant != bounds[1].constant
	if x.Kind.Temporal() && uneven && some(bounds, value.Kind.Textual) {
		return b.refuse("a %s BETWEEN text and something else", x.Kind)
	}
	for _, o := range bounds { // for which MySQL fails or warns, by how it rewrites the condition
		if v, ok := o.known(b.Env); ok && x.Kind.Dated() && v.Kind() == value.KindText && b.Quiet().Dated(v, value.ZeroParts).IsNull() {
			return b.refuse("a date BETWEEN text that is not one")
		}
		if _, present := o.knownQuietly(b.Env); x.Kind == value.KindTime && o.constant && o.Kind.Textual() && !present {
			return b.refuse("a TIME BETWEEN text that is NULL")
		}
		if x.Kind == value.KindTime && o.Kind == value.KindNull && !o.isParameter() { // MySQL compares the other bound as text.
			return b.refuse("a TIME BETWEEN a bound and NULL")
		}
	}
	b.comparer().convertForColumn(x, &bounds[0])
	b.comparer().convertForColumn(x, &bounds[1])
	if x.Kind == value.KindYear && some(bounds, func(k value.Kind) bool { return !k.Integer() && k != value.KindNull }) { // MySQL may round a bound.
		return b.refuse("a YEAR BETWEEN values that are not integers")
	}
	c := b.comparer().jointComparison(b.args...)
	b.comparer().prepare(c, &b.args[1])
	b.comparer().prepare(c, &b.args[2])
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

// sameNumber reports whether two operands are equal numeric constants of one kind.
func sameNumber(e *value.Env, x, y operand) bool {
	a, aKnown := x.known(e)
	b, bKnown := y.known(e)
	return aKnown && bKnown && a.Kind().Numeric() && a.Kind() == b.Kind() && value.Compare(a, b) == 0
}

func in(b *binder) binding {
	if len(b.args) == 2 {
		return equals(b)
	}
	switch x, list := b.args[0], b.args[1:]; {
	case x.Kind == value.KindYear && some(list, func(k value.Kind) bool { return !k.Integer() && k != value.KindNull }),
		x.Kind == value.KindTime && some(list, value.Kind.Temporal) && some(list, func(k value.Kind) bool { return !k.Temporal() }),
		x.Kind == value.KindTime && some(list, kindIs(value.KindNull)),
		x.Kind == value.KindTime && slices.ContainsFunc(list, func(o operand) bool { return o.Kind.Textual() && !o.constant }),
		x.Kind == value.KindTime && some(list, func(k value.Kind) bool { return k.Numeric() && !k.Integer() }),
		x.Kind == value.KindTime && slices.ContainsFunc(list, func(o operand) bool { return o.Kind == x.Kind && o.constant && o.Scale != x.Scale }),
		x.Kind != value.KindJSON && some(list, kindIs(value.KindJSON)) && some(list, func(k value.Kind) bool { return k != value.KindJSON }):
		return b.refuse("a %s IN a list of other types", x.Kind)
	case x.Kind.Integer() && some(list, func(k value.Kind) bool { return !k.Integer() && k != value.KindNull }) && hasOtherSign(b.Env, x, list):
		return b.refuse("an integer IN a list of mixed types, with an integer of the other signedness,")
	case x.Kind != value.KindYear && !x.Kind.Dated():
		for i := range list {
			b.comparer().convertForColumn(x, &list[i])
		}
	}
	each := b.comparer().comparisonsWith(b.args[0], b.args[1:])
	if set, ok := constantList(b, each); ok {
		return binding{typ: value.BooleanType, eval: set.contains}
	}
	return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
		v, result := f.eval(args[0]), value.Bool(false)
		if v.IsNull() {
			return v
		}
		for i, o := range args[1:] {
			item := f.candidate(each[i], v, o)
			if item.IsNull() {
				result = value.Null
			} else if f.matches(each[i], v, item) {
				return value.Bool(true)
			}
		}
		return result
	}}
}

// hasOtherSign reports whether a list has a constant integer whose top bit means something else
// than it does in x. See matches.
func hasOtherSign(e *value.Env, x operand, list []operand) bool {
	return slices.ContainsFunc(list, func(o operand) bool {
		v, ok := o.known(e)
		return ok && v.Kind().Integer() && v.Kind().Unsigned() != x.Kind.Unsigned() && e.Bits(v) >= 1<<63
	})
}

// candidate evaluates one of the operands that IN or CASE tries in turn. MySQL converts the sought
// value first, and so warns of a text that is no number even if the operand turns out to be NULL.
func (f *frame) candidate(c value.Comparison, sought value.Value, o operand) value.Value {
	item := f.eval(o)
	if item.IsNull() && o.Kind != value.KindNull && c.As == value.KindDouble {
		c.Operand(f.Env, sought)
	}
	return item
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

// constantList returns the list of an IN as a set, if it is all constants.
func constantList(b *binder, each []value.Comparison) (_ *keySet, ok bool) {
	set, trial := &keySet{}, b.Trial()
	for i, o := range b.args[1:] {
		v, ok := o.known(b.Env)
		if !ok {
			return nil, false
		}
		if v.IsNull() && o.Kind.Numeric() && b.args[0].Kind.Textual() && some(b.args[1:], value.Kind.Textual) {
			return nil, false // MySQL tries a mixed list in turn, and may warn on the way. See candidate.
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
				dates = b.operation().Merge(dates, o.Type)
			}
		}
		if some(b.args, kindIs(value.KindTime)) && some(b.args, value.Kind.Numeric) {
			return b.refuse("%s of a time with a number", b.name)
		}
		if t.Kind == value.KindText && dates.Kind.Dated() {
			return extremeDate(b, sign, t, dates)
		}
		computed := computedType(t)
		result := strict(t, func(e *value.Env, v []value.Value) value.Value {
			best := e.Convert(v[0], computed)
			for _, next := range v[1:] {
				next = e.Convert(next, computed)
				if (value.Compare(next, best) >= 0) == (sign > 0) {
					best = next
				}
			}
			return best.WithOrigin(value.Lenient)
		})
		result.raw = t.Kind == value.KindFloat || t.Kind == value.KindText
		return result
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
			if next.Kind() == value.KindTime || !date.DateTime().Complete() || zoned.MatchString(next.String()) {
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
