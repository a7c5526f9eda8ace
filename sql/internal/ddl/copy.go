package ddl

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
	"github.com/shardd/shardd/sql/internal/value"
	"github.com/shardd/shardd/sql/internal/write"
)

// tableCopy takes a table's rows, and stores them in their new form.
//
// The rows go under a new ID in transactions of their own, so there can be any number.
// The statement's transaction reads the old ones, so it commits only if none changed.
type tableCopy struct {
	tableDiff
	txn      *txn.Txn
	to       *catalog.Table
	rules    *write.Rules
	env      *value.Env
	oldTypes []value.Type
	counter  *txn.Counter
	sequence *write.Sequence
	batch    rows.Batch
	rows     int
	// converted is what converts reports.
	converted bool
	// lastGenerated is the last AUTO_INCREMENT value that a row was given.
	lastGenerated uint64
}

// copyTo replaces the old table with a copy, and returns how many rows that has.
func (m *migration) copyTo(to *catalog.Table, rules *write.Rules) (uint64, error) {
	ctx, t := m.ctx, m.schema.txn
	if err := m.schema.assignNewID(to); err != nil {
		return 0, err
	}
	to.NumberIndexes()
	c := &tableCopy{tableDiff: m.tableDiff, txn: t, to: to, rules: rules, env: value.NewEnv(ctx), counter: t.Counters.Of(to.ID), converted: m.converts()}
	// InnoDB also numbers the rows of a table that has no key to keep them by.
	if (m.numbersRows(to) || to.ClusteredKey() == nil) && isDescending(m.old.ClusteredKey()) {
		return 0, supported.Refusal("numbering the rows of a table whose key is descending")
	}
	expected, err := m.rowsToNumber(to)
	if err != nil {
		return 0, err
	}
	c.sequence = write.NewSequence(ctx.Session, c.counter, expected)
	for _, column := range m.old.Schema.Schema {
		c.oldTypes = append(c.oldTypes, value.TypeOf(column.Type))
	}
	if at := to.AutoIncrement(); at >= 0 && m.columns[at].from == m.old.AutoIncrement() && m.columns[at].from >= 0 {
		last, err := t.Counters.Of(m.old.ID).Last(ctx)
		if err != nil {
			return 0, err
		}
		c.counter.Observe(last)
	} else if m.autoIncrement > 0 {
		c.counter.Observe(m.autoIncrement - 1)
	}
	source, err := m.rowsInOrder(m.old)
	if err != nil {
		return 0, err
	}
	err = source.Each(ctx, c.add)
	if err := cmp.Or(c.flush(), err); err != nil {
		return 0, err
	}
	if c.lastGenerated > 0 && !c.converted { // Only ALGORITHM=COPY leaves a gap after the values that it makes.
		if err := c.counter.Reset(ctx, c.lastGenerated); err != nil {
			return 0, err
		}
	}
	return uint64(c.rows), errors.Join(t.Editor.Keep(catalog.Space{Table: to.ID}), t.Editor.MarkForGC(catalog.Space{Table: m.old.ID}), t.Editor.DefineTable(ctx, to))
}

// numbersRows reports whether the new table has an AUTO_INCREMENT column that the old one had not.
func (m *migration) numbersRows(to *catalog.Table) bool {
	at := to.AutoIncrement()
	return at >= 0 && (m.columns[at].from < 0 || m.columns[at].from != m.old.AutoIncrement())
}

func isDescending(key *catalog.Index) bool { return key != nil && len(key.Descending) > 0 }

// rowsToNumber counts the rows of the old table if MySQL would reserve an AUTO_INCREMENT value
// for each, and otherwise returns zero. MySQL goes by its estimate of them, which need not be right.
func (m *migration) rowsToNumber(to *catalog.Table) (count int, err error) {
	if !m.numbersRows(to) || !m.converts() {
		return 0, nil
	}
	err = rows.Scan(m.schema.txn.Now(m.old.ID), m.old).Each(m.ctx, func(rows.Stored) error {
		count++
		return nil
	})
	return count, err
}

