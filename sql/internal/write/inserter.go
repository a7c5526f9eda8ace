package write

import (
	"cmp"
	"errors"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// inserter adds the rows of INSERT, REPLACE and LOAD DATA.
//
// It tests the unique keys of many rows in one read. If any is a duplicate, nothing has
// been written, and it goes through those rows again one by one.
type inserter struct {
	*target
	s *statement
	// given is the positions of the columns that the statement lists.
	given   []int
	replace bool
	// onDuplicate is nil without ON DUPLICATE KEY UPDATE. Its expressions read proposed.
	onDuplicate []assignment
	proposed    *sql.Row
	// updateChoosesID is set if onDuplicate calls LAST_INSERT_ID(expr).
	updateChoosesID bool
	// keptGenerated is set if onDuplicate gave a row the AUTO_INCREMENT value of the proposed one.
	keptGenerated bool
	// bulk is set for INSERT ... SELECT and LOAD DATA, in which even a duplicate moves the counter.
	bulk            bool
	warnedOfMissing bool
	// readsRow is set if a value may read a column that the statement has yet to give its own.
	readsRow bool
	// gapless is set if a skipped row's AUTO_INCREMENT value must go to the next row.
	gapless bool

	sequence     *Sequence
	zeroIsAValue bool
	batch        rows.Batch
	// generated is the AUTO_INCREMENT value that was made for each row of the batch, or zero.
	generated []uint64

	// records counts the rows that were offered, copied those inserted, and deleted those that
	// REPLACE removed. ON DUPLICATE KEY UPDATE found matched rows, and changed updated of them.
	records, copied, deleted, updated, matched uint64
	// firstID is the first AUTO_INCREMENT value that was generated, and lastID that of the last row.
	firstID, lastID uint64
}

// newInserter prepares to add so many rows, or zero if that is not known.
func newInserter(s *statement, t *target, given []int, rows int) *inserter {
	in := &inserter{s: s, target: t, given: given, proposed: new(sql.Row), gapless: true, bulk: rows == 0}
	if t.auto >= 0 {
		in.sequence = NewSequence(t.ctx.Session, t.writer.Txn.Counters.Of(t.table.ID), rows)
		in.zeroIsAValue = settings.ModeOf(t.ctx.Session).Has("NO_AUTO_VALUE_ON_ZERO")
	}
	return in
}

// rowNumber is the current row's place in the statement, for messages.
func (in *inserter) rowNumber() int { return int(in.records) }

// newRow returns a row of the defaults that depend on no other column.
func (in *inserter) newRow() sql.Row {
	in.records++
	row := make(sql.Row, len(in.columns))
	for at := range in.columns {
		if c := &in.columns[at]; !c.computedDefault && (!slices.Contains(in.given, at) || in.readsRow && c.byDefault != nil) {
			in.Fill(in.env, row, at, in.rowNumber())
		}
	}
	return row
}

// set gives a column of a new row its value.
func (in *inserter) set(row sql.Row, at int, v value.Value) { in.copy(row, at, value.Type{}, v) }

// copy is set for the value of a column of some type.
func (in *inserter) copy(row sql.Row, at int, from value.Type, v value.Value) {
	in.Copy(in.env, row, at, from, v, in.rowNumber())
	if at != in.auto {
		in.require(row, at)
	}
}

// add completes a row whose given columns are set, and inserts it.
func (in *inserter) add(row sql.Row) error {
	env := in.env
	for at := range in.columns {
		if in.columns[at].computedDefault && !slices.Contains(in.given, at) {
			if in.bulk { // Only VALUES computes a default first.
				in.warnOfMissing()
			}
			in.Fill(env, row, at, in.rowNumber())
			in.Require(env, row, at, sqlerr.NotNull)
		}
	}
	in.Generate(env, row, in.rowNumber())
	in.warnOfMissing()
	if err := in.Check(env, row); err != nil {
		if in.s.skips(err) {
			err = in.flush()
			if !in.bulk { // Only VALUES reports the ID of a row that a check has kept out.
				in.noteID(row)
			}
			return err
		}
		return in.failed(err)
	}
	var before uint64
	if in.sequence != nil {
		before = in.sequence.next
	}
	generated, err := in.assignAutoIncrement(row)
	if err != nil {
		return in.failed(err)
	}
	if in.canBatch(row, generated) {
		in.generated = append(in.generated, generated)
		if in.batch.Add(row) {
			return in.flush()
		}
		return nil
	}
	if err := in.flush(); err != nil {
		return err
	}
	matched := in.matched
	in.keptGenerated = false
	inserted, err := in.put(row, generated)
	// MySQL does not take back the value of a row that a foreign key keeps out of an upsert.
	if !inserted && !in.keptGenerated && in.sequence != nil && (in.onDuplicate == nil || in.matched > matched) {
		in.sequence.restore(before, generated)
	}
	return err
}

// warnOfMissing reports, once, the columns that have no default and are not given.
func (in *inserter) warnOfMissing() {
	if in.warnedOfMissing {
		return
	}
	in.warnedOfMissing = true
	for at := range in.columns {
		if !in.hasDefault(at) && !slices.Contains(in.given, at) {
			in.env.Warn(sqlerr.NoDefault, in.columns[at].Name)
		}
	}
}

// failed returns the error of an earlier row that is waiting in the batch, or else err.
func (in *inserter) failed(err error) error { return cmp.Or(in.flush(), err) }

// assignAutoIncrement gives a row its AUTO_INCREMENT value, and returns that if it is a new one.
func (in *inserter) assignAutoIncrement(row sql.Row) (generated uint64, err error) {
	if in.sequence == nil {
		return 0, nil
	}
	c := &in.columns[in.auto]
	given := value.FromEngine(c.Type, row[in.auto])
	if !given.IsNull() && (in.env.Truth(given) || in.zeroIsAValue && slices.Contains(in.given, in.auto)) {
		in.sequence.Skip(Count(row[in.auto]))
		return 0, nil
	}
	fresh := in.sequence.exhausted()
	if fresh {
		err = in.flush() // The new values must be above those that earlier rows were given.
	}
	if err == nil {
		generated, err = in.sequence.Next(in.ctx)
	}
	if err != nil {
		return 0, err
	}
	if c.Type.Kind.Integer() {
		// A counter that has reached the column's end stays there, and so gives a duplicate.
		_, greatest := c.Type.Range()
		most := in.env.Bits(greatest)
		if generated > most && !fresh {
			return 0, sqlerr.OutOfRange.New(c.Name, in.rowNumber())
		}
		generated = min(generated, most)
	}
	in.Set(in.env, row, in.auto, value.Uint(generated), in.rowNumber())
	return generated, in.env.Err()
}

// canBatch reports whether nothing about later rows depends on what becomes of this one.
func (in *inserter) canBatch(row sql.Row, generated uint64) bool {
	reusesValues := in.s.ignore && in.gapless && in.sequence != nil && (generated > 0 || in.sequence.reservations > 0)
	cascades := in.replace && len(in.referencing) > 0
	return in.onDuplicate == nil && !reusesValues && !cascades && in.findParents(nil, row, len(in.table.Indexes)) == nil
}

func (in *inserter) flush() error {
	batch, generated := in.batch.Take(), in.generated
	in.generated = nil
	if len(batch) == 0 {
		return nil
	}
	err := in.writer.Insert(in.ctx, batch...)
	_, duplicate := errors.AsType[*rows.Duplicate](err)
	if err != nil && !duplicate {
		return err
	}
	for i, row := range batch {
		if !duplicate {
			in.observe(row)
			in.count(row, generated[i])
		} else if _, err := in.put(row, generated[i]); err != nil {
			return err
		}
	}
	return nil
}

// count notes a row that has been inserted.
func (in *inserter) count(row sql.Row, generated uint64) {
	in.copied++
	in.noteID(row)
	if in.firstID == 0 && generated > 0 {
		in.firstID = generated
	}
}

func (in *inserter) noteID(row sql.Row) {
	if in.auto >= 0 {
		in.lastID = in.env.Bits(value.FromEngine(in.columns[in.auto].Type, row[in.auto]))
	}
}

// put inserts one row, or does what the statement asks if its key is taken.
func (in *inserter) put(row sql.Row, generated uint64) (inserted bool, err error) {
	in.noteID(row)
	err = in.s.writeRow(func() error {
		for {
			err := in.insert(row)
			duplicate, ok := errors.AsType[*rows.Duplicate](err)
			if ok && (in.bulk || in.replace) {
				in.observe(row)
			}
			switch {
			case !ok || !in.replace && in.onDuplicate == nil:
				inserted = err == nil
				return err
			case !in.replace:
				return in.updateInstead(duplicate.Holder, row, generated)
			case in.replacesInPlace(duplicate.Index):
				err = in.overwrite(duplicate.Holder, row)
				inserted = err == nil
				return err
			}
			if err := in.delete(duplicate.Holder, nil); err != nil {
				return err
			}
			in.deleted++
			if in.sequence != nil { // InnoDB counts each attempt as one of the rows that it has reserved values for.
				in.sequence.Skip(0)
			}
		}
	})
	if inserted {
		in.count(row, generated)
	}
	if in.s.skips(err) {
		return false, nil
	}
	return inserted, err
}

// replacesInPlace reports whether REPLACE updates the row that holds a key, as MySQL does
// when no later key can be a duplicate and nothing references the table.
func (in *inserter) replacesInPlace(x *catalog.Index) bool {
	later := in.table.Keys()[in.keyPosition(x)+1:]
	return !slices.ContainsFunc(later, func(x *catalog.Index) bool { return x.Unique }) &&
		len(in.tables.catalog.References(catalog.NameOf(in.table.Database, in.table.Name))) == 0
}

func (in *inserter) overwrite(old rows.Stored, row sql.Row) error {
	same, err := old.Equals(in.ctx, in.table, row)
	if same || err != nil {
		return err
	}
	in.deleted++
	return in.update(old, row, nil)
}

// updateInstead is ON DUPLICATE KEY UPDATE.
func (in *inserter) updateInstead(old rows.Stored, proposed sql.Row, generated uint64) error {
	copy(*in.proposed, proposed)
	in.matched++
	in.noteID(old.Row)
	row, written, err := in.evaluate(old, in.onDuplicate, in.rowNumber())
	if err != nil {
		return err
	}
	in.noteID(row)
	if generated > 0 && written[in.auto] {
		in.keptGenerated = Count(row[in.auto]) == generated
		if !in.keptGenerated && in.sequence.reserves(Count(row[in.auto])) {
			return sqlerr.AutoIncrementConflict.New()
		}
	}
	changed, err := in.store(old, row, written, alwaysComparesValues, everyCheck, in.rowNumber())
	if err != nil {
		return err
	}
	if changed {
		in.updated++
	}
	return nil
}

// finish inserts the last rows. Err is that of the rows' source.
func (in *inserter) finish(err error, choosesID bool) (types.OkResult, error) {
	err = in.failed(err)
	if in.firstID > 0 && (err == nil || sqlerr.From(err).Num != mysql.ERNotSupportedYet) { // A refusal has no effect.
		in.ctx.GetLastQueryInfo().LastInsertId.Store(int64(in.firstID))
	}
	updates := in.updated
	if in.s.countsFound() {
		updates = in.matched
	}
	result := types.OkResult{RowsAffected: in.copied + in.deleted + in.updated + updates, InsertID: in.firstID}
	switch {
	case in.firstID > 0:
	case choosesID || in.updateChoosesID && in.matched > 0:
		result.InsertID = in.s.chosenID(true)
	case in.copied+in.updated > 0:
		result.InsertID = in.lastID
	}
	duplicates := in.deleted + updates
	if in.s.ignore {
		duplicates = in.records - in.copied - in.updated
	}
	if in.records != 1 {
		result.Info = in.s.info("Records: %d  Duplicates: %d", in.records, duplicates)
	}
	return result, err
}
