package query

import (
	"slices"

	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/value"
)

// storedYear is the type that a computed YEAR has in one of MySQL's temporary tables.
var storedYear = value.TypeOf(types.Uint32)

// resultFields returns the fields of a relation with the types that a client is told.
func resultFields(r relation) []field {
	b, isBlock := blockOf(r)
	if !isBlock {
		return r.fields()
	}
	fields := b.fields()
	for at, item := range b.items {
		if item.expr.typ.Kind == value.KindYear && b.storesYear(item.expr) {
			fields[at].typ = storedYear
		}
	}
	return fields
}

// storesYear reports whether MySQL would compute an item, and put it in a temporary table.
func (b *block) storesYear(item *expr) bool {
	ofAggregates := func(e *expr) bool { return e.uses.has(useAggregate, b) }
	switch {
	case item.column != nil && item.column.source.derived != nil:
		return resultFields(item.column.source.derived)[item.column.at].typ.Kind != value.KindYear
	case item.scalar == nil: // A table's column keeps its type, and so do its MIN and its MAX.
		return ofAggregates(item) && item.typ.Declared == nil && (b.stored || b.grouping.stored)
	case item.uses.constant():
		return false
	case ofAggregates(item):
		return b.stored
	}
	sortsGroups := slices.ContainsFunc(b.orderBy, func(key sortKey) bool { return ofAggregates(key.expr) })
	return b.stores(item) || sortsGroups
}
