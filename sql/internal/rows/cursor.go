package rows

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/txn"
)

// A cursor's pages start small, for a query that wants few rows, and grow.
const (
	firstPage = 128
	lastPage  = 2048
)

// Cursor reads rows in the order of an index, a page at a time. It holds nothing open.
type Cursor struct {
	reader  txn.Reader
	table   *catalog.Table
	index   *catalog.Index
	reverse bool
	parts   []part // yet to be read
	size    int    // of the next page
	page    []found
	idAt    int // in the key of a row
	// limited is set if the query may stop early. A cursor that locks then reads little ahead.
	limited bool
	// passed counts the rows that it has given.
	passed int
}

// found is a stored row, or at first an index's entry for it, and where it was found.
type found struct {
	key, id, value []byte
}

// Scan returns a cursor on all rows of a table.
func Scan(r txn.Reader, table *catalog.Table) *Cursor {
	all := part{Span: txn.SpanOf(table.Space(catalog.RowsID).Prefix())}
	return &Cursor{reader: r, table: table, index: table.Primary(), parts: []part{all}, size: firstPage}
}

// Lookup returns a cursor on the rows whose values in an index are in any of ranges. It may
// give others too.
func Lookup(ctx context.Context, r txn.Reader, table *catalog.Table, x *catalog.Index, ranges []Range, reverse bool) *Cursor {
	c := &Cursor{reader: r, table: table, index: x, reverse: reverse, parts: parts(ctx, table, x, ranges), size: firstPage}
	if reverse {
		slices.Reverse(c.parts)
	}
	return c
}

// Matching returns a cursor on the rows whose first columns in an index equal some values.
func Matching(ctx context.Context, r txn.Reader, table *catalog.Table, x *catalog.Index, values sql.Row) (*Cursor, error) {
	leading, row := *x, make(sql.Row, len(table.Columns))
	leading.Columns = x.Columns[:len(values)]
	for n, column := range leading.Columns {
		row[column] = values[n]
	}
	key, err := appendColumns(ctx, table.Space(x.ID).Prefix(), table, &leading, row)
	p := part{Span: txn.Span{From: key, To: above(key)}, point: x.Unique && len(values) == len(x.Columns)}
	return &Cursor{reader: r, table: table, index: x, parts: []part{p}, size: firstPage}, err
}

// Next returns the next row, or io.EOF.
func (c *Cursor) Next(ctx *sql.Context) (sql.Row, error) {
	stored, err := c.NextStored(ctx)
	return stored.Row, err
}

// NextStored is Next for a caller that may change the row.
func (c *Cursor) NextStored(ctx *sql.Context) (Stored, error) {
	for len(c.page) > 0 || len(c.parts) > 0 {
		if len(c.page) == 0 {
			if err := c.turnPage(ctx); err != nil {
				return Stored{}, err
			}
			continue
		}
		next := c.page[0]
		c.page = c.page[1:]
		c.passed++
		if stored, ok, err := c.open(ctx, next); ok || err != nil {
			return stored, err
		}
	}
	return Stored{}, io.EOF
}

// open decodes a row, unless it was found by an entry of the snapshot that the transaction's own
// writes have made wrong.
func (c *Cursor) open(ctx context.Context, f found) (_ Stored, ok bool, err error) {
	doubtful := c.index.ID != catalog.RowsID && c.reader.MayFindOldEntries()
	if doubtful && f.value == nil {
		return Stored{}, false, nil
	}
	stored, err := load(ctx, c.table, f.id, f.value)
	if err != nil || !doubtful {
		return stored, true, err
	}
	entry, err := indexEntry(ctx, c.table, c.index, f.id, stored.Row)
	return stored, bytes.Equal(entry.Key, f.key), err
}

// Each calls f with the remaining rows.
func (c *Cursor) Each(ctx *sql.Context, f func(Stored) error) error {
	for {
		stored, err := c.NextStored(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = f(stored)
		}
		if err != nil {
			return err
		}
	}
}

// found takes a pair of the cursor's index.
func (c *Cursor) found(key, value []byte) found {
	if c.index.ID != catalog.RowsID {
		return found{key: key, id: value, value: value}
	}
	if c.idAt == 0 {
		c.idAt = len(rowKey(c.table, nil))
	}
	return found{key: key, id: key[c.idAt:], value: value}
}

// Close does nothing.
func (c *Cursor) Close(*sql.Context) error { return nil }

func (c *Cursor) turnPage(ctx context.Context) (err error) {
	if c.limited && c.reader.Locks() { // Each row that it fetches is kept from others.
		c.size = min(1+c.passed/16, lastPage)
	}
	var page []found
	// Locks are on rows, so an index is read by a scan that locks them.
	if c.parts[0].point && (c.index.ID == catalog.RowsID || !c.reader.Locks()) {
		page, err = c.getPoints(ctx)
	} else {
		page, err = c.scanSpan(ctx)
	}
	if err == nil && c.index.ID != catalog.RowsID {
		err = c.fetchRows(ctx, page)
	}
	if err == nil {
		c.page, c.size = page, min(4*c.size, lastPage)
	}
	return err
}

func (c *Cursor) getPoints(ctx context.Context) (page []found, err error) {
	var keys [][]byte
	for n := 0; n < min(len(c.parts), c.size) && c.parts[n].point; n++ {
		keys = append(keys, c.parts[n].From)
	}
	values, err := c.reader.Get(ctx, keys...)
	for n, value := range values {
		if value != nil {
			page = append(page, c.found(keys[n], value))
		}
	}
	c.parts = c.parts[len(values):]
	return page, err
}

func (c *Cursor) scanSpan(ctx context.Context) ([]found, error) {
	p := &c.parts[0]
	var rowOf func(router.KeyValue) []byte
	if c.index.ID != catalog.RowsID {
		rowOf = func(entry router.KeyValue) []byte { return rowKey(c.table, entry.Value) }
	}
	pairs, rest, err := c.reader.IndexPage(ctx, p.Span, c.reverse, c.size, rowOf)
	if err != nil {
		return nil, err
	}
	if rest != nil && !p.point {
		p.Span = *rest
	} else {
		c.parts = c.parts[1:]
	}
	page := make([]found, len(pairs))
	for i, pair := range pairs {
		page[i] = c.found(pair.Key, pair.Value)
	}
	return page, nil
}

// fetchRows replaces the IDs in a page with their rows.
func (c *Cursor) fetchRows(ctx context.Context, page []found) error {
	keys := make([][]byte, len(page))
	for i, f := range page {
		keys[i] = rowKey(c.table, f.id)
	}
	values, err := c.reader.Get(ctx, keys...)
	for i, value := range values {
		page[i].value = value
	}
	return err
}
