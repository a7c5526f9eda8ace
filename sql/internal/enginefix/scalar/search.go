package scalar

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

var searches = map[string]builder{
	"LOCATE":          locate(1, 0),
	"INSTR":           locate(0, 1),
	"REPLACE":         replace,
	"SUBSTRING_INDEX": substringIndex,
	"STRCMP":          compareTexts,
	"FIELD":           field,
	"FIND_IN_SET":     findInSet,
}

// locate takes the positions of its arguments.
func locate(haystack, needle int) builder {
	return func(b *binder) binding {
		c := b.mainText(haystack).Collation
		return nullable(lengthType, func(e *value.Env, v []value.Value) value.Value {
			if v[0].IsNull() || v[1].IsNull() {
				return value.Null
			}
			text, sought, from := e.Text(v[haystack], c), e.Text(v[needle], c), 1
			if len(v) == 3 {
				if v[2].IsNull() {
					return value.Null
				}
				from = e.Int(v[2])
			}
			if from < 1 || from > c.Length(text)+1 {
				return value.Int(0)
			}
			if sought == "" { // which MySQL finds at a position in bytes
				return value.Int(len(c.Encode(text[:c.Offset(text, from-1)])) + 1)
			}
			if at := index(e, c, text[c.Offset(text, from-1):], sought); at >= 0 {
				return value.Int(from + at)
			}
			return value.Int(0)
		})
	}
}

// index returns how many characters come before the first match of sought, or -1. Like MySQL,
// it looks only at parts of the text that have as many bytes as sought has. What the
// Unicode Collation Algorithm makes of a part that ends within a character is not known.
func index(e *value.Env, c *collation.Collation, text, sought string) int {
	if c.Bytewise() {
		if at := strings.Index(text, sought); at >= 0 {
			return c.Length(text[:at])
		}
		return -1
	}
	const mark = "|" // It follows both texts, so that trailing spaces count.
	want, size := c.AppendKey(nil, sought+mark), len(c.Encode(sought))
	var key []byte
	passed := 0
	for at := range text {
		end := at + size
		if !c.Unicode() {
			end = at + c.Offset(text[at:], size)
		}
		if end > len(text) || stopped(e, passed) {
			break
		}
		part, whole := c.Decode(c.Encode(text[at:end]))
		key = c.AppendKey(key[:0], part+mark)
		switch {
		case !bytes.Equal(key, want):
		case whole && len(c.Encode(part)) == size:
			return passed
		case c.Expands():
			e.Fail(supported.Refusal(fmt.Sprintf("looking for '%.80s' where it matches a text of fewer bytes", sought)))
		}
		passed++
	}
	return -1
}

// stopped reports, every so many steps of a long loop, whether the statement has been stopped.
func stopped(e *value.Env, step int) bool {
	if step%1024 == 1023 {
		e.Fail(e.Context().Err())
	}
	return e.Err() != nil
}

func replace(b *binder) binding {
	t := b.extendedText(b.args[0].Chars() * min(max(b.args[2].Bytes(), 1), maxPacket))
	c := t.Collation
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		var texts [3]string
		for i := range texts { // MySQL converts each before it looks at the next.
			if v[i].IsNull() {
				return value.Null
			}
			texts[i] = e.Text(v[i], c)
		}
		text, old, replacement := texts[0], texts[1], texts[2]
		if old == "" {
			return value.Text(text, c)
		}
		if !fitsPacket(e, "replace", len(text)+strings.Count(text, old)*(len(replacement)-len(old)), 1) {
			return value.Null
		}
		return value.Text(strings.ReplaceAll(text, old, replacement), c)
	})
}

func substringIndex(b *binder) binding {
	t := b.mainText(0)
	return editText(t, func(e *value.Env, text string, v []value.Value) string {
		delimiter, count := e.Text(v[1], t.Collation), e.Int(v[2])
		if delimiter == "" || count == 0 {
			return ""
		}
		found := strings.Count(text, delimiter)
		if count > found || count < -found {
			return text
		}
		after := func(n int) (at int) {
			for range n {
				at += strings.Index(text[at:], delimiter) + len(delimiter)
			}
			return at
		}
		if count > 0 {
			return text[:after(count)-len(delimiter)]
		}
		return text[after(found+count+1):]
	})
}

// commonCollation returns the collation in which the arguments are compared as text.
func commonCollation(b *binder) *collation.Collation {
	common := b.operation().ComparedText(typesOf(b.args...)...)
	checkFit(b.Env, b.name, common, b.args...)
	return common.Collation
}

