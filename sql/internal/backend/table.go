package backend

import (
	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

// table follows its definition through the changes that its statement makes.
type table struct {
	txn  *txn.Txn
	last *catalog.Table
	asOf *catalog.Catalog // in which last was found
	// current is set for a foreign key's lookups, which see the statement's own writes.
	current bool
	// skipScan has the next scan find nothing.
	skipScan bool
}

var _ interface {
	sql.CommentedTable
	sql.IndexAddressableTable
	sql.IndexedTable
	sql.PrimaryKeyTable
} = (*table)(nil)

func (t *table) def() *catalog.Table {
	if c := t.txn.Loaded(); c != t.asOf && c != nil {
		if def := c.Find(catalog.NameOf(t.last.Database, t.last.Name)).Table; def != nil {
			return def
		}
	}
	return t.last
}

func (t *table) Name() string               { return t.last.Name }
func (t *table) String() string             { return t.last.Name }
func (t *table) Comment() string            { return t.def().Comment }
func (t *table) Collation() sql.CollationID { return catalog.Collation(t.def().Collation) }

func (t *table) Schema(ctx *sql.Context) sql.Schema { return t.PrimaryKeySchema(ctx).Schema }

func (t *table) PrimaryKeySchema(*sql.Context) sql.PrimaryKeySchema {
	def := t.def()
	if t.txn.Job != nil { // the engine edits the columns of a table that it alters
		def = def.Clone()
		_ = t.txn.Fail(def.Resolve())
	}
	return def.Schema
}

func (t *table) reader() txn.Reader {
	if t.current {
		return t.txn.Now(t.def().ID)
	}
	return t.txn.Before(t.def().ID)
}

// partition is all rows of a scan or a lookup, so that they come in order.
type partition struct{ lookup sql.IndexLookup }

func (*partition) Key() []byte { return nil }

func (t *table) Partitions(*sql.Context) (sql.PartitionIter, error) {
	if t.skipScan {
		t.skipScan = false
		return sql.PartitionsToPartitionIter(), nil
	}
	return sql.PartitionsToPartitionIter(&partition{}), nil
}

func (t *table) LookupPartitions(_ *sql.Context, lookup sql.IndexLookup) (sql.PartitionIter, error) {
	return sql.PartitionsToPartitionIter(&partition{lookup}), nil
}

func (t *table) PartitionRows(ctx *sql.Context, p sql.Partition) (sql.RowIter, error) {
	lookup := p.(*partition).lookup
	if lookup.IsEmpty() {
		return rows.Scan(t.reader(), t.def()), nil
	}
	x, ours := lookup.Index.(*index)
	ranges, plain := lookup.Ranges.(sql.MySQLRangeCollection)
	if !ours || !plain || x.table.ID != t.def().ID {
		return nil, supported.Refusal("this use of index " + lookup.Index.ID())
	}
	return rows.Lookup(ctx, t.reader(), t.def(), x.def, ranges, lookup.IsReverse), nil
}

func (t *table) IndexedAccess(*sql.Context, sql.IndexLookup) sql.IndexedTable { return t }

// PreciseMatch has the engine keep its filters. It rounds a lookup's bounds to the
// column's type, so they can admit rows that the query does not.
func (t *table) PreciseMatch() bool { return false }

func (t *table) GetIndexes(*sql.Context) ([]sql.Index, error) {
	def := t.def()
	indexes := make([]sql.Index, 0, 1+len(def.Indexes))
	if len(def.PrimaryKey) > 0 {
		indexes = append(indexes, &index{table: def, def: def.Primary()})
	}
	for i := range def.Indexes {
		if !def.Indexes[i].Building {
			indexes = append(indexes, &index{table: def, def: &def.Indexes[i]})
		}
	}
	return indexes, nil
}
