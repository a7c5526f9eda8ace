package rows

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/tuple"
)

// Writer changes a table's rows and indexes together. A call that meets a duplicate
// key writes nothing.
type Writer struct {
	Txn   *txn.Txn
	Table *catalog.Table
}

// change is an entry to be written, and the row that it is of.
type change struct {
	Entry
	row sql.Row
}

func (w Writer) reader() txn.Reader { return w.Txn.Now(w.Table.ID) }

// Insert adds rows, and checks all of their unique keys in one read.
func (w Writer) Insert(ctx context.Context, rows ...sql.Row) error {
	var changes []change
	for _, row := range rows {
		id, err := w.newID(ctx, row)
		if err != nil {
			return err
		}
		entries, err := Entries(ctx, w.Table, id, row)
		if err != nil {
			return err
		}
		for _, e := range entries {
			changes = append(changes, change{e, row})
		}
	}
	return w.add(ctx, changes)
}

func (w Writer) newID(ctx context.Context, row sql.Row) ([]byte, error) {
	if len(w.Table.PrimaryKey) > 0 {
		return appendColumns(ctx, nil, w.Table, w.Table.Primary(), row)
	}
	n, err := w.Txn.NewID(ctx)
	return tuple.AppendUint(nil, n, tuple.Asc), err
}

// Update replaces a row, and touches only the entries that differ.
func (w Writer) Update(ctx context.Context, old, row sql.Row) error {
	id, before, err := w.find(ctx, old)
	if err == nil && before != nil && len(w.Table.PrimaryKey) > 0 {
		id, err = w.newID(ctx, row)
	}
	if err != nil || before == nil {
		return err
	}
	after, err := Entries(ctx, w.Table, id, row)
	if err != nil {
		return err
	}
	var (
		changes []change
		gone    []Entry
	)
	for i, e := range after {
		switch {
		case !bytes.Equal(e.Key, before[i].Key):
			gone = append(gone, before[i])
		case bytes.Equal(e.Value, before[i].Value):
			continue
		case e.unique && e.index.Building: // the key may not be this row's yet
			gone = append(gone, before[i])
			if own, err := w.owns(ctx, before[i]); err != nil {
				return err
			} else if own {
				e.unique = false
			}
		default:
			e.unique = false
		}
		changes = append(changes, change{e, row})
	}
	if err := w.checkUnique(ctx, changes); err != nil {
		return err
	}
	if err := w.remove(ctx, gone); err != nil {
		return err
	}
	return w.write(changes)
}

// Delete removes a row.
func (w Writer) Delete(ctx context.Context, row sql.Row) error {
	_, entries, err := w.find(ctx, row)
	if err != nil {
		return err
	}
	return w.remove(ctx, entries)
}

// find returns the ID and the present entries of a row that the statement has read.
// A join or a cascade may have changed it since, or removed it: then it has none.
func (w Writer) find(ctx context.Context, row sql.Row) (id []byte, entries []Entry, err error) {
	if len(w.Table.PrimaryKey) == 0 {
		id, err = w.findByHash(ctx, row)
	} else {
		id, err = w.newID(ctx, row)
	}
	if err != nil || id == nil {
		return nil, nil, err
	}
	if key := rowKey(w.Table, id); w.Txn.Wrote(key) {
		values, err := w.reader().Get(ctx, key)
		if err != nil || values[0] == nil {
			return nil, nil, err
		}
		if row, err = decode(ctx, w.Table, values[0]); err != nil {
			return nil, nil, err
		}
	}
	entries, err = Entries(ctx, w.Table, id, row)
	return id, entries, err
}

func (w Writer) findByHash(ctx context.Context, row sql.Row) (id []byte, err error) {
	data, err := codec.EncodeRow(ctx, w.Table.Schema.Schema, row)
	if err != nil {
		return nil, err
	}
	span := txn.SpanOf(hashPrefix(w.Table, data))
	pairs, _, err := w.reader().Page(ctx, span, false, 1)
	if len(pairs) > 0 {
		return pairs[0].Value, nil
	}
	if err == nil {
		if pairs, _, err = w.Txn.Before(w.Table.ID).Page(ctx, span, false, 1); err == nil && len(pairs) == 0 {
			err = supported.Refusal("this change to a table without a primary key")
		}
	}
	return nil, err
}

// owns reports whether an entry is in its index.
func (w Writer) owns(ctx context.Context, e Entry) (bool, error) {
	values, err := w.reader().Get(ctx, e.Key)
	return err == nil && bytes.Equal(values[0], e.Value), err
}

func (w Writer) remove(ctx context.Context, entries []Entry) (err error) {
	for _, e := range entries {
		own := true
		if e.unique && e.index.Building { // until it is built, rows may share a key
			own, err = w.owns(ctx, e)
		}
		if own {
			err = w.Txn.Write(e.Key, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w Writer) add(ctx context.Context, changes []change) error {
	if err := w.checkUnique(ctx, changes); err != nil {
		return err
	}
	return w.write(changes)
}

func (w Writer) write(changes []change) error {
	for _, c := range changes {
		if err := w.Txn.Write(c.Key, c.Value); err != nil {
			return err
		}
	}
	return nil
}

func (w Writer) checkUnique(ctx context.Context, changes []change) error {
	changes = slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !c.unique })
	keys := make([][]byte, len(changes))
	for i, c := range changes {
		keys[i] = c.Key
	}
	values, err := w.reader().Get(ctx, keys...)
	if err != nil {
		return err
	}
	taken := make(map[string]sql.Row, len(changes))
	for i, c := range changes {
		holder := taken[string(c.Key)]
		// An index that is being built may have the very entry already.
		if values[i] != nil && (!c.index.Building || !bytes.Equal(values[i], c.Value)) {
			if holder, err = w.holder(ctx, c.index, values[i]); err != nil {
				return err
			}
		}
		if holder != nil {
			return duplicate(c, holder)
		}
		taken[string(c.Key)] = c.row
	}
	return nil
}

// holder returns the row that has an entry with this value in an index.
func (w Writer) holder(ctx context.Context, x *catalog.Index, value []byte) (sql.Row, error) {
	if x.ID != catalog.RowsID {
		values, err := w.reader().Get(ctx, rowKey(w.Table, value))
		if err != nil {
			return nil, err
		}
		value = values[0]
	}
	return decode(ctx, w.Table, value)
}

func duplicate(c change, holder sql.Row) error {
	var values []string
	for _, column := range c.index.Columns {
		values = append(values, fmt.Sprint(c.row[column]))
	}
	return sql.NewUniqueKeyErr("["+strings.Join(values, ",")+"]", c.index.ID == catalog.RowsID, holder)
}
