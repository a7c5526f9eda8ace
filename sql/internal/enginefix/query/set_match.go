package query

import (
	"iter"

	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// matched runs an INTERSECT or an EXCEPT. It reads both operands before it yields a row, since
// any row may show that the operation must be refused.
func (o *setOperation) matched(env *value.Env) iter.Seq[[]value.Value] {
	return func(yield func([]value.Value) bool) {
		var held buffer
		defer held.Release()
		sizes := o.newTextSizes()
		left, right := o.newSide(&held), o.newSide(&held)
		for row := range o.right.rows(env) {
			right.add(env, row)
			sizes.check(env, row)
		}
		var kept [][]value.Value
		for row := range o.left.rows(env) {
			occurrence := left.add(env, row)
			sizes.check(env, row)
			// With ALL, each row on the right is matched with one on the left.
			matched := occurrence <= right.rows.counts[rowKey(env, row)]
			if (o.all || occurrence == 1) && matched == (o.operator == intersectOperator) {
				held.charge(env, rowBytes(row))
				kept = append(kept, row)
			}
		}
		if o.nested && (right.hasNullFor(left, o.left) || o.operator == intersectOperator && left.hasNullFor(right, o.right)) {
			env.Fail(supported.Refusal("INTERSECT or EXCEPT within another query, of a NULL and a column that may be NOT NULL,"))
		}
		for _, row := range kept {
			if stopped(env) || !yield(row) {
				return
			}
		}
	}
}

// setSide is the rows of one operand.
type setSide struct {
	rows rowCounts
	// nulls says which columns have had a NULL.
	nulls []bool
}

func (o *setOperation) newSide(held *buffer) *setSide {
	return &setSide{rowCounts{buffer: held}, make([]bool, len(*o.columns))}
}

// add returns how many rows like this one there are now.
func (s *setSide) add(env *value.Env, row []value.Value) int {
	for at, v := range row {
		s.nulls[at] = s.nulls[at] || v.IsNull()
	}
	return s.rows.add(env, row)
}

// hasNullFor reports whether s has a NULL in a column that is not known to be nullable in the other
// operand, which has rows. In a derived table, MySQL then takes that NULL for some other value.
func (s *setSide) hasNullFor(other *setSide, of relation) bool {
	for at, null := range s.nulls {
		if null && len(other.rows.counts) > 0 && !other.nulls[at] && !declaredNullable(of, at) {
			return true
		}
	}
	return false
}

// declaredNullable reports whether a column of an operand is one of a stored table that can be NULL.
func declaredNullable(r relation, at int) bool {
	o, ok := r.(operand)
	if !ok {
		return false
	}
	origin := o.relation.fields()[at].origin
	return origin != nil && origin.declared != nil && origin.declared.Nullable
}

// textSizes finds equal rows whose texts differ in size, as 'a' and 'á' do. In a CHAR whose collation
// does not pad, MySQL's INTERSECT and EXCEPT hold those distinct.
type textSizes struct {
	// columns is the positions of those that may be such a CHAR.
	columns []int
	// byKey has no more keys than the operands' counts, which are charged for.
	byKey map[string]int
}

func (o *setOperation) newTextSizes() textSizes {
	sizes := textSizes{byKey: map[string]int{}}
	for at, f := range *o.columns {
		if f.typ.Kind == value.KindText && !f.typ.Binary() && !f.typ.Collation.Padded() && !declaredVarying(o, at) {
			sizes.columns = append(sizes.columns, at)
		}
	}
	return sizes
}

// declaredVarying reports whether a column of some operand has a declared type other than CHAR.
func declaredVarying(r relation, at int) bool {
	if operation, ok := r.(*setOperation); ok {
		return declaredVarying(operation.left, at) || declaredVarying(operation.right, at)
	}
	declared := r.(operand).relation.fields()[at].typ.Declared
	return declared != nil && declared.Type() != sqltypes.Char
}

func (s textSizes) check(env *value.Env, row []value.Value) {
	if len(s.columns) == 0 {
		return
	}
	key, size := rowKey(env, row), 0
	for _, at := range s.columns {
		size += len(row[at].String())
	}
	if earlier, seen := s.byKey[key]; seen && earlier != size {
		env.Fail(supported.Refusal("INTERSECT or EXCEPT of CHAR values that are equal but for accents"))
	}
	s.byKey[key] = size
}
