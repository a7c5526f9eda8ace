package scalar

import (
	"math"
	"slices"
	"strings"

	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// maxPacket is max_allowed_packet. A longer result is NULL.
const maxPacket = 64 << 20

var texts = map[string]builder{
	"CONCAT":           concat,
	"CONCAT_WS":        concatWithSeparator,
	"LENGTH":           byteLength(1),
	"OCTET_LENGTH":     byteLength(1),
	"BIT_LENGTH":       byteLength(8),
	"CHAR_LENGTH":      charLength,
	"CHARACTER_LENGTH": charLength,
	"LOWER":            mapText((*collation.Collation).Lower),
	"LCASE":            mapText((*collation.Collation).Lower),
	"UPPER":            mapText((*collation.Collation).Upper),
	"UCASE":            mapText((*collation.Collation).Upper),
	"LTRIM":            mapText(func(_ *collation.Collation, text string) string { return strings.TrimLeft(text, " ") }),
	"RTRIM":            mapText(func(_ *collation.Collation, text string) string { return strings.TrimRight(text, " ") }),
	"REVERSE":          mapText(reverse),
	"TRIM BOTH":        trim(true, true),
	"TRIM LEADING":     trim(true, false),
	"TRIM TRAILING":    trim(false, true),
	"LEFT":             left,
	"RIGHT":            right,
	"SUBSTRING":        substring,
	"SUBSTR":           substring,
	"MID":              substring,
	"LPAD":             pad(true),
	"RPAD":             pad(false),
	"REPEAT":           repeat,
	"SPACE":            space,
	"INSERT":           insert,
	"ELT":              element,
	"QUOTE":            quote,
	"FORMAT":           formatNumber,
}

// fitsPacket reports whether count times size bytes may be a result, and warns if not.
func fitsPacket(e *value.Env, function string, count, size int) bool {
	if size > 0 && count > maxPacket/size {
		e.Warn(sqlerr.ResultTooLarge, function, maxPacket)
		return false
	}
	return true
}

func join(e *value.Env, v []value.Value, separator string, c *collation.Collation) value.Value {
	parts, size := make([]string, 0, len(v)), 0
	for _, part := range v {
		if !part.IsNull() {
			parts = append(parts, e.Text(part, c))
			size += len(parts[len(parts)-1]) + len(separator)
		}
	}
	if !fitsPacket(e, "concat", size-len(separator), 1) {
		return value.Null
	}
	return value.Text(strings.Join(parts, separator), c)
}

func totalChars(t value.Type, operands []operand) (total int) {
	for _, o := range operands {
		total += o.CharsIn(t.Collation)
	}
	return total
}

func concat(b *binder) binding {
	t := b.textOf(b.args...)
	return strict(withLength(t, totalChars(t, b.args)), func(e *value.Env, v []value.Value) value.Value { return join(e, v, "", t.Collation) })
}

func concatWithSeparator(b *binder) binding {
	t := b.textOf(b.args...)
	t = withLength(t, totalChars(t, b.args[1:])+totalChars(t, b.args[:1])*(len(b.args)-2))
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		if v[0].IsNull() {
			return value.Null
		}
		return join(e, v[1:], e.Text(v[0], t.Collation), t.Collation)
	})
}

var lengthType = value.IntegerType(10, false)

func byteLength(unit int) builder {
	return func(*binder) binding {
		return strict(lengthType, func(_ *value.Env, v []value.Value) value.Value { return value.Int(unit * len(v[0].Encoded())) })
	}
}

func charLength(b *binder) binding {
	c := b.args[0].AsText().Collation
	return strict(lengthType, func(e *value.Env, v []value.Value) value.Value { return value.Int(c.Length(e.Text(v[0], c))) })
}

// editText binds a function whose result is made from its first argument, in its collation.
func editText(t value.Type, edit func(e *value.Env, text string, v []value.Value) string) binding {
	return eager(t, func(e *value.Env, v []value.Value) value.Value {
		return value.Text(edit(e, e.Text(v[0], t.Collation), v), t.Collation)
	})
}

func mapText(change func(*collation.Collation, string) string) builder {
	return func(b *binder) binding {
		t := b.textOf(b.args[0])
		return editText(t, func(_ *value.Env, text string, _ []value.Value) string { return change(t.Collation, text) })
	}
}

func reverse(c *collation.Collation, text string) string {
	if c == collation.Binary {
		data := []byte(text)
		slices.Reverse(data)
		return string(data)
	}
	characters := []rune(text)
	slices.Reverse(characters)
	return string(characters)
}

// trim takes what to remove first, as the syntax does.
func trim(leading, trailing bool) builder {
	return func(b *binder) binding {
		t := b.textOf(b.args[1])
		return eager(t, func(e *value.Env, v []value.Value) value.Value {
			unwanted, text := e.Text(v[0], t.Collation), e.Text(v[1], t.Collation)
			for leading && unwanted != "" && strings.HasPrefix(text, unwanted) {
				text = text[len(unwanted):]
			}
			for trailing && unwanted != "" && strings.HasSuffix(text, unwanted) {
				text = text[:len(text)-len(unwanted)]
			}
			return value.Text(text, t.Collation)
		})
	}
}

// substringType returns the type of a part of the first argument, whose length is the last.
func substringType(b *binder) value.Type {
	t := b.textOf(b.args[0])
	return withLength(t, min(t.Length, b.countOf(b.args[len(b.args)-1])))
}

func left(b *binder) binding {
	t := substringType(b)
	return editText(t, func(e *value.Env, text string, v []value.Value) string {
		return text[:t.Collation.Offset(text, max(e.Int(v[1]), 0))]
	})
}