// compareTexts is STRCMP, which MySQL takes for a condition although it may be -1.
func compareTexts(b *binder) binding {
	if slices.ContainsFunc(b.args, func(o operand) bool { return !o.Kind.Textual() && o.Kind != value.KindNull }) {
		return b.refuse("STRCMP() of a value that is not text")
	}
	c := commonCollation(b)
	return strict(value.BooleanType, func(e *value.Env, v []value.Value) value.Value {
		return value.Int(c.Compare(e.Text(v[0], c), e.Text(v[1], c)))
	})
}

// field compares dates and documents as text.
func field(b *binder) binding {
	operands := slices.Clone(b.args)
	for i, o := range operands {
		if !o.Kind.Numeric() {
			operands[i].Type = o.AsText()
			operands[i].Kind = value.KindText
		}
	}
	c := value.Comparison{As: b.comparer().jointKind(operands...)}
	b.Fail(checkUse(useAs(c.As), b.name, b.args...))
	if c.As == value.KindText {
		c.Collation = b.textOf(b.args[0]).Collation
		if slices.ContainsFunc(operands, func(o operand) bool { return !o.ASCII && o.Collation.Charset() != c.Collation.Charset() }) {
			return b.refuse("FIELD() of texts in different character sets")
		}
	}
	return binding{typ: value.IntegerType(2, false), eval: func(f *frame, args []operand) value.Value {
		v := f.comparand(c, args[0])
		for i := 1; i < len(args) && !v.IsNull(); i++ {
			if other := f.eval(args[i]); !other.IsNull() && f.matches(c, v, other) {
				return value.Int(i)
			}
		}
		return value.Int(0)
	}}
}

// findInSet gives a member's place in its column's definition, if the list is a SET.
func findInSet(b *binder) binding {
	c := commonCollation(b)
	recoded := b.args[0].AsText().Collation.Charset() != b.args[1].AsText().Collation.Charset()
	operands := slices.Clone(b.args)
	var members []string
	if set, ok := b.args[1].Declared.(sql.SetType); ok && b.args[1].column() {
		members = set.Values()
	}
	return eager(value.IntegerType(2, false), func(e *value.Env, v []value.Value) value.Value {
		if recoded && (!value.Fits(v[0], c) || !value.Fits(v[1], c)) {
			return e.Fail(refusal("FIND_IN_SET() of text that %s cannot hold", c.Charset()))
		}
		sought, list := e.Text(v[0], c), e.Text(v[1], c)
		if recoded && (misread(operands[0], sought, c) || misread(operands[1], list, c)) {
			return e.Fail(refusal("FIND_IN_SET() of text whose bytes differ in %s", c.Charset()))
		}
		matches := func(item string) bool { return c.Compare(item+"|", sought+"|") == 0 } // spaces count
		if members != nil {
			return placeInSet(e, sought, list, members, matches)
		}
		if list == "" || len(c.Encode(list)) < len(c.Encode(sought)) {
			return value.Int(0)
		}
		items := strings.Split(list, ",")
		at := slices.IndexFunc(items, matches)
		if at >= 0 && recoded && c.Length(items[at]) != c.Length(sought) {
			return e.Fail(refusal("FIND_IN_SET() across character sets, where one letter matches two,"))
		}
		return value.Int(at + 1)
	})
}

// misread reports whether MySQL's FIND_IN_SET takes an operand's text for other characters. It converts
// only constants to the common collation, and reads the bytes of any other operand as they are.
func misread(o operand, text string, common *collation.Collation) bool {
	own := o.AsText().Collation
	return !o.constant && own != collation.Binary && common != collation.Binary && own.Encode(text) != common.Encode(text)
}

// placeInSet is FIND_IN_SET for a SET column. MySQL then sets the collation aside, and ignores only
// the case of ASCII letters, so a member that the two ways disagree on is refused.
func placeInSet(e *value.Env, sought, list string, members []string, matches func(string) bool) value.Value {
	for at, member := range members {
		alike := member == sought || collation.IsASCII(member+sought) && strings.EqualFold(member, sought)
		switch {
		case !slices.Contains(strings.Split(list, ","), member):
		case alike && matches(member):
			return value.Int(at + 1)
		case matches(member) || strings.EqualFold(member, sought):
			return e.Fail(refusal("FIND_IN_SET() of '%.80s' in a SET that spells it otherwise", sought))
		}
	}
	return value.Int(0)
}
