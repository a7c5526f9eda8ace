package write

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/value"
)

// target is a table that a statement writes. It enforces keys one row at a time and, like
// InnoDB, one index at a time, which decides the error of a row that breaks several.
type target struct {
	*Rules
	ctx *sql.Context
	env *value.Env
	// tables opens the tables that a change cascades to.
	tables *openTables
	writer rows.Writer
	// own is the table's foreign keys, and referencing is those whose parent it is. Both
	// are empty while foreign_key_checks is off.
	own, referencing []*ForeignKey
	auto             int // the position of the AUTO_INCREMENT column, or -1
	// nullFails is set for an INSERT of one row, which may not give NULL to a NOT NULL column in any mode.
	nullFails bool
}

// insert adds a row. A duplicate key writes nothing, and any other error may.
func (t *target) insert(row sql.Row) error {
	err := t.writer.Insert(t.ctx, row)
	if duplicate, ok := errors.AsType[*rows.Duplicate](err); ok {
		return cmp.Or(t.findParents(nil, row, t.keyPosition(duplicate.Index)), err)
	}
	if err == nil {
		err = t.findParents(nil, row, len(t.table.Indexes))
	}
	if err == nil {
		t.observe(row)
	}
	return err
}

func (t *target) keyPosition(x *catalog.Index) int {
	return slices.IndexFunc(t.table.Keys(), func(key *catalog.Index) bool { return key.ID == x.ID })
}

// findParents tests the foreign keys, of the indexes up to a position, whose entries a row changes.
func (t *target) findParents(old, row sql.Row, upTo int) error {
	for _, fk := range t.own {
		if fk.childKey > upTo || old != nil && !t.movesEntry(fk.childKey, old, row) {
			continue
		}
		if err := t.findParent(fk, row); err != nil {
			return err
		}
	}
	return nil
}

// movesEntry reports whether an update changes a row's entry in the index at a position.
func (t *target) movesEntry(key int, old, row sql.Row) bool {
	if clustered := t.table.ClusteredKey(); clustered != nil && t.differs(clustered.Columns, old, row) {
		return true
	}
	return key < 0 || t.differs(t.table.Keys()[key].Columns, old, row)
}

// differs reports whether two rows have other values in some columns, whatever their collations.
func (t *target) differs(columns []int, a, b sql.Row) bool {
	return slices.ContainsFunc(columns, func(at int) bool {
		x, y := value.FromEngine(t.columns[at].Type, a[at]), value.FromEngine(t.columns[at].Type, b[at])
		return x.IsNull() != y.IsNull() || !x.IsNull() && (x.String() != y.String() || value.Compare(x, y) != 0)
	})
}

// update replaces a row, and acts on the rows that reference it.
func (t *target) update(old rows.Stored, row sql.Row, above cascade) error {
	clear(t.tables.foundParents)
	updated, err := t.writer.Update(t.ctx, old, row)
	upTo := len(t.table.Indexes)
	duplicate, isDuplicate := errors.AsType[*rows.Duplicate](err)
	if isDuplicate {
		// Nothing was written, so the new ID may be another row's.
		upTo, updated = t.keyPosition(duplicate.Index), rows.Stored{Row: row}
	} else if err != nil {
		return err
	}
	for key := -1; key <= upTo; key++ {
		for _, fk := range t.referencing {
			if fk.parentKey == key && t.differs(fk.parentColumns, old.Row, row) {
				if failure := t.applyAction(fk, old, updated, above); failure != nil {
					return failure
				}
			}
		}
		for _, fk := range t.own {
			if fk.childKey == key && !above.through(fk) && t.movesEntry(key, old.Row, row) {
				if failure := t.findParent(fk, row); failure != nil {
					return failure
				}
			}
		}
	}
	if err == nil && t.auto >= 0 && old.Row[t.auto] != row[t.auto] {
		t.observe(row)
	}
	return err
}

// delete removes a row, and acts on the rows that reference it.
func (t *target) delete(row rows.Stored, above cascade) error {
	clear(t.tables.foundParents)
	if err := t.writer.Delete(t.ctx, row); err != nil {
		return err
	}
	for _, fk := range t.referencing {
		if err := t.applyAction(fk, row, rows.Stored{}, above); err != nil {
			return err
		}
	}
	return nil
}

// observe keeps later AUTO_INCREMENT values above a row's.
func (t *target) observe(row sql.Row) {
	if t.auto >= 0 {
		t.writer.Txn.Counters.Of(t.table.ID).Observe(Count(row[t.auto]))
	}
}
