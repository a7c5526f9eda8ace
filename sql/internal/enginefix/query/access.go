package query

import (
	"slices"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/value"
)

// maxUnionParts bounds the terms of an OR for which indexes are chosen one by one.
const maxUnionParts = 64

// access is how a stored table is read. With neither an index nor a union, it is read whole.
type access struct {
	index       *index
	restriction *restriction
	// width is how many of the index's columns the restriction narrows.
	width int
	// ordered is set if the rows come in the order that was asked for.
	ordered, reverse bool
	// union, unless nil, has an access for each term of an OR.
	union []access

	// rows is how many one run is expected to find, and cost what that takes.
	rows, cost float64
}

func (a access) narrows() bool { return a.width > 0 || a.union != nil }

// costAlone is that of a run that shares its round trips with no other.
func (a access) costAlone() float64 {
	if a.index != nil && a.index.ID != catalog.RowsID {
		return a.cost + 2*roundTripCost
	}
	return a.cost + roundTripCost
}

// accessBy returns how a restriction can use an index. It is not yet priced.
func (x *index) accessBy(r *restriction, order []sortKey) access {
	a := access{index: x, restriction: r}
	for _, c := range x.columns[:x.usable] {
		n := r.narrowing(c)
		if n != notNarrowed {
			a.width++
		}
		if n < toValues {
			break
		}
	}
	a.ordered, a.reverse = a.gives(order)
	return a
}

// listsValues reports whether the restriction gives values, and not ranges, for each column that it narrows.
func (a access) listsValues() bool {
	return a.width > 0 && a.restriction.narrowing(a.index.columns[a.width-1]) >= toValues
}

// findsPoints reports whether it looks up whole keys of a unique index.
func (a access) findsPoints() bool {
	if !a.listsValues() || !a.index.Unique || a.width < len(a.index.columns) {
		return false
	}
	return !a.restriction.comparesWith(a.index.columns, func(r *restriction) bool { return r.operator == "<=>" && r.column.nullable })
}

// findsOneRow reports whether it looks up one key of a unique index.
func (a access) findsOneRow() bool {
	return a.findsPoints() && !slices.ContainsFunc(a.index.columns, func(c *column) bool { return a.restriction.narrowing(c) != toOneValue })
}

// gives reports whether the index has rows in an order, and whether it must be read in reverse for that.
func (a access) gives(order []sortKey) (ordered, reverse bool) {
	if len(order) == 0 {
		return false, false
	}
	order = slices.DeleteFunc(slices.Clone(order), func(key sortKey) bool { return key.column != nil && a.restriction.fixes(key.column) })
	reverse = len(order) > 0 && order[0].descending
	for _, c := range a.index.sortedBy {
		if len(order) > 0 && order[0].column == c && order[0].descending == reverse {
			order = order[1:]
		} else if !a.restriction.fixes(c) {
			break
		}
	}
	return len(order) == 0, reverse && len(order) == 0
}

// accessChoice is the cheapest ways to read a table under a restriction.
type accessChoice struct {
	cheapest access
	// ordered is the cheapest that gives the wanted order, or nil.
	ordered *access
	// fewestRows is the least that any index says can satisfy the restriction.
	fewestRows float64
}

// chooseAccess prices a scan, each index, and a union of indexes for each OR.
func chooseAccess(env *value.Env, e *estimator, t *storedTable, r *restriction, order []sortKey) accessChoice {
	choice := chooseIndex(env, e, t, r, order)
	conjuncts := r.conjuncts()
	for at, either := range conjuncts {
		if !either.any || len(either.parts) > maxUnionParts || len(conjuncts) > maxUnionParts {
			continue
		}
		others := allOf(slices.Delete(slices.Clone(conjuncts), at, at+1)...)
		var union access
		for _, term := range either.parts {
			part := chooseIndex(env, e, t, allOf(term, others), nil).cheapest
			union.union = append(union.union, part)
			union.rows += part.rows
			union.cost += part.cost + roundTripCost
		}
		if union.cost < choice.cheapest.cost {
			choice.cheapest, choice.fewestRows = union, min(choice.fewestRows, union.rows)
		}
	}
	return choice
}

func chooseIndex(env *value.Env, e *estimator, t *storedTable, r *restriction, order []sortKey) accessChoice {
	scan := e.priced(env, t, access{})
	choice := accessChoice{cheapest: scan, fewestRows: scan.rows}
	for _, x := range t.indexes {
		a := x.accessBy(r, order)
		if x.ignored || !a.narrows() && !a.ordered {
			continue
		}
		a = e.priced(env, t, a)
		choice.fewestRows = min(choice.fewestRows, a.rows)
		// A scan conflicts with every write to the table, so an index wins unless it costs far more.
		beatsScan := !choice.cheapest.narrows() && a.narrows() && (t.forced || a.cost < scan.cost+2*roundTripCost)
		if a.cost < choice.cheapest.cost || beatsScan {
			choice.cheapest = a
		}
		if a.ordered && (choice.ordered == nil || a.cost < choice.ordered.cost) {
			choice.ordered = &a
		}
	}
	return choice
}

// offersChoice reports whether statistics could change how a table alone is read.
func (t *storedTable) offersChoice(r *restriction, order []sortKey) (offers bool) {
	for _, x := range t.indexes {
		a := x.accessBy(r, order)
		if a.findsOneRow() && !x.ignored {
			return false
		}
		either := r != nil && r.comparesWith(x.columns, func(*restriction) bool { return true })
		offers = offers || x.ID != catalog.RowsID && (a.ordered || either)
	}
	return offers
}
