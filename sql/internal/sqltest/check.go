// Package sqltest has what the tests of several packages share.
//
// A Conn is for one goroutine at a time. A call that can fail the test is for the test's own
// goroutine, so others use Try.
package sqltest

import (
	"bytes"
	"context"
	"fmt"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/txn"
)

// CheckIndexes fails unless every index has just the entries that its table's rows call
// for. It returns the keys that those are. Nothing may be writing.
func CheckIndexes(ctx context.Context, db *router.DB) (keys int, err error) {
	c, err := txn.NewStore(db).Present().Catalog(ctx)
	if err != nil {
		return 0, err
	}
	for _, table := range c.Tables() {
		n, err := checkTable(ctx, db, table)
		if err != nil {
			return 0, fmt.Errorf("table %s: %w", table.Name, err)
		}
		keys += n
	}
	return keys, nil
}

func checkTable(ctx context.Context, db *router.DB, table *catalog.Table) (keys int, err error) {
	ids := []catalog.IndexID{catalog.RowsID}
	for _, x := range table.Indexes {
		ids = append(ids, x.ID)
	}
	wanted := map[string][]byte{}
	for _, id := range ids {
		span := txn.SpanOf(table.Space(id).Prefix())
		for pair, err := range db.Scan(ctx, span.From, span.To) {
			if err == nil && id == catalog.RowsID {
				err = want(ctx, wanted, table, pair.Key[len(span.From):], pair.Value)
			}
			if err != nil {
				return 0, err
			}
			if value, ok := wanted[string(pair.Key)]; !ok || !bytes.Equal(value, pair.Value) {
				return 0, fmt.Errorf("index %d has %q = %q, and its row calls for %q", id, pair.Key, pair.Value, value)
			}
			delete(wanted, string(pair.Key))
			keys++
		}
	}
	for key := range wanted {
		return 0, fmt.Errorf("%d entries are missing, such as %q", len(wanted), key)
	}
	return keys, nil
}

func want(ctx context.Context, wanted map[string][]byte, table *catalog.Table, id, data []byte) error {
	row, err := rows.Decode(ctx, table, data)
	if err != nil {
		return err
	}
	asWritten := *table
	_, asWritten.Revision, err = codec.CutRevision(data)
	if err != nil {
		return err
	}
	entries, err := rows.Entries(ctx, &asWritten, id, row)
	for _, e := range entries {
		if _, taken := wanted[string(e.Key)]; taken {
			return fmt.Errorf("two rows have the unique key %q", e.Key)
		}
		wanted[string(e.Key)] = e.Value
	}
	return err
}
