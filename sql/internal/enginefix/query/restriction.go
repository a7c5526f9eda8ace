package query

import (
	"math"
	"slices"

	"github.com/shardd/shardd/sql/internal/value"
)

// restriction says which values a column can have. It is a comparison, or else it joins others.
type restriction struct {
	// any is set if one of the parts holds, and otherwise all do.
	parts []*restriction
	any   bool

	column *column
	// operator is =, <=>, <, <=, >, >=, LIKE or IS NOT NULL. With several operands, it holds for one of them.
	operator string
	operands []*expr
	// subquery, unless nil, gives the operands of =.
	subquery *subquery
	// uses is what the operands depend on.
	uses uses
}

const isNotNull = "IS NOT NULL"

// allOf joins restrictions with AND. A nil one restricts nothing.
func allOf(parts ...*restriction) *restriction {
	parts = slices.DeleteFunc(parts, func(r *restriction) bool { return r == nil })
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return &restriction{parts: parts}
}

// anyOf joins restrictions with OR. It may reuse the first.
func anyOf(left, right *restriction) *restriction {
	switch {
	case left == nil || right == nil:
		return nil
	case left.any:
		left.parts = append(left.parts, right)
		return left
	}
	return &restriction{parts: []*restriction{left, right}, any: true}
}

// mapped returns r with each comparison replaced. Where replace gives nil, the result is weaker.
func (r *restriction) mapped(replace func(*restriction) *restriction) *restriction {
	if r == nil {
		return nil
	}
	if r.column != nil {
		return replace(r)
	}
	parts := make([]*restriction, len(r.parts))
	for i, part := range r.parts {
		parts[i] = part.mapped(replace)
	}
	if !r.any {
		return allOf(parts...)
	}
	if slices.Contains(parts, nil) {
		return nil
	}
	return &restriction{parts: parts, any: true}
}

// conjuncts returns the restrictions that all hold where r does, none of which is an AND.
func (r *restriction) conjuncts() (all []*restriction) {
	switch {
	case r == nil:
		return nil
	case r.column != nil || r.any:
		return []*restriction{r}
	}
	for _, part := range r.parts {
		all = append(all, part.conjuncts()...)
	}
	return all
}

// comparesWith reports whether any comparison of one of some columns passes a test.
func (r *restriction) comparesWith(columns []*column, test func(*restriction) bool) bool {
	if r.column != nil {
		return slices.Contains(columns, r.column) && test(r)
	}
	return slices.ContainsFunc(r.parts, func(part *restriction) bool { return part.comparesWith(columns, test) })
}

// narrowing is how far a restriction narrows a column.
type narrowing uint8

const (
	notNarrowed narrowing = iota
	toNotNull
	toRanges
	toValues
	toOneValue
)

func (r *restriction) narrowing(c *column) narrowing {
	switch {
	case r == nil:
		return notNarrowed
	case r.column == nil:
		return r.narrowingOfParts(c)
	case r.column != c:
		return notNarrowed
	case r.operator == isNotNull:
		return toNotNull
	case r.operator != "=" && r.operator != "<=>":
		return toRanges
	case len(r.operands) == 1:
		return toOneValue
	}
	return toValues
}

func (r *restriction) narrowingOfParts(c *column) narrowing {
	least, most := toValues, notNarrowed
	for _, part := range r.parts {
		n := part.narrowing(c)
		least, most = min(least, n), max(most, n)
	}
	if r.any {
		return least
	}
	return most
}

// valueCount returns how many values r lists for a column that it narrows to values.
func (r *restriction) valueCount(env *value.Env, c *column) float64 {
	switch {
	case r.subquery != nil:
		return r.subquery.expectedRows(env)
	case r.column != nil:
		return float64(len(r.operands))
	}
	sum, least := 0.0, math.Inf(1)
	for _, part := range r.parts {
		if part.narrowing(c) >= toValues {
			count := part.valueCount(env, c)
			sum, least = sum+count, min(least, count)
		}
	}
	if r.any {
		return sum
	}
	return least
}

// fixes reports whether all values of a column that satisfy r sort alike.
func (r *restriction) fixes(c *column) bool {
	switch {
	case r == nil || r.any:
		return false
	case r.column == nil:
		return slices.ContainsFunc(r.parts, func(part *restriction) bool { return part.fixes(c) })
	case r.narrowing(c) != toOneValue:
		return false
	}
	// A comparison as doubles can hold two large integers equal.
	operand := r.operands[0].typ.Kind
	return operand == value.KindNull || value.ComparedAs(c.typ.Kind, operand) != value.KindDouble
}
