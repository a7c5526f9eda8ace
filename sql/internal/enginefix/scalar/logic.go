package scalar

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/value"
)

var logic = map[string]builder{
	"AND":       junction(false),
	"OR":        junction(true),
	"XOR":       exclusiveOr,
	"NOT":       not,
	"IS TRUE":   is(true),
	"IS FALSE":  is(false),
	"IF":        caseWhen,
	"CASE WHEN": caseWhen,
	"CASE OF":   caseOf,
	"IFNULL":    coalesce,
	"COALESCE":  coalesce,
	"NULLIF":    nullIf,
}

func (f *frame) condition(o operand) value.Value {
	if o.Kind.Approximate() {
		return Truth(f.Env, f.evalConverted(o))
	}
	return Truth(f.Env, f.eval(o))
}

func (f *frame) is(o operand, want bool) bool { return f.condition(o) == value.Bool(want) }

// junction is OR if one true operand decides it, and AND if one false operand does.
func junction(decisive bool) builder {
	return func(*binder) binding {
		return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
			result := value.Bool(!decisive)
			for _, o := range args {
				switch v := f.condition(o); v {
				case value.Bool(decisive):
					return v
				case value.Null:
					result = v
				}
			}
			return result
		}}
	}
}

func exclusiveOr(*binder) binding {
	return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
		a := f.condition(args[0])
		if a.IsNull() {
			return a
		}
		b := f.condition(args[1])
		if b.IsNull() {
			return b
		}
		return value.Bool(a != b)
	}}
}

func not(*binder) binding {
	return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value {
		v := f.condition(args[0])
		if v.IsNull() {
			return v
		}
		return value.Bool(v == value.Bool(false))
	}}
}

func is(want bool) builder {
	return func(*binder) binding {
		return binding{typ: value.BooleanType, eval: func(f *frame, args []operand) value.Value { return value.Bool(f.is(args[0], want)) }}
	}
}

// choice binds a function that gives one of some results, by its position among the arguments.
func choice(b *binder, results []operand, choose func(f *frame, args []operand) int) binding {
	t := b.merge(results...)
	if some(results, kindIs(value.KindBit)) {
		return b.refuse("a choice that can give a BIT")
	}
	return binding{typ: t, raw: true, eval: func(f *frame, args []operand) value.Value {
		v := f.eval(args[choose(f, args)])
		if v.Kind() == value.KindText || t.Kind.Temporal() {
			return f.chosen(v, t).WithOrigin(v.Origin())
		}
		return v
	}}
}

// chosen converts the result of a choice. MySQL may put question marks for characters that utf8mb3 lacks.
func (f *frame) chosen(v value.Value, t value.Type) value.Value {
	if t.Kind == value.KindText && t.Collation.Charset() == sql.CharacterSet_utf8mb3 && !value.Fits(v, t.Collation) {
		return f.Fail(refusal("choosing text that %s cannot hold", t.Collation.Charset()))
	}
	return f.Convert(v, t)
}

// branches splits pairs of WHEN and THEN, which an ELSE follows.
func branches(args []operand) (whens, results []operand) {
	for i := 0; i+1 < len(args); i += 2 {
		whens, results = append(whens, args[i]), append(results, args[i+1])
	}
	return whens, append(results, args[len(args)-1])
}

func caseWhen(b *binder) binding {
	_, results := branches(b.args)
	return choice(b, results, func(f *frame, args []operand) int {
		for i := 0; i+1 < len(args); i += 2 {
			if v := f.eval(args[i]); !v.IsNull() && f.Truth(v) {
				return i + 1
			}
		}
		return len(args) - 1
	})
}

func caseOf(b *binder) binding {
	whens, results := branches(b.args[1:])
	subject := b.args[0]
	if subject.Kind == value.KindJSON && !some(whens, func(k value.Kind) bool { return k != value.KindText }) {
		subject.Kind = value.KindText // Unlike =, CASE compares JSON as it is printed.
	}
	each := b.comparer().comparisonsWith(subject, whens)
	if b.args[0].Kind == value.KindTime && some(whens, value.Kind.Textual) {
		return b.refuse("comparing a TIME with text in CASE")
	}
	for _, c := range each {
		if c.As == value.KindJSON {
			return b.refuse("comparing JSON in CASE")
		}
	}
	return choice(b, results, func(f *frame, args []operand) int {
		v := f.eval(args[0])
		for i := 0; i < len(each) && !v.IsNull(); i++ {
			when := f.candidate(each[i], v, args[1+2*i])
			if !when.IsNull() && f.matches(each[i], v, when) {
				return 2 + 2*i
			}
		}
		return len(args) - 1
	})
}

// formatCase prints either form of CASE.
func formatCase(args []string) string {
	words := []string{"CASE"}
	if len(args)%2 == 0 {
		words, args = append(words, args[0]), args[1:]
	}
	for ; len(args) > 1; args = args[2:] {
		words = append(words, "WHEN", args[0], "THEN", args[1])
	}
	return strings.Join(append(words, "ELSE", args[0], "END"), " ")
}

func coalesce(b *binder) binding {
	t := b.merge(b.args...)
	computed := computedType(t)
	return binding{typ: t, raw: t.Kind == value.KindFloat || t.Kind == value.KindText, eval: func(f *frame, args []operand) value.Value {
		for _, o := range args {
			if v := f.eval(o); !v.IsNull() {
				return f.chosen(v, computed).WithOrigin(value.Lenient)
			}
		}
		return value.Null
	}}
}

func nullIf(b *binder) binding {
	t := b.args[0].Type
	t.Boolean = false
	if t.Kind.Temporal() || t.Kind.Textual() || t.Kind == value.KindYear {
		text := t.AsText()
		t = value.TextType(text.Collation, text.Coercibility, t.Chars())
		t.ASCII = text.ASCII
	}
	x := b.args[0]
	if other := b.args[1]; x.constant && other.column() && (other.Kind.Temporal() || x.Kind != other.Kind && !other.Kind.Textual()) {
		return b.refuse("NULLIF() of a constant and a column that it would be converted for")
	}
	if x.Kind.Temporal() && b.args[1].Kind == value.KindJSON {
		return b.refuse("NULLIF() of a date or a time and a document")
	}
	c := b.comparer().comparison(&x, &b.args[1])
	if x.constant && x.Binary() && !x.ASCII && c.Collation != nil && c.Collation != collation.Binary {
		return b.refuse("NULLIF() of constant bytes that are compared as text")
	}
	// MySQL gives a constant text in the character set to which it converts it for the comparison.
	recoded := x.constant && x.Kind.Textual() && !x.Binary() && c.Collation != nil && c.Collation != collation.Binary && c.Collation.Charset() != t.Collation.Charset()
	if recoded {
		t.Collation = c.Collation
	}
	return binding{typ: t, raw: true, eval: func(f *frame, args []operand) value.Value {
		v := f.eval(args[0])
		if recoded {
			v = f.Convert(v, t)
		}
		if v.IsNull() {
			return v
		}
		if other := f.eval(args[1]); !other.IsNull() && c.Compare(f.Env, v, other) == 0 {
			return value.Null
		}
		return v
	}}
}
