package rows

import (
	"bytes"
	"context"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Audit compares a table's indexes with its rows, in memory that does not grow with them.
// It looks up each row's entries, and at the end counts those that no row accounts for.
type Audit struct {
	Reader txn.Reader
	Table  *catalog.Table
	// Missing is told of each row that an index lacks, or has under another key.
	Missing func(x *catalog.Index, row Stored)

	pending []audited
	size    int
	found   map[catalog.IndexID]int
}

type audited struct {
	Entry
	row Stored
}

// Add takes one of the table's rows.
func (a *Audit) Add(ctx context.Context, row Stored) error {
	if len(a.Table.PrimaryKey) > 0 {
		id, err := appendColumns(ctx, nil, a.Table, a.Table.Primary(), row.Row)
		if err != nil {
			return err
		}
		if !bytes.Equal(id, row.ID) {
			a.Missing(a.Table.Primary(), row)
		}
	}
	entries, err := Entries(ctx, a.Table, row.ID, row.Row)
	if err != nil {
		return err
	}
	for _, e := range entries[1:] {
		if !e.index.Building {
			a.pending, a.size = append(a.pending, audited{e, row}), a.size+len(row.data)
		}
	}
	if len(a.pending) < batchRows && a.size < batchBytes {
		return nil
	}
	return a.lookUp(ctx)
}

func (a *Audit) lookUp(ctx context.Context) error {
	keys := make([][]byte, len(a.pending))
	for i, e := range a.pending {
		keys[i] = e.Key
	}
	values, err := a.Reader.Get(ctx, keys...)
	if a.found == nil {
		a.found = map[catalog.IndexID]int{}
	}
	for i, value := range values {
		if e := a.pending[i]; bytes.Equal(value, e.Value) {
			a.found[e.index.ID]++
		} else {
			a.Missing(e.index, e.row)
		}
	}
	a.pending, a.size = nil, 0
	return err
}

// Strays returns how many entries of an index are of no row. All rows must have been added.
func (a *Audit) Strays(ctx context.Context, x *catalog.Index) (int, error) {
	err, entries := a.lookUp(ctx), 0
	for rest := new(txn.SpanOf(a.Table.Space(x.ID).Prefix())); err == nil && rest != nil; {
		var pairs []router.KeyValue
		pairs, rest, err = a.Reader.Page(ctx, *rest, false, lastPage)
		entries += len(pairs)
	}
	return entries - a.found[x.ID], err
}
