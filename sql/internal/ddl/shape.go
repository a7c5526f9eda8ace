package ddl

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/value"
)

// MySQL's limits on the columns that it makes for expressions, in characters.
const (
	// widestInt is for the result of a function or an operator, and widestPlainInt for any other. A wider one is a BIGINT.
	widestInt, widestPlainInt = 11, 9
	// widestDouble is that of a DOUBLE that is not the direct result of a function or an operator.
	widestDouble = 23
	// longestVarChar is that of a VARCHAR. A longer text is a TEXT, up to longestText.
	longestVarChar, longestText = 512, 16383
	// textLength is what a TEXT counts for in an expression, and longestMediumText is the most that fits a MEDIUMTEXT.
	textLength, longestMediumText = math.MaxUint16, 1<<22 - 1
)

// shape is what decides the column that CREATE TABLE ... SELECT makes for something that is
// selected. The planner's types do not: they are right for the values, but often wider than MySQL's.
// The zero shape is that of something whose column is not known.
type shape struct {
	known bool
	kind  value.Kind
	// length is the digits of an exact number, or the characters of a text.
	length, scale int
	// width is the most characters of an integer, as MySQL counts them. That of a DOUBLE is zero
	// unless information_schema lists it.
	width int
	// big is set for an integer that makes a BIGINT, and for a result of a TEXT that makes a LONGTEXT.
	big      bool
	nullable bool
	// model, unless nil, is the column to make, but for its name and whether it can be NULL.
	model *catalog.Column
	// opaque is set for a model that no expression is known for.
	opaque bool
	// zeroDefault is set if a model that cannot be NULL is to default to the zero of its type, as any other column does.
	zeroDefault bool
}

func integerShape(digits int, unsigned, nullable bool) shape {
	s := shape{known: true, kind: value.KindInt, length: digits, width: digits + len("-"), nullable: nullable}
	if unsigned {
		s.kind, s.width = value.KindUint, digits
	}
	s.big = s.width > widestInt
	return s
}

func conditionShape(nullable bool) shape {
	return shape{known: true, kind: value.KindInt, length: 1, width: 1, nullable: nullable}
}

func decimalShape(digits, scale int, nullable bool) shape {
	return shape{known: digits <= value.MaxPrecision && scale <= value.MaxScale, kind: value.KindDecimal, length: digits, scale: scale, nullable: nullable}
}

func textShape(length int, nullable bool) shape {
	ofText := length >= textLength && length <= longestMediumText
	return shape{known: length <= longestText || ofText, kind: value.KindText, length: length, big: ofText, nullable: nullable}
}

// plainShape is for a kind that has no length. Its scale, if it has one, is the planner's.
func plainShape(kind value.Kind, nullable bool) shape {
	return shape{known: true, kind: kind, nullable: nullable}
}

func shapeOfColumn(c *catalog.Column, t value.Type) shape {
	s := shape{known: true, kind: t.Kind, length: t.Length, scale: t.Scale}
	switch t.Kind {
	case value.KindInt, value.KindUint:
		s = integerShape(t.Length, t.Kind == value.KindUint, false)
	case value.KindEnum:
		s.length = c.LongestValue()
	}
	s.nullable = c.Nullable
	s.opaque = c.Unsigned || t.Binary() || isBlob(t.Declared) || t.Kind.Approximate() && t.Length > 0 || t.Kind == value.KindBit || t.Kind == value.KindYear
	if strings.HasPrefix(c.Type, "text") && widthOf(c.Collation) > 1 {
		s.length, s.opaque = textLength, false
	}
	s.model = &catalog.Column{
		Type: c.Type, Collation: c.Collation, Members: c.Members, Unsigned: c.Unsigned, ListedPrecision: c.ListedPrecision,
		Default: c.Default, UnlistedDefault: c.UnlistedDefault, OnUpdate: c.OnUpdate, Comment: c.Comment,
	}
	if c.AutoIncrement {
		s.model.Default = "'0'"
	}
	return s
}

func (s shape) isInteger() bool { return s.kind == value.KindInt || s.kind == value.KindUint }

// isNumber reports whether the results of arithmetic on it are known.
func (s shape) isNumber() bool { return s.known && !s.opaque && s.kind.Numeric() }

// characters returns the length of its values as text, if that is known.
func (s shape) characters() (_ int, known bool) {
	switch {
	case !s.known || s.opaque:
		return 0, false
	case s.isInteger():
		return s.width, true
	case s.kind == value.KindDecimal:
		return len("-") + s.length + min(s.scale, len(".")), true
	case s.kind == value.KindDate:
		return len("YYYY-MM-DD"), true
	}
	return s.length, s.kind == value.KindText || s.kind == value.KindEnum
}