func (c *tableCopy) add(old rows.Stored) error {
	c.rows++
	row := make(sql.Row, len(c.columns))
	for at, column := range c.columns {
		switch {
		case column.Generated != "" || column.from < 0:
		case c.retyped(column) && !c.converted && c.rescaled(column):
			c.keepRescaled(row, at, old.Row)
		case c.retyped(column) && old.Row[column.from] != nil:
			c.convert(row, at, old.Row)
		case c.converted && isRechecked(column.typ):
			c.rules.Set(c.env, row, at, value.FromEngine(c.oldTypes[column.from], old.Row[column.from]), c.rows)
		default:
			row[at] = old.Row[column.from]
		}
		if column.from >= 0 && column.Generated == "" && !column.AutoIncrement {
			c.require(row, at)
		}
	}
	for at, column := range c.columns {
		if column.from < 0 && !column.AutoIncrement {
			c.fill(row, at)
		}
	}
	if err := c.assignAutoIncrement(row); err != nil {
		return err
	}
	for at, column := range c.columns {
		if column.Generated != "" {
			c.generate(row, at, old.Row)
		}
	}
	if err := c.rules.Check(c.env, row); err != nil {
		if sqlerr.CheckViolated.Is(err) && !c.converted && !c.forced && len(c.newChecks) == 0 { // MySQL would keep the row.
			return supported.Refusal("a change after which a row breaks a check")
		}
		return err
	}
	if c.batch.Add(row) {
		return c.flush()
	}
	return nil
}

// keepRescaled gives a FLOAT or a DOUBLE its old value. MySQL keeps even one that has too many digits
// for the new type, which loading a dump would then change.
func (c *tableCopy) keepRescaled(row sql.Row, at int, old sql.Row) {
	column, trial := c.columns[at], c.env.Trial()
	v := value.FromEngine(c.oldTypes[column.from], old[column.from])
	c.rules.Set(trial, row, at, v, c.rows)
	if !v.IsNull() && trial.Err() != nil {
		c.env.Fail(supported.Refusal(fmt.Sprintf("changing a column that holds %.30s to %s", v, column.typ)))
	}
	row[at] = old[column.from]
}

// convert gives a column whose type has changed its old value.
func (c *tableCopy) convert(row sql.Row, at int, old sql.Row) {
	column := c.columns[at]
	from, to := c.oldTypes[column.from], value.TypeOf(column.typ)
	c.env.Fail(write.CheckCopy(from, to))
	if from.Kind == value.KindJSON && to.Kind.Numeric() { // MySQL would read its text, and a write reads its value.
		c.env.Fail(supported.Refusal("changing a column from JSON to a number"))
	}
	if to.Kind == value.KindBit && !from.Kind.Integer() || to.Kind == value.KindYear && from.Kind.Approximate() {
		// MySQL would first round the value to a signed integer, which a write does not.
		c.env.Fail(supported.Refusal(fmt.Sprintf("changing a column from %s to %s", from.Kind, to.Kind)))
	}
	v := value.FromEngine(from, old[column.from])
	if overflowsFirst(c.env, v, to) {
		c.env.Fail(supported.Refusal(fmt.Sprintf("converting a column that holds %.30s to %s", v, column.typ)))
	}
	if convertsAsPrinted(from.Kind, to.Kind) {
		v = value.Text(v.AsText(), collation.Default)
	}
	if from.Kind == value.KindText && to.Kind == value.KindDecimal { // Unlike a write, it reads the text as an operand.
		v = value.Decimal(c.env.Decimal(v))
	}
	if to.FixedWidth() && from.Declared.Type() == column.typ.Type() && from.Collation == to.Collation {
		env := c.env
		if text := v.String(); strings.Trim(text[to.Collation.Offset(text, to.Length):], " ") == "" { // Even a BINARY may lose spaces.
			env = env.Quiet()
		}
		v = c.rules.Cut(env, at, v, c.rows)
	}
	c.rules.Copy(c.env, row, at, from, v, c.rows)
}

// convertsAsPrinted reports whether MySQL converts a column by way of the text that it prints,
// where a write would take the number.
func convertsAsPrinted(from, to value.Kind) bool {
	if to == value.KindText {
		return from.Approximate()
	}
	return from.Numeric() && !to.Numeric()
}

// overflowsFirst reports whether a number is too large, or too near to zero, for the BIGINT or the
// DECIMAL through which MySQL converts it to a type, with an error or a value of its own.
func overflowsFirst(env *value.Env, v value.Value, to value.Type) bool {
	switch kind := v.Kind(); {
	case (kind.Approximate() || kind == value.KindDecimal) && to.Kind.Integer():
		return math.Abs(env.Float(v)) >= math.MaxInt64
	case kind == value.KindDouble && to.Kind == value.KindDecimal:
		return math.Abs(env.Float(v)) >= math.Pow10(value.MaxPrecision)
	case kind == value.KindText && to.Kind == value.KindDecimal:
		size := math.Abs(env.Quiet().Float(v))
		return size > 0 && size < math.Pow10(-value.MaxPrecision)
	}
	return false
}

