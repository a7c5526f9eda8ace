package rows

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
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
	n, err := w.Txn.Counters.NewRowID(ctx)
	return tuple.AppendUint(nil, n, tuple.Asc), err
}

// Update replaces a row, and touches only the entries that differ. It returns the new row.
func (w Writer) Update(ctx context.Context, old Stored, row sql.Row) (Stored, error) {
	id := old.ID
	before, err := Entries(ctx, w.Table, id, old.Row)
	if err == nil && len(w.Table.PrimaryKey) > 0 {
		id, err = w.newID(ctx, row)
	}
	if err != nil {
		return Stored{}, err
	}
	before[0].Value = old.data
	after, err := Entries(ctx, w.Table, id, row)
	if err != nil {
		return Stored{}, err
	}
	return Stored{id, after[0].Value, row}, w.replace(ctx, before, after, row)
}

func (w Writer) replace(ctx context.Context, before, after []Entry, row sql.Row) error {
	var (
		changes []change
		gone    []Entry
	)
	for i, e := range after {
		switch {
		case !bytes.Equal(e.Key, before[i].Key):
			gone = append(gone, before[i])
		case bytes.Equal(e.Value, before[i].Value) && (e.index.Building || !w.Txn.AheadOfSnapshot()):
			continue // Otherwise the transaction's own queries may need the entry, which its snapshot lacks.
		case e.unique && e.index.Building: // the key may not be this row's yet
			gone = append(gone, before[i])
			if own, err := w.owns(ctx, before[i]); err != nil {
				return err
			} else if own {
				e.unique = false
			}
		default:
			w.lockSoon(e)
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
func (w Writer) Delete(ctx context.Context, row Stored) error {
	entries, err := Entries(ctx, w.Table, row.ID, row.Row)
	if err != nil {
		return err
	}
	return w.remove(ctx, entries)
}

// Current returns what has become of a row that the statement has read. A join or a
// cascade may have changed it since, or removed it.
func (w Writer) Current(ctx context.Context, row Stored) (_ Stored, exists bool, err error) {
	key := rowKey(w.Table, row.ID)
	if !w.Txn.Wrote(key) {
		return row, true, nil
	}
	values, err := w.reader().Get(ctx, key)
	if err != nil || values[0] == nil {
		return Stored{}, false, err
	}
	row, err = load(ctx, w.Table, row.ID, values[0])
	return row, true, err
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
			w.lockSoon(e)
			err = w.Txn.Write(e.Key, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lockSoon is for an entry that is written without being read. The row's own key is locked already.
func (w Writer) lockSoon(e Entry) {
	if e.unique && e.index.ID != catalog.RowsID {
		w.Txn.LockSoon(e.Key)
	}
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
	taken := make(map[string]bool, len(changes))
	for i, c := range changes {
		// An index that is being built may have the very entry already.
		if values[i] != nil && (!c.index.Building || !bytes.Equal(values[i], c.Value)) {
			holder, err := w.holder(ctx, c.Entry, values[i])
			if err != nil {
				return err
			}
			return &Duplicate{w.Table, c.index, c.row, holder}
		}
		if taken[string(c.Key)] {
			return &Duplicate{Table: w.Table, Index: c.index, Row: c.row}
		}
		taken[string(c.Key)] = true
	}
	return nil
}

// holder returns the row that has an entry's key, with this value.
func (w Writer) holder(ctx context.Context, e Entry, value []byte) (Stored, error) {
	if e.index.ID == catalog.RowsID {
		return load(ctx, w.Table, e.Key[len(rowKey(w.Table, nil)):], value)
	}
	values, err := w.reader().Get(ctx, rowKey(w.Table, value))
	if err != nil {
		return Stored{}, err
	}
	return load(ctx, w.Table, value, values[0])
}

// Duplicate is the error of a row whose unique key is another's.
type Duplicate struct {
	Table *catalog.Table
	Index *catalog.Index
	Row   sql.Row
	// Holder is the other row, unless that was to be added by the same call.
	Holder Stored
}

func (d *Duplicate) Error() string { return d.Unwrap().Error() }

// Unwrap returns the error as MySQL gives it.
func (d *Duplicate) Unwrap() error {
	return sqlerr.DuplicateEntry.New(Describe(d.Table, d.Index.Columns, d.Row), d.Table.Name+"."+d.Index.Name)
}

// Describe prints some columns of a row, for a message.
func Describe(table *catalog.Table, columns []int, row sql.Row) string {
	texts := make([]string, len(columns))
	for n, column := range columns {
		texts[n] = value.FromEngine(value.TypeOf(table.Schema.Schema[column].Type), row[column]).String()
	}
	return strings.ToValidUTF8(strings.Join(texts, "-"), "?")
}
