package catalog

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/tuple"
)

// The second element of a key says what it is. Counters come first, so that no span
// between keys that a transaction uses holds one: they are written from outside it.
const (
	counterKeys = iota
	spaceKeys
	catalogKeys
	// FirstTable is the lowest ID of a table. IDs are never used again.
	FirstTable
)

// Every table has the first of these indexes.
const (
	RowsID IndexID = iota + 1
	_              // Tables without a primary key in format 1 may have keys here, which nothing reads.
	firstIndex
)

// Identifiers. That of an index is unique within its table.
type (
	TableID uint64
	IndexID uint64
)

// Keys and prefixes that are the same in every cluster.
var (
	// IDsKey counts the IDs given to tables, and to rows without a primary key.
	IDsKey = key(counterKeys)
	// SpacesPrefix starts the keys that Space.Key returns.
	SpacesPrefix = key(spaceKeys)
	// VersionKey counts the changes to the catalog, and is the prefix of its entries.
	VersionKey = key(catalogKeys)
)

func key(elements ...uint64) []byte {
	k := tuple.AppendString(make([]byte, 0, 16), "sql", tuple.Asc)
	for _, e := range elements {
		k = tuple.AppendUint(k, e, tuple.Asc)
	}
	return slices.Clip(k)
}

// Key returns where the entry of a name is stored.
func (n Name) Key() []byte {
	return tuple.AppendString(tuple.AppendString(VersionKey, n.database, tuple.Asc), n.table, tuple.Asc)
}

// CounterKey returns the key of the table's last AUTO_INCREMENT value.
func (id TableID) CounterKey() []byte { return key(counterKeys, uint64(id)) }

// StatisticsKey returns the key of what is known of the table's contents.
func (id TableID) StatisticsKey() []byte { return key(counterKeys, uint64(id), 1) }

// LockKey returns the key that GET_LOCK locks for a name, whatever its case. It never has a value.
func LockKey(name string) []byte { return tuple.AppendString(IDsKey, strings.ToLower(name), tuple.Asc) }

// Space is the keys of one index or, if Index is zero, of a whole table.
type Space struct {
	Table TableID
	Index IndexID
}

// Prefix returns what the space's keys start with.
func (s Space) Prefix() []byte {
	if s.Index == 0 {
		return key(uint64(s.Table))
	}
	return key(uint64(s.Table), uint64(s.Index))
}

// Key returns where a space is recorded while it is being filled or erased.
func (s Space) Key() []byte { return key(spaceKeys, uint64(s.Table), uint64(s.Index)) }
