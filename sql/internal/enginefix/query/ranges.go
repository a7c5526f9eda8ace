package query

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/value"
)

// maxCombinations bounds the ranges that come of combining lists of values for several columns.
const maxCombinations = 10_000

// cut is a place between two values of a column, of which NULL is the least.
type cut struct {
	value value.Value
	// above is set if the place is just above the value, and not just below it.
	above bool
	// top is set for the place above all values.
	top bool
}

var (
	belowNull = cut{}
	aboveNull = cut{above: true}
	aboveAll  = cut{top: true}
)

func (c cut) compare(other cut) int {
	if c.top || other.top {
		return compareBools(c.top, other.top)
	}
	return cmp.Or(value.Compare(c.value, other.value), compareBools(c.above, other.above))
}

func compareBools(a, b bool) int { return value.Compare(value.Bool(a), value.Bool(b)) }

// interval is the values between two cuts.
type interval struct{ from, to cut }

func (i interval) single() bool {
	return !i.to.top && !i.from.above && i.to.above && value.Compare(i.from.value, i.to.value) == 0
}

// intervals is sorted, and none is empty or overlaps another.
type intervals []interval

var everything = intervals{{belowNull, aboveAll}}

func unionOf(all []interval) (merged intervals) {
	all = slices.DeleteFunc(all, func(i interval) bool { return i.from.compare(i.to) >= 0 })
	slices.SortFunc(all, func(a, b interval) int { return a.from.compare(b.from) })
	for _, next := range all {
		if len(merged) == 0 || merged[len(merged)-1].to.compare(next.from) < 0 {
			merged = append(merged, next)
		} else if last := &merged[len(merged)-1]; last.to.compare(next.to) < 0 {
			last.to = next.to
		}
	}
	return merged
}

func (a intervals) intersect(b intervals) (common intervals) {
	for len(a) > 0 && len(b) > 0 {
		if a[0].to.compare(b[0].to) > 0 {
			a, b = b, a
		}
		overlap := a[0]
		if overlap.from.compare(b[0].from) < 0 {
			overlap.from = b[0].from
		}
		if overlap.from.compare(overlap.to) < 0 {
			common = append(common, overlap)
		}
		a = a[1:]
	}
	return common
}

// intervals returns values of a column that include all that satisfy r.
func (r *restriction) intervals(env *value.Env, c *column) intervals {
	var all []interval
	switch {
	case r.column == nil && !r.any:
		common := everything
		for _, part := range r.parts {
			common = common.intersect(part.intervals(env, c))
		}
		return common
	case r.column == nil:
		for _, part := range r.parts {
			all = append(all, part.intervals(env, c)...)
		}
	case r.column != c:
		return everything
	case r.operator == isNotNull:
		return intervals{{aboveNull, aboveAll}}
	case r.subquery != nil:
		typ := r.subquery.fields()[0].typ
		for _, row := range r.subquery.first(env, noLimit.count) {
			all = r.appendSatisfying(env, all, row[0], typ)
		}
	default:
		for _, operand := range r.operands {
			all = r.appendSatisfying(env, all, operand.eval(env), operand.typ)
		}
	}
	return unionOf(all)
}

// appendSatisfying appends the values of the column that can satisfy r with one operand.
func (r *restriction) appendSatisfying(env *value.Env, all []interval, operand value.Value, typ value.Type) []interval {
	switch {
	case operand.IsNull() && r.operator == "<=>":
		return append(all, interval{belowNull, aboveNull})
	case operand.IsNull():
		return all
	case r.operator == "LIKE":
		return append(all, likeInterval(env.Text(operand, r.column.typ.Collation), r.column.typ.Collation))
	case r.column.typ.Kind == value.KindEnum:
		return append(all, memberInterval(env, r.column.typ, operand))
	}
	key, exact, known := nearest(env, r.column.typ, operand, typ)
	if !known {
		return append(all, interval{aboveNull, aboveAll})
	}
	below, above := cut{value: key}, cut{value: key, above: true}
	switch {
	case r.operator == "<" && exact:
		return append(all, interval{aboveNull, below})
	case r.operator == ">" && exact:
		return append(all, interval{above, aboveAll})
	case r.operator == "<", r.operator == "<=":
		return append(all, interval{aboveNull, above})
	case r.operator == ">", r.operator == ">=":
		return append(all, interval{below, aboveAll})
	}
	return append(all, interval{below, above})
}

// ranges evaluates the restriction's operands, and returns what to read of the index.
func (a access) ranges(env *value.Env) []rows.Range {
	ranges := []rows.Range{nil}
	for _, c := range a.index.columns[:a.width] {
		values := a.restriction.intervals(env, c)
		if len(ranges) > 1 && len(values) > 1 && len(ranges)*len(values) > maxCombinations {
			break
		}
		narrower := make([]rows.Range, 0, len(ranges)*len(values))
		for _, r := range ranges {
			for _, i := range values {
				narrower = append(narrower, append(slices.Clip(r), rows.Interval{From: i.from.stored(env, c), To: i.to.stored(env, c)}))
			}
		}
		ranges = narrower
		if slices.ContainsFunc(values, func(i interval) bool { return !i.single() }) {
			break
		}
	}
	return ranges
}

func (c cut) stored(env *value.Env, of *column) rows.Cut {
	return rows.Cut{Value: value.ToEngine(env, c.value, of.typ), Above: c.above, Top: c.top}
}
