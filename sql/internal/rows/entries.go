// Package rows keeps a table's rows, and the entries of its indexes, in keys.
//
// A row's ID is its primary key or, without one, a number. After the index's prefix:
//
//	index          key            value
//	the rows       ID             the row
//	unique         columns        ID
//	any other      columns, ID    ID
//
// An entry of a unique index that holds a NULL is like any other index's.
//
// A Cursor, a Writer and a Batch belong to one transaction, and only its goroutine uses them.
// The package starts none: reads that go side by side are one call of the router.
package rows

import (
	"context"
	"fmt"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/tuple"
)

// Entry is one of the pairs that store a row.
type Entry struct {
	Key, Value []byte
	index      *catalog.Index
	// unique is set if another row might want the same key.
	unique bool
}

// Entries returns the pairs that store a row: the row's own, then one for each index.
func Entries(ctx context.Context, table *catalog.Table, id []byte, row sql.Row) ([]Entry, error) {
	data, err := codec.EncodeRow(ctx, table.Schema.Schema, row)
	if err != nil {
		return nil, err
	}
	keyed := len(table.PrimaryKey) > 0
	entries := append(make([]Entry, 0, 1+len(table.Indexes)), Entry{rowKey(table, id), codec.WithRevision(data, table.Revision), table.Primary(), keyed})
	for i := range table.Indexes {
		e, err := indexEntry(ctx, table, &table.Indexes[i], id, row)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func rowKey(table *catalog.Table, id []byte) []byte {
	return append(table.Space(catalog.RowsID).Prefix(), id...)
}

func indexEntry(ctx context.Context, table *catalog.Table, x *catalog.Index, id []byte, row sql.Row) (Entry, error) {
	key, err := appendColumns(ctx, table.Space(x.ID).Prefix(), table, x, row)
	unique := x.Unique
	for _, column := range x.Columns {
		unique = unique && row[column] != nil
	}
	if !unique {
		key = append(key, id...)
	}
	return Entry{key, id, x, unique}, err
}

func appendColumns(ctx context.Context, key []byte, table *catalog.Table, x *catalog.Index, row sql.Row) (_ []byte, err error) {
	for n, column := range x.Columns {
		part := keyColumn(table, x, n)
		if x.Unique && part.CutsAfterSpace(row[column]) {
			return nil, supported.Refusal("a value of a CHAR whose prefix ends with a space, in a unique index,")
		}
		if key, err = part.Append(ctx, key, row[column]); err != nil {
			return nil, err
		}
	}
	return key, nil
}

func keyColumn(table *catalog.Table, x *catalog.Index, n int) codec.KeyColumn {
	return codec.KeyColumn{Type: table.Schema.Schema[x.Columns[n]].Type, Prefix: x.Prefix(n), RankedText: table.KeyFormat == catalog.RankedKeys}
}

// Decode returns a stored row. It fails if that was written under a later definition than the
// table's, which only a statement that has yet to confirm its catalog can find.
func Decode(ctx context.Context, table *catalog.Table, data []byte) (sql.Row, error) {
	if data == nil {
		return nil, fmt.Errorf("an index of table %s names a row that does not exist", table.Name)
	}
	encoded, revision, err := codec.CutRevision(data)
	if err != nil {
		return nil, err
	}
	if revision > table.Revision {
		return nil, fmt.Errorf("a row of table %s is newer than the table's definition", table.Name)
	}
	return codec.DecodeRow(ctx, table.Schema.Schema, encoded)
}

// ColumnEnds appends the position in the key of an index's entry at which each of its columns ends.
func ColumnEnds(ends []int, table *catalog.Table, x *catalog.Index, prefix int, key []byte) ([]int, error) {
	d := tuple.NewDecoder(key[prefix:])
	for n := range x.Columns {
		if err := keyColumn(table, x, n).Skip(d); err != nil {
			return nil, err
		}
		ends = append(ends, len(key)-len(d.Rest()))
	}
	return ends, nil
}
