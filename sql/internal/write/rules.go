package write

import (
	"fmt"
	"slices"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/codec"
	"github.com/shardd/shardd/sql/internal/collation"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/value"
)

// Rules is what a table's definition says of each row by itself. It is for one session.
type Rules struct {
	table   *catalog.Table
	columns []column
	checks  []check
}

type column struct {
	value.Column
	nullable bool
	// Each of these is nil if the column has none.
	byDefault, generated, onUpdate expression
	// computedDefault is set if byDefault may read other columns.
	computedDefault bool
	// reads is the positions of the columns that generated reads.
	reads []int
	// zoned is set if generated depends on the time zone.
	zoned bool
}

type check struct {
	name string
	test expression
	// reads is the positions of the columns that test reads.
	reads []int
}

// NewRules compiles a table's expressions.
func NewRules(ctx *sql.Context, table *catalog.Table) (_ *Rules, err error) {
	compile := func(text string) (e expression) {
		if text != "" && err == nil {
			e, err = compileSaved(ctx, table, text)
		}
		return e
	}
	r, zone := &Rules{table: table}, value.ZoneOf(ctx).Go()
	for at, c := range table.Columns {
		r.columns = append(r.columns, column{
			Column:    value.Column{Name: c.Name, Type: value.TypeOf(table.Schema.Schema[at].Type), Unsigned: c.Unsigned},
			nullable:  c.Nullable,
			byDefault: compile(c.DefaultIn(zone)), generated: compile(c.Generated), onUpdate: compile(c.OnUpdate),
			computedDefault: c.ComputedDefault(), zoned: table.Zoned(at), reads: table.Positions(catalog.ContentsOf(c.Generated).Columns),
		})
	}
	for _, c := range table.Checks {
		if c.Enforced {
			r.checks = append(r.checks, check{c.Name, compile(c.CheckExpression), table.Positions(catalog.ContentsOf(c.CheckExpression).Columns)})
		}
	}
	return r, err
}

// Cache keeps a session's Rules for as long as the catalog and the settings stay the same.
type Cache struct {
	catalog *catalog.Catalog
	rules   map[catalog.TableID]*Rules
	// plans has those of prepared statements' queries.
	plans planner.Cache
}

func (c *Cache) rulesOf(ctx *sql.Context, current *catalog.Catalog, table *catalog.Table) (*Rules, error) {
	if c.catalog != current {
		c.catalog, c.rules = current, map[catalog.TableID]*Rules{}
	}
	if r := c.rules[table.ID]; r != nil {
		return r, nil
	}
	r, err := NewRules(ctx, table)
	if err == nil {
		c.rules[table.ID] = r
	}
	return r, err
}

// Set converts a value to a column's type, and puts it in a row. Number is the row's, for messages.
func (r *Rules) Set(env *value.Env, row sql.Row, at int, v value.Value, number int) {
	row[at] = r.columns[at].Store(env, v, number)
}

// SetDefault gives a column its default. Having none is a warning, or an error.
func (r *Rules) SetDefault(env *value.Env, row sql.Row, at, number int) {
	if !r.hasDefault(at) {
		env.Warn(sqlerr.NoDefault, r.columns[at].Name)
	}
	r.Fill(env, row, at, number)
}

func (r *Rules) hasDefault(at int) bool {
	c := &r.columns[at]
	return c.byDefault != nil || c.nullable && !r.table.Columns[at].NoDefault || c.generated != nil || r.table.Columns[at].AutoIncrement || types.IsEnum(c.Type.Declared)
}

// Fill gives a column its default or, if it has none and cannot be NULL, the zero of its type.
func (r *Rules) Fill(env *value.Env, row sql.Row, at, number int) {
	switch c := &r.columns[at]; {
	case c.byDefault != nil:
		r.Set(env, row, at, c.byDefault(env, row), number)
	case c.nullable || c.generated != nil:
		row[at] = nil
	case types.IsEnum(c.Type.Declared):
		row[at] = uint16(1)
	default:
		row[at] = c.zero(env)
	}
}

// zero returns the value that stands in for a NULL that the column cannot hold.
func (c *column) zero(env *value.Env) any {
	switch kind := c.Type.Kind; {
	case types.IsGeometry(c.Type.Declared):
		env.Fail(sqlerr.NotNull.New(c.Name))
		return nil
	case kind.Dated():
		return value.ToEngine(env, value.Moment(0, 0), c.Type)
	case kind == value.KindJSON:
		return codec.BlankJSON
	case kind == value.KindText:
		return c.Store(env, value.Text("", collation.Default), 0)
	case types.IsEnum(c.Type.Declared):
		return uint16(0)
	}
	return c.Store(env, value.Int(0), 0)
}

// Require replaces a NULL that a column cannot hold with its zero, which is a warning or an error.
func (r *Rules) Require(env *value.Env, row sql.Row, at int, kind sqlerr.Kind, args ...any) {
	if c := &r.columns[at]; row[at] == nil && !c.nullable {
		env.Warn(kind, append([]any{c.Name}, args...)...)
		row[at] = c.zero(env)
	}
}

