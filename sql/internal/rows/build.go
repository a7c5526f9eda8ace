package rows

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/txn"
)

// buildRows is how many rows one transaction adds to an index.
const buildRows = 1024

var errTableChanged = errors.New("the table was dropped or rebuilt while an index was being added to it")

// Unbuilt ends a statement that needs a new index of a table that has rows. After
// Build, the statement runs again and finds the index complete.
type Unbuilt struct {
	Table catalog.TableID
	Index catalog.Index
}

func (u *Unbuilt) Error() string { return fmt.Sprintf("index %s has yet to be built", u.Index.Name) }

// Build fills the index while the table is in use. It first adds it to the catalog as
// Building, so every write that commits later keeps it up. Then it adds the entries of
// all rows, in transactions that lock the rows that they read.
func (u *Unbuilt) Build(ctx context.Context, job *txn.Job) error {
	space := catalog.Space{Table: u.Table}
	err := job.Batch(ctx, func(t *txn.Txn) (catalog.Space, error) {
		table, err := u.table(ctx, t)
		if err != nil {
			return space, err
		}
		table, u.Index.Building = table.Clone(), true
		space.Index = table.AddIndex(u.Index)
		return space, t.Editor.DefineTable(ctx, table)
	})
	prefix := catalog.Space{Table: u.Table, Index: catalog.RowsID}.Prefix()
	for rest := new(txn.SpanOf(prefix)); err == nil && rest != nil; {
		span := *rest
		err = job.Batch(ctx, func(t *txn.Txn) (_ catalog.Space, err error) {
			rest, err = u.fill(ctx, t, space.Index, span, len(prefix))
			return space, err
		})
	}
	return err
}

func (u *Unbuilt) table(ctx context.Context, t *txn.Txn) (*catalog.Table, error) {
	c, err := t.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	if table := c.TableByID(u.Table); table != nil {
		return table, nil
	}
	return nil, errTableChanged
}

// fill adds the entries of the first rows in a span, whose IDs start at idAt in their keys.
func (u *Unbuilt) fill(ctx context.Context, t *txn.Txn, index catalog.IndexID, span txn.Span, idAt int) (rest *txn.Span, err error) {
	table, err := u.table(ctx, t)
	if err != nil {
		return nil, err
	}
	at := table.IndexByID(index)
	if at < 0 {
		return nil, errTableChanged
	}
	pairs, rest, err := t.Now(table.ID).Shared().Page(ctx, span, false, buildRows)
	if err != nil {
		return nil, err
	}
	changes := make([]change, len(pairs))
	for i, pair := range pairs {
		c := &changes[i]
		if c.row, err = Decode(ctx, table, pair.Value); err != nil {
			return nil, err
		}
		if c.Entry, err = indexEntry(ctx, table, &table.Indexes[at], pair.Key[idAt:], c.row); err != nil {
			return nil, err
		}
	}
	return rest, Writer{t, table}.add(ctx, changes)
}