func right(b *binder) binding {
	t := substringType(b)
	return editText(t, func(e *value.Env, text string, v []value.Value) string {
		return text[t.Collation.Offset(text, max(t.Collation.Length(text)-max(e.Int(v[1]), 0), 0)):]
	})
}

func substring(b *binder) binding {
	t := b.textOf(b.args[0])
	if len(b.args) == 3 {
		t = substringType(b)
	}
	c := t.Collation
	return editText(t, func(e *value.Env, text string, v []value.Value) string {
		from, count := e.Int(v[1]), len(text)
		if len(v) == 3 {
			count = e.Int(v[2])
		}
		if from < 0 {
			from += c.Length(text) + 1
		}
		if from <= 0 || count <= 0 {
			return ""
		}
		text = text[c.Offset(text, from-1):]
		return text[:c.Offset(text, count)]
	})
}

func pad(before bool) builder {
	return func(b *binder) binding {
		t, name := b.extendedText(b.countOf(b.args[1])), strings.ToLower(b.name)
		c := t.Collation
		return nullable(t, func(e *value.Env, v []value.Value) value.Value {
			if v[0].IsNull() {
				return value.Null
			}
			text, length, filler := e.Text(v[0], c), e.Int(v[1]), e.Text(v[2], c)
			missing := length - c.Length(text)
			switch {
			case length < 0 || v[1].IsNull() || v[2].IsNull():
				return value.Null
			case missing <= 0:
				return value.Text(text[:c.Offset(text, length)], c)
			case !fitsPacket(e, name, length, c.MaxBytes()):
				return value.Null
			case filler == "":
				return value.Text("", c)
			}
			size := c.Length(filler)
			filler = strings.Repeat(filler, missing/size) + filler[:c.Offset(filler, missing%size)]
			if before {
				return value.Text(filler+text, c)
			}
			return value.Text(text+filler, c)
		})
	}
}

func repeated(e *value.Env, text string, count int, c *collation.Collation) value.Value {
	if !fitsPacket(e, "repeat", count, len(text)) {
		return value.Null
	}
	return value.Text(strings.Repeat(text, max(count, 0)), c)
}

func repeat(b *binder) binding {
	t := b.textOf(b.args[0])
	return eager(withLength(t, t.Length*b.countOf(b.args[1])), func(e *value.Env, v []value.Value) value.Value {
		return repeated(e, e.Text(v[0], t.Collation), e.Int(v[1]), t.Collation)
	})
}

func space(b *binder) binding {
	t := b.ownText(b.countOf(b.args[0]))
	return strict(t, func(e *value.Env, v []value.Value) value.Value { return repeated(e, " ", e.Int(v[0]), t.Collation) })
}

func insert(b *binder) binding {
	t := b.extendedText(b.args[0].Chars() + b.args[3].Bytes())
	c := t.Collation
	return nullable(t, func(e *value.Env, v []value.Value) value.Value {
		if v[0].IsNull() || v[3].IsNull() {
			return value.Null
		}
		text, inserted := e.Text(v[0], c), e.Text(v[3], c) // MySQL converts these before it looks at the numbers.
		if v[1].IsNull() || v[2].IsNull() {
			return value.Null
		}
		from, count := e.Int(v[1]), e.Int(v[2])
		if from < 1 || from > len(c.Encode(text)) || from > c.Length(text)+1 {
			return value.Text(text, c)
		}
		start := c.Offset(text, from-1)
		end := len(text)
		if count >= 0 {
			end = start + c.Offset(text[start:], count)
		}
		if !fitsPacket(e, "insert", len(text)-(end-start)+len(inserted), 1) {
			return value.Null
		}
		return value.Text(text[:start]+inserted+text[end:], c)
	})
}

func element(b *binder) binding {
	t := b.textOf(b.args[1:]...)
	return binding{typ: t, eval: func(f *frame, args []operand) value.Value {
		if at := f.Int(f.eval(args[0])); at >= 1 && at < len(args) {
			return f.Convert(f.eval(args[at]), t)
		}
		return value.Null
	}}
}

var quoter = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\x00", `\0`, "\x1a", `\Z`)

func quote(b *binder) binding {
	if b.args[0].Binary() || b.args[0].Kind == value.KindBit {
		return b.refuse("QUOTE() of a binary string")
	}
	t := b.textOf(b.args[0])
	if b.args[0].Kind == value.KindNull {
		t = b.ownText(0)
	}
	return nullable(withLength(t, max(2*t.Length+2, len("NULL"))), func(e *value.Env, v []value.Value) value.Value {
		if v[0].IsNull() {
			return value.Text("NULL", t.Collation)
		}
		return repeated(e, "'"+quoter.Replace(e.Text(v[0], t.Collation))+"'", 1, t.Collation)
	})
}

func formatNumber(b *binder) binding {
	const longestDouble = 309
	t, exact := b.ownText(longestDouble*4/3+value.MaxScale+2), b.args[0].Kind.Exact()
	return eager(t, func(e *value.Env, v []value.Value) value.Value {
		scale := min(max(int(int32(e.Int(v[1]))), 0), value.MaxScale)
		var number value.Value
		if exact {
			number = value.Decimal(e.Decimal(v[0]))
		} else {
			number = value.Double(roundFloat(e.Float(v[0]), scale, math.RoundToEven))
		}
		text := number.WithScale(scale).String()
		first := strings.IndexAny(text, "0123456789")
		for at := strings.IndexByte(text+".", '.') - 3; at > first; at -= 3 {
			text = text[:at] + "," + text[at:]
		}
		return value.Text(text, t.Collation)
	})
}