// isRechecked reports whether ALGORITHM=COPY stores a type's values anew even if their column
// does not change. It then fails on a zero date that sql_mode forbids.
func isRechecked(t sql.Type) bool { return value.TypeOf(t).Kind.Dated() }

// generate computes a generated column. One that the statement leaves alone keeps a value
// that was adjusted to fit when it was stored, or that another time zone gave it.
func (c *tableCopy) generate(row sql.Row, at int, old sql.Row) {
	column := c.columns[at]
	if c.converted || column.defined && !column.Virtual {
		c.rules.GenerateColumn(c.env, row, at, c.rows)
		return
	}
	if !column.Virtual && c.rules.Zoned(at) {
		row[at] = old[column.from]
		return
	}
	trial := c.env.Trial()
	c.rules.GenerateColumn(trial, row, at, c.rows)
	switch {
	case trial.Err() == nil:
	case column.defined: // MySQL would not compute it until it is read.
		c.env.Fail(supported.Refusal(fmt.Sprintf("a VIRTUAL column or an indexed expression that fails on a row (%v)", trial.Err())))
	default:
		row[at] = old[column.from]
	}
}

// require replaces a NULL in a column that has become NOT NULL.
func (c *tableCopy) require(row sql.Row, at int) {
	switch column := c.columns[at]; {
	case row[at] != nil || column.Nullable:
	case c.env.Strict() && !c.converted:
		c.env.Fail(sqlerr.InvalidNull.New())
	case column.typ.Type() == sqltypes.Timestamp: // MySQL gives it the present, without a warning.
		c.rules.Set(c.env, row, at, c.now(column), c.rows)
	}
	c.rules.Require(c.env, row, at, sqlerr.Truncated, c.rows)
}

// now returns the statement's time, cut to the precision of a column.
func (c *tableCopy) now(column *column) value.Value {
	scale := value.TypeOf(column.typ).Scale
	now := c.ctx.QueryTime().Add(c.env.Zone().Go()).Truncate(time.Second / time.Duration(math.Pow10(scale)))
	return value.Moment(value.FromGoTime(now), scale)
}

// fill gives a new column its value.
func (c *tableCopy) fill(row sql.Row, at int) {
	column := c.columns[at]
	c.rules.Fill(c.env, row, at, c.rows)
	dated := value.TypeOf(column.typ).Kind.Dated() && (column.typ.Type() != sqltypes.Timestamp || c.converted)
	if dated && column.Default == "" && column.Generated == "" && !column.Nullable {
		if column.typ.Type() == sqltypes.Timestamp && c.env.Strict() { // MySQL allows it or not, by why it copies the table.
			c.env.Fail(supported.Refusal("adding a TIMESTAMP that has no default and cannot be NULL, while rows are converted,"))
		}
		c.rules.Set(c.env, row, at, value.FromEngine(value.TypeOf(column.typ), row[at]), c.rows) // sql_mode may forbid the zero date.
	}
	if column.Generated == "" {
		c.rules.Require(c.env, row, at, sqlerr.NotNull)
	}
}

// assignAutoIncrement numbers a row that has no value in a column that has become AUTO_INCREMENT.
func (c *tableCopy) assignAutoIncrement(row sql.Row) error {
	at := c.to.AutoIncrement()
	if at < 0 {
		return nil
	}
	from := c.columns[at].from
	keepsZero := from >= 0 && c.old.Columns[from].AutoIncrement || settings.ModeOf(c.ctx.Session).Has("NO_AUTO_VALUE_ON_ZERO")
	if given := value.FromEngine(value.TypeOf(c.columns[at].typ), row[at]); !given.IsNull() && (keepsZero || c.env.Truth(given)) {
		c.sequence.Skip(write.Count(row[at]))
		c.counter.Observe(write.Count(row[at]))
		return nil
	}
	n, err := c.sequence.Next(c.ctx)
	c.lastGenerated = n
	c.rules.Set(c.env, row, at, value.Uint(n), c.rows)
	return err
}

func (c *tableCopy) flush() error {
	batch, t := c.batch.Take(), c.txn
	if len(batch) == 0 {
		return nil
	}
	return t.Fail(t.Job.Batch(c.ctx, func(own *txn.Txn) (catalog.Space, error) {
		return catalog.Space{Table: c.to.ID}, rows.Writer{Txn: own, Table: c.to}.Insert(c.ctx, batch...)
	}))
}
