package rows

import (
	"context"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/txn"
)

// prefetchedPage is how many entries of each span Prefetch asks for. Its cursor reads any others.
const prefetchedPage = 64

// Spans returns the keys of an index that Lookup would read.
func Spans(ctx context.Context, table *catalog.Table, x *catalog.Index, ranges []Range) (spans []txn.Span) {
	for _, p := range parts(ctx, table, x, ranges) {
		spans = append(spans, p.Span)
	}
	return spans
}

// Expect makes the first page of a new cursor as small as a number of rows, unless that is zero.
func (c *Cursor) Expect(rows int) {
	if rows > 0 {
		c.size = min(c.size, rows)
		c.limited = true
	}
}

// Split divides a new cursor into ones that Prefetch can serve together: one for each span, and
// one for each run of single keys. In turn, they give its rows.
func (c *Cursor) Split() (pieces []*Cursor) {
	if len(c.parts) == 1 {
		return []*Cursor{c}
	}
	for rest := c.parts; len(rest) > 0; {
		n := 1
		for rest[0].point && n < len(rest) && rest[n].point {
			n++
		}
		piece := *c
		piece.parts, rest = rest[:n:n], rest[n:]
		pieces = append(pieces, &piece)
	}
	return pieces
}

// Prefetch reads the next pages of some cursors in three round trips: for single keys, for spans,
// and for the rows that index entries name. The cursors must have one reader and one direction.
// If that takes locks, nothing is read ahead.
func Prefetch(ctx context.Context, cursors []*Cursor) error {
	if len(cursors) < 2 || cursors[0].reader.Locks() {
		return nil
	}
	var points, spans []*Cursor
	for _, c := range cursors {
		switch {
		case len(c.page) > 0 || len(c.parts) == 0:
		case c.parts[0].point:
			points = append(points, c)
		default:
			spans = append(spans, c)
		}
	}
	if err := prefetchPoints(ctx, points); err != nil {
		return err
	}
	if err := prefetchSpans(ctx, spans); err != nil {
		return err
	}
	return prefetchRows(ctx, append(points, spans...))
}

func prefetchPoints(ctx context.Context, cursors []*Cursor) error {
	var (
		keys   [][]byte
		owners []*Cursor
	)
	for _, c := range cursors {
		for n := 0; n < min(len(c.parts), prefetchedPage) && c.parts[n].point; n++ {
			keys, owners = append(keys, c.parts[n].From), append(owners, c)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	values, err := cursors[0].reader.Get(ctx, keys...)
	for n, value := range values {
		c := owners[n]
		c.parts = c.parts[1:]
		if value != nil {
			c.page = append(c.page, c.found(keys[n], value))
		}
	}
	return err
}

func prefetchSpans(ctx context.Context, cursors []*Cursor) error {
	if len(cursors) == 0 {
		return nil
	}
	spans := make([]txn.Span, len(cursors))
	for n, c := range cursors {
		spans[n] = c.parts[0].Span
	}
	pages, err := cursors[0].reader.Pages(ctx, spans, cursors[0].reverse, prefetchedPage)
	for n, page := range pages {
		c := cursors[n]
		if page.Rest != nil {
			c.parts[0].Span = *page.Rest
		} else {
			c.parts = c.parts[1:]
		}
		for _, pair := range page.Pairs {
			c.page = append(c.page, c.found(pair.Key, pair.Value))
		}
	}
	return err
}

// prefetchRows replaces the IDs in the pages of secondary indexes with their rows.
func prefetchRows(ctx context.Context, cursors []*Cursor) error {
	var (
		keys    [][]byte
		entries []*found
	)
	for _, c := range cursors {
		for n := 0; n < len(c.page) && c.index.ID != catalog.RowsID; n++ {
			keys, entries = append(keys, rowKey(c.table, c.page[n].id)), append(entries, &c.page[n])
		}
	}
	if len(keys) == 0 {
		return nil
	}
	values, err := cursors[0].reader.Get(ctx, keys...)
	for n, value := range values {
		entries[n].value = value
	}
	return err
}
