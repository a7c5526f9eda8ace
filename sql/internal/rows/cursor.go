package rows

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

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
}

// found is a stored row, or at first an index's entry for it, and where it was found.
type found struct {
	id, value []byte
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
		row, err := decode(ctx, c.table, next.value)
		return Stored{next.id, next.value, row}, err
	}
	return Stored{}, io.EOF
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

// idOf returns the ID of the row that a pair of the cursor's index is of.
func (c *Cursor) idOf(key, value []byte) []byte {
	if c.index.ID != catalog.RowsID {
		return value
	}
	if c.idAt == 0 {
		c.idAt = len(rowKey(c.table, nil))
	}
	return key[c.idAt:]
}

// Close does nothing.
func (c *Cursor) Close(*sql.Context) error { return nil }

func (c *Cursor) turnPage(ctx context.Context) (err error) {
	var page []found
	if c.parts[0].point {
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
			page = append(page, found{c.idOf(keys[n], value), value})
		}
	}
	c.parts = c.parts[len(values):]
	return page, err
}

func (c *Cursor) scanSpan(ctx context.Context) ([]found, error) {
	p := &c.parts[0]
	pairs, rest, err := c.reader.Page(ctx, p.Span, c.reverse, c.size)
	if err != nil {
		return nil, err
	}
	if rest != nil {
		p.Span = *rest
	} else {
		c.parts = c.parts[1:]
	}
	page := make([]found, len(pairs))
	for i, pair := range pairs {
		page[i] = found{c.idOf(pair.Key, pair.Value), pair.Value}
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