// Generate computes a row's generated columns.
func (r *Rules) Generate(env *value.Env, row sql.Row, number int) {
	for at := range r.columns {
		if r.columns[at].generated != nil {
			r.GenerateColumn(env, row, at, number)
		}
	}
}

// regenerate computes the generated columns that depend on those that have been written, and marks them as written too.
func (r *Rules) regenerate(env *value.Env, row sql.Row, written []bool, number int) {
	for at := range r.columns {
		c := &r.columns[at]
		if c.generated != nil && (written[at] || slices.ContainsFunc(c.reads, func(read int) bool { return written[read] })) {
			r.GenerateColumn(env, row, at, number)
			written[at] = true
		}
	}
}

// Zoned reports whether a generated column depends on the time zone.
func (r *Rules) Zoned(at int) bool { return r.columns[at].zoned }

// GenerateColumn computes one generated column.
func (r *Rules) GenerateColumn(env *value.Env, row sql.Row, at, number int) {
	if c := &r.table.Columns[at]; c.Virtual && !env.Strict() {
		// MySQL would let the row in. It would then fail, in strict mode, each later write whose plan computes the column.
		trial := env.Trial()
		r.GenerateColumn(trial, row, at, number)
		if trial.Err() != nil {
			env.Fail(supported.Refusal("adjusting the value of a VIRTUAL column, or of an expression in an index,"))
		}
		return
	}
	if env.Err() != nil {
		return
	}
	v := r.columns[at].generated(env, row)
	if r.table.Columns[at].System {
		if cause := env.Err(); sqlerr.TruncatedValue.Is(cause) { // MySQL has another error for it in an index.
			env.Forget()
			env.Fail(supported.Refusal(fmt.Sprintf("an indexed expression that fails on a row (%v)", cause)))
		}
		trial := env.Trial()
		r.Set(trial, row, at, v, number)
		if sqlerr.OutOfRange.Is(trial.Err()) {
			env.Fail(sqlerr.IndexedOutOfRange.New(r.indexOn(at), number))
		} else if trial.Err() != nil {
			env.Fail(supported.Refusal(fmt.Sprintf("the value %.80s, which the type of its expression cannot hold, in an index", v)))
		}
	} else {
		r.Set(env, row, at, v, number)
	}
	r.Require(env, row, at, sqlerr.NotNull)
}

// indexOn returns the name of the index whose expression a hidden column holds.
func (r *Rules) indexOn(at int) string {
	for _, x := range r.table.Indexes {
		if slices.Contains(x.Columns, at) {
			return x.Name
		}
	}
	return r.columns[at].Name
}

// Check returns the first error so far, or that of the first check that a row fails.
func (r *Rules) Check(env *value.Env, row sql.Row) error { return r.check(env, row, everyCheck, nil) }

// checkScope is which of a table's checks a write tests.
type checkScope int

const (
	everyCheck checkScope = iota
	// checksOfWritten is those that read a column which has been written, as for an UPDATE.
	checksOfWritten
)

func (r *Rules) check(env *value.Env, row sql.Row, scope checkScope, written []bool) error {
	for _, c := range r.checks {
		if scope == checksOfWritten && !slices.ContainsFunc(c.reads, func(at int) bool { return written[at] }) {
			continue
		}
		if err := c.run(env, row); err != nil {
			return err
		}
	}
	return env.Err()
}

// run tests a row, which also breaks the check if the expression fails on it.
func (c check) run(env *value.Env, row sql.Row) error {
	if env.Err() != nil {
		return env.Err()
	}
	v := c.test(env, row)
	holds := v.IsNull() || env.Truth(v)
	switch err := env.Err(); {
	case err == nil && holds:
		return nil
	case err != nil && (supported.IsRefusal(err) || env.Context().Err() != nil):
		return err
	}
	env.Forget() // IGNORE goes on after such a row.
	return sqlerr.CheckViolated.New(c.name)
}

// Violations returns each way in which a stored row is not one that could be written.
func (r *Rules) Violations(ctx *sql.Context, row sql.Row) (found []string) {
	for at := range r.columns {
		c, env := &r.columns[at], value.NewEnv(ctx).Trial()
		stored := value.FromEngine(c.Type, row[at])
		wanted := stored
		// A column that depends on the time zone has the value that its writer's zone gave it.
		if c.generated != nil && !c.zoned {
			wanted = value.FromEngine(c.Type, c.Store(env, c.generated(env, row), 0))
		} else if c.Type.Kind == value.KindText || c.Type.Kind.Numeric() {
			c.Store(env, stored, 0)
		}
		switch {
		case row[at] == nil && !c.nullable:
			found = append(found, fmt.Sprintf("Column '%s' is NULL", c.Name))
		case env.Err() != nil && c.generated == nil:
			found = append(found, fmt.Sprintf("Column '%s' has a value that its type cannot hold", c.Name))
		case wanted.IsNull() != stored.IsNull() || wanted.String() != stored.String():
			found = append(found, fmt.Sprintf("Generated column '%s' differs from its expression", c.Name))
		}
	}
	for _, c := range r.checks {
		env := value.NewEnv(ctx).Trial()
		if v := c.test(env, row); !v.IsNull() && !env.Truth(v) {
			found = append(found, fmt.Sprintf("Check constraint '%s' is violated", c.name))
		}
	}
	return found
}