// withoutDefault returns a column's shape with no default, unless that is an expression in brackets.
func (s shape) withoutDefault() shape {
	s.model = new(*s.model)
	s.model.OnUpdate = ""
	if !strings.HasPrefix(s.model.Default, "(") {
		s.model.Default, s.model.UnlistedDefault = "", false
	}
	return s
}

// derived returns the shape of a column of a derived table, given that of what it selects.
func (s shape) derived(merged bool) shape {
	switch {
	case s.model == nil && s.kind == value.KindDouble:
		s.width = cmp.Or(s.width, widestDouble)
	case s.model == nil:
		s.big = s.width > widestPlainInt
		s.known = s.known && s.kind != value.KindYear
	case merged:
		s.zeroDefault = s.zeroDefault || s.model.Default != ""
		s = s.withoutDefault()
	case s.model.OnUpdate != "" || strings.HasPrefix(s.model.Default, "CURRENT_TIMESTAMP"),
		s.kind.Dated() && strings.HasPrefix(s.model.Default, "("): // MySQL may find the default invalid.
		return shape{}
	}
	return s
}

// rolledUp returns the shape of a key of WITH ROLLUP, which MySQL takes for an expression.
func (s shape) rolledUp() shape {
	switch {
	case s.model == nil || s.opaque:
	case s.isInteger():
		return integerShape(s.length, s.kind == value.KindUint, true)
	case s.kind == value.KindDecimal:
		return decimalShape(s.length, s.scale, true)
	case s.kind.Textual() && s.length <= longestVarChar:
		return textShape(s.length, true)
	case s.kind == value.KindDouble, s.kind == value.KindDate:
		return plainShape(s.kind, true)
	}
	return shape{}
}

// united returns the shape of a column of a UNION. It knows only operands of one type, or of texts.
func united(a, b shape) shape {
	a, b = a.ofOperand(), b.ofOperand()
	nullable := a.nullable || b.nullable
	switch {
	case !a.known || !b.known || a.kind != b.kind:
	case a.model != nil && b.model != nil && a.model.Type == b.model.Type && a.kind != value.KindEnum:
		a.nullable = nullable
		return a
	case a.kind == value.KindText && !a.opaque && !b.opaque && (!a.isChar() || !b.isChar()) && max(a.length, b.length) <= longestVarChar:
		return textShape(max(a.length, b.length), nullable)
	}
	return shape{}
}

func (s shape) isChar() bool { return s.model != nil && strings.HasPrefix(s.model.Type, "char") }

// ofOperand returns the shape that something has in a UNION with itself.
func (s shape) ofOperand() shape {
	switch {
	case s.model != nil && (strings.Contains(s.model.Type, "text") || s.model.Unsigned):
		return shape{}
	case s.model != nil:
		s.model = &catalog.Column{Type: strings.Replace(s.model.Type, "tinyint(1)", "tinyint", 1), Collation: s.model.Collation}
		if s.model.Type == "double" || s.model.Type == "float" {
			s.model.ListedPrecision = widestDouble
		}
	case s.kind == value.KindInt:
		s.model, s.opaque = &catalog.Column{Type: "bigint"}, true
	}
	s.zeroDefault = true
	return s
}

// column returns the column for a shape, without its name. It is not known unless the planner's type is of the same kind.
func (s shape) column(planned sql.Type) (c catalog.Column, known bool) {
	t := value.TypeOf(planned)
	if s.model != nil {
		c = *s.model
		c.Nullable = s.nullable
		return c, s.known
	}
	c.SetType(planned)
	c.Nullable = s.nullable
	switch s.kind {
	case value.KindInt, value.KindUint:
		c.Type = "int"
		if s.big {
			c.Type = "bigint"
		}
		if s.kind == value.KindUint {
			c.Type += " unsigned"
		}
	case value.KindDecimal:
		c.Type = fmt.Sprintf("decimal(%d,%d)", s.length, s.scale)
	case value.KindDouble:
		c.ListedPrecision = s.width
		return c, s.known && planned == types.Float64
	case value.KindText:
		switch {
		case s.length <= longestVarChar:
			c.SetString(true, s.length)
		case s.big:
			c.SetBlob(math.MaxUint32)
		default:
			c.SetBlob(s.length * widthOf(c.Collation))
		}
	}
	return c, s.known && s.kind == t.Kind && (s.kind != value.KindDecimal || s.scale == t.Scale)
}
