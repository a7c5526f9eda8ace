package ddl

import (
	"slices"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/value"
)

// draft is a table while a statement edits it. Its keys point to their columns, and so
// follow them as they move.
type draft struct {
	ctx *sql.Context
	// old is nil for a new table.
	old *catalog.Table
	// table has all but the columns and the indexes.
	table   *catalog.Table
	columns []*column
	primary *index
	indexes []*index

	// newChecks and newForeignKeys are the constraints that the rows have yet to be tested against.
	newChecks, newForeignKeys []string
	// generatedNames is the names that have been made up for checks.
	generatedNames []string
	// autoIncrement, unless zero, is the value that AUTO_INCREMENT is to go on from.
	autoIncrement uint64
}

// draftOf returns a draft that is the same as an existing table.
func draftOf(ctx *sql.Context, old *catalog.Table) *draft {
	d := &draft{ctx: ctx, old: old, table: old.Clone()}
	for at, c := range old.Columns {
		d.columns = append(d.columns, &column{Column: c, typ: old.Schema.Schema[at].Type, from: at})
	}
	for _, key := range old.Keys() {
		x := &index{Index: *key}
		for n, at := range key.Columns {
			x.parts = append(x.parts, part{d.columns[at], key.Prefix(n), slices.Contains(key.Descending, n)})
		}
		if key.ID == catalog.RowsID {
			d.primary = x
		} else {
			d.indexes = append(d.indexes, x)
		}
	}
	return d
}

// column returns the column with a name, or nil.
func (d *draft) column(name string) *column {
	at := slices.IndexFunc(d.columns, func(c *column) bool { return !c.System && strings.EqualFold(c.Name, name) })
	if at < 0 {
		return nil
	}
	return d.columns[at]
}

func (d *draft) position(c *column) int { return slices.Index(d.columns, c) }

// visibleColumns returns how many columns there are before those that only hold expressions for indexes.
func (d *draft) visibleColumns() int {
	n := len(d.columns)
	for n > 0 && d.columns[n-1].System {
		n--
	}
	return n
}

// checkColumnNames fails unless there are columns, each with a name of its own.
func (d *draft) checkColumnNames() error {
	const mostColumns = 1017
	names := make([]string, len(d.columns))
	for i, c := range d.columns {
		names[i] = c.Name
	}
	switch name := duplicate(names); {
	case name != "":
		return sqlerr.DuplicateColumn.New(name)
	case len(names) > mostColumns:
		return sqlerr.TooManyColumns.New()
	case d.visibleColumns() > 0:
		return nil
	case d.old == nil:
		return sqlerr.NoColumns.New()
	}
	return sqlerr.DropsAllColumns.New()
}

func (d *draft) assemble() (*catalog.Table, error) {
	table := d.table.Clone()
	table.Columns, table.PrimaryKey, table.Indexes = nil, nil, nil
	table.DefaultsZone = 0
	for _, c := range d.columns {
		table.Columns = append(table.Columns, c.Column)
		if zone := value.ZoneOf(d.ctx).Go(); c.DefaultIn(zone) != c.Default {
			table.DefaultsZone = zone
		}
	}
	if d.primary != nil {
		table.PrimaryKey = d.positioned(d.primary).Columns
	}
	for _, x := range d.indexes {
		table.Indexes = append(table.Indexes, d.positioned(x))
	}
	slices.SortFunc(table.Checks, func(a, b sql.CheckDefinition) int {
		return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
	})
	return table, table.Resolve()
}

// renamed returns the names that columns of the old table have now.
func (d *draft) renamed(names []string) []string {
	names = slices.Clone(names)
	for n, name := range names {
		if c := d.columnFormerlyNamed(name); c != nil {
			names[n] = c.Name
		}
	}
	return names
}

// columnFormerlyNamed returns what has become of a column of the old table, or nil.
func (d *draft) columnFormerlyNamed(name string) *column {
	at := slices.IndexFunc(d.columns, func(c *column) bool { return c.from >= 0 && !c.System && c.from == d.old.ColumnNamed(name) })
	if at < 0 {
		return nil
	}
	return d.columns[at]
}

// materialize has virtual columns read from the rows, all of which are about to be written.
func (d *draft) materialize() {
	for _, c := range d.columns {
		c.Materialized = c.Virtual && !d.zoned(c)
	}
}
