package rows

import (
	"context"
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
}

// found is a stored row, or at first an index's entry for it, and where it was found.
type found struct {
	value []byte
	part  *part
}

// Scan returns a cursor on all rows of a table.
func Scan(r txn.Reader, table *catalog.Table) *Cursor {
	all := part{Span: txn.SpanOf(table.Space(catalog.RowsID).Prefix())}
	return &Cursor{reader: r, table: table, index: table.Primary(), parts: []part{all}, size: firstPage}
}

// Lookup returns a cursor on the rows whose values in an index are in any of ranges.
func Lookup(ctx context.Context, r txn.Reader, table *catalog.Table, x *catalog.Index, ranges []sql.MySQLRange, reverse bool) *Cursor {
	c := &Cursor{reader: r, table: table, index: x, reverse: reverse, parts: parts(ctx, table, x, ranges), size: firstPage}
	if reverse {
		slices.Reverse(c.parts)
	}
	return c
}

// Next returns the next row, or io.EOF.
func (c *Cursor) Next(ctx *sql.Context) (sql.Row, error) {
	for len(c.page) > 0 || len(c.parts) > 0 {
		if len(c.page) == 0 {
			if err := c.turnPage(ctx); err != nil {
				return nil, err
			}
			continue
		}
		next := c.page[0]
		c.page = c.page[1:]
		row, err := decode(ctx, c.table, next.value)
		if err != nil {
			return nil, err
		}
		if wanted, err := next.part.holds(ctx, c.index, row); wanted || err != nil {
			return row, err
		}
	}
	return nil, io.EOF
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
			page = append(page, found{value, &c.parts[n]})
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
		page[i] = found{pair.Value, p}
	}
	return page, nil
}

// fetchRows replaces the IDs in a page with their rows.
func (c *Cursor) fetchRows(ctx context.Context, page []found) error {
	keys := make([][]byte, len(page))
	for i, f := range page {
		keys[i] = rowKey(c.table, f.value)
	}
	values, err := c.reader.Get(ctx, keys...)
	for i, value := range values {
		page[i].value = value
	}
	return err
}
