package query

import (
	"slices"
)

// use is something that an expression depends on, and that can change between two evaluations.
type use struct {
	kind useKind
	// block is the one that has the column, the aggregate or the window function.
	block  *block
	column *column
	// grouped is set if the use needs no check against GROUP BY.
	grouped bool
	// windowKey, unless nil, is the key of a window that has the column. GROUP BY may have that key too.
	windowKey *expr
}

type useKind uint8

const (
	useColumn useKind = iota
	useAggregate
	useWindow
	// useInjected is a value that the caller put into the tree, and may change between runs.
	useInjected
	// useIteration is the rows that the last iteration of a recursion added.
	useIteration
	// useVolatile is a function such as RAND, or a variable that the statement assigns.
	useVolatile
)

// uses is all that an expression or a relation depends on. Without any, it is a constant.
type uses []use

func usesOf(expressions ...*expr) (all uses) {
	for _, e := range expressions {
		all = append(all, e.uses...)
	}
	return all
}

// without returns the uses that fail a test, each of them once.
func (us uses) without(drop func(use) bool) (kept uses) {
	seen := map[use]bool{}
	for _, u := range us {
		if !drop(u) && !seen[u] {
			seen[u] = true
			kept = append(kept, u)
		}
	}
	return kept
}

// outside returns the uses that are not of a block.
func (us uses) outside(b *block) uses {
	return us.without(func(u use) bool { return u.block == b })
}

func (us uses) withoutKind(kind useKind) uses {
	return us.without(func(u use) bool { return u.kind == kind })
}

// grouped returns a copy in which the uses of a block need no check against its GROUP BY.
func (us uses) grouped(of *block) uses {
	marked := slices.Clone(us)
	for i, u := range marked {
		marked[i].grouped = u.grouped || u.block == of
	}
	return marked
}

func (us uses) constant() bool { return len(us) == 0 }

func (us uses) has(kind useKind, of *block) bool {
	return slices.ContainsFunc(us, func(u use) bool { return u.kind == kind && u.block == of })
}

func (us uses) volatile() bool { return us.has(useVolatile, nil) }

// sources returns the tables of a block whose columns are used.
func (us uses) sources(of *block) (set sourceSet) {
	for _, u := range us {
		if u.kind == useColumn && u.block == of {
			set |= u.column.source.bit
		}
	}
	return set
}

// only reports whether nothing is used but the columns of one table.
func (us uses) only(s *source) bool {
	return !slices.ContainsFunc(us, func(u use) bool { return u.kind != useColumn || u.column.source != s })
}
