package query

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/value"
)

// With no statistics, these stand for the sizes of all tables.
const (
	// assumedRows is large, so that a table is not scanned where a row could be looked up.
	assumedRows = 1_000_000
	// derivedRows is the size of a query's result.
	derivedRows = 1000
	// matchingRows have one value of a column.
	matchingRows = 10
	// rangeShare of the rows lie in a range, or pass a condition.
	rangeShare = 0.1
)

// access is how a stored table is read. The zero access reads it whole.
type access struct {
	index       *index
	restriction *restriction
	// width is how many of the index's columns the restriction narrows.
	width   int
	reverse bool
	// rows is how many it is expected to find.
	rows float64
}

func (a access) narrows() bool { return a.width > 0 }

// narrowing is how far a restriction narrows a column.
type narrowing uint8

const (
	notNarrowed narrowing = iota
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

// accessBy returns how a restriction can use an index.
func (x *index) accessBy(r *restriction) access {
	a := access{index: x, restriction: r, rows: assumedRows}
	for _, c := range x.columns {
		n := r.narrowing(c)
		if n == notNarrowed || a.width == x.usable {
			return a
		}
		a.width++
		if n == toRanges {
			a.rows = max(a.rows*rangeShare, 2)
			return a
		}
		a.rows = min(a.rows, 1+float64(matchingRows)/float64(a.width))
	}
	if x.Unique {
		a.rows = 1
	}
	return a
}

// bestAccess returns the access that finds the fewest rows. Of equals, it prefers one that
// gives them in an order, and reports whether it does.
func (t *storedTable) bestAccess(r *restriction, order []sortKey) (best access, ordered bool) {
	best.rows = assumedRows
	for _, x := range t.indexes {
		if x.ignored {
			continue
		}
		a := x.accessBy(r)
		inOrder := a.gives(order)
		if a.rows < best.rows || a.rows == best.rows && inOrder && !ordered {
			a.reverse = inOrder && order[0].descending
			best, ordered = a, inOrder
		}
	}
	return best, ordered
}

// gives reports whether the index, read in one direction, has rows in an order.
func (a access) gives(order []sortKey) bool {
	if len(order) == 0 || !a.index.ordered() || slices.ContainsFunc(order, func(key sortKey) bool { return key.descending != order[0].descending }) {
		return false
	}
	for _, c := range a.index.columns {
		if len(order) > 0 && order[0].column == c {
			order = order[1:]
		} else if !a.restriction.fixes(c) {
			break
		}
	}
	return len(order) == 0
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
