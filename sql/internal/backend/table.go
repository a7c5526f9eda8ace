package backend

import (
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

type table struct {
	txn *txn.Txn
	def *catalog.Table
	// target is set if the statement changes its rows, which then end with their handles.
	target bool
}

var _ interface {
	sql.CommentedTable
	sql.IndexAddressableTable
	sql.IndexedTable
	sql.PrimaryKeyTable
} = (*table)(nil)

func (t *table) Name() string               { return t.def.Name }
func (t *table) String() string             { return t.def.Name }
func (t *table) Comment() string            { return t.def.Comment }
func (t *table) Collation() sql.CollationID { return catalog.Collation(t.def.Collation) }

func (t *table) Schema(ctx *sql.Context) sql.Schema { return t.PrimaryKeySchema(ctx).Schema }

func (t *table) PrimaryKeySchema(*sql.Context) sql.PrimaryKeySchema {
	if t.target {
		return rows.TargetSchema(t.def)
	}
	return t.def.Schema
}

func (t *table) reader() txn.Reader { return t.txn.Before(t.def.ID) }

// partition is all rows of a scan or a lookup, so that they come in order.
type partition struct{ lookup sql.IndexLookup }

func (*partition) Key() []byte { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(&partition{}), nil
}

func (t *table) LookupPartitions(_ *sql.Context, lookup sql.IndexLookup) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(&partition{lookup}), nil
}

func (t *table) PartitionRows(ctx *sql.Context, p sql.Partition) (sql.RowIter, error) {
	lookup := p.(*partition).lookup
	if lookup.IsEmpty() {
		return t.rowsOf(rows.Scan(t.reader(), t.def)), nil
	}
	x, ours := lookup.Index.(*index)
	ranges, plain := lookup.Ranges.(sql.MySQLRangeCollection)
	if !ours || !plain || x.table.ID != t.def.ID {
		return nil, supported.Refusal("this use of index " + lookup.Index.ID())
	}
	return t.rowsOf(rows.Lookup(ctx, t.reader(), t.def, x.def, ranges, lookup.IsReverse)), nil
}

func (t *table) rowsOf(c *rows.Cursor) sql.RowIter {
	if t.target {
		return rows.WithHandles{Cursor: c}
	}
	return c
}

func (t *table) IndexedAccess(*sql.Context, sql.IndexLookup) sql.IndexedTable { return t }

// PreciseMatch has the engine keep its filters. It rounds a lookup's bounds to the
// column's type, so they can admit rows that the query does not.
func (t *table) PreciseMatch() bool { return false }

func (t *table) GetIndexes(*sql.Context) (indexes []sql.Index, _ error) {
	for _, key := range t.def.Keys() {
		indexes = append(indexes, &index{table: t.def, def: key})
	}
	return indexes, nil
}
