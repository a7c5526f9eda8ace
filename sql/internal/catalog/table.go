package catalog

import (
	"slices"
	"strings"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
)

// Table defines a table. Its rows hold values by position, so a change that moves or
// converts them copies the table to a new ID.
type Table struct {
	Database, Name string
	ID             TableID
	Collation      string
	Comment        string `json:",omitempty"`
	Columns        []Column
	// PrimaryKey is positions in Columns.
	PrimaryKey  []int                      `json:",omitempty"`
	Indexes     []Index                    `json:",omitempty"`
	ForeignKeys []sql.ForeignKeyConstraint `json:",omitempty"`
	Checks      []sql.CheckDefinition      `json:",omitempty"`
	// IndexesMade counts the secondary indexes that it has ever had.
	IndexesMade IndexID `json:",omitempty"`
	// KeyFormat is fixed when the table gets its ID.
	KeyFormat KeyFormat `json:",omitempty"`
	// Revision counts the times that it has been defined again under this ID. Each row has the
	// revision under which it was written.
	Revision uint64 `json:",omitempty"`
	// DefaultsZone is the time zone in which information_schema shows the defaults of its TIMESTAMP
	// columns. As in MySQL, that is the one in which it was last created or altered.
	DefaultsZone time.Duration `json:",omitempty"`

	// Schema is Columns and PrimaryKey as the engine takes them. Resolve sets it.
	Schema sql.PrimaryKeySchema `json:"-"`
}

// KeyFormat is how text is encoded in a table's keys.
type KeyFormat int

const (
	// RankedKeys is that of the first release. It neither pads text nor knows that 'ß' is 'ss'.
	RankedKeys KeyFormat = iota
	// CollatedKeys is that of every new table.
	CollatedKeys
)

// Index defines an index.
type Index struct {
	ID   IndexID
	Name string
	// Columns is positions in the table's columns.
	Columns []int
	// Prefixes, unless empty, is how many characters of each column count, or 0 for all.
	Prefixes []uint16 `json:",omitempty"`
	Unique   bool     `json:",omitempty"`
	Comment  string   `json:",omitempty"`
	// Descending is the parts that were declared DESC. They are stored like any other, and read in reverse.
	Descending []int `json:",omitempty"`
	// Implied is set if it was made only for a foreign key, and so goes when another can serve that.
	Implied bool `json:",omitempty"`
	// Building is set while writers keep the index up, but it may lack older rows.
	Building bool `json:",omitempty"`
}

// Prefix returns how many characters of the nth column count, or 0 for all.
func (x *Index) Prefix(n int) int {
	if len(x.Prefixes) == 0 {
		return 0
	}
	return int(x.Prefixes[n])
}

// StartsWith reports whether the index's first columns are these, whole and in this order.
func (x *Index) StartsWith(columns []int) bool {
	for n, column := range columns {
		if n >= len(x.Columns) || x.Columns[n] != column || x.Prefix(n) > 0 {
			return false
		}
	}
	return true
}

// SameKeys reports whether two indexes of a table would have the same entries.
func (x *Index) SameKeys(y *Index) bool {
	return x.Unique == y.Unique && slices.Equal(x.Columns, y.Columns) && slices.Equal(x.Prefixes, y.Prefixes)
}

// Resolve makes Schema agree with the other fields, and puts keys in MySQL's order.
func (t *Table) Resolve() (err error) {
	schema := make(sql.Schema, len(t.Columns))
	for i, c := range t.Columns {
		if schema[i], err = c.resolve(); err != nil {
			return err
		}
		schema[i].Source, schema[i].DatabaseSource, schema[i].PrimaryKey = t.Name, t.Database, slices.Contains(t.PrimaryKey, i)
	}
	slices.SortStableFunc(t.Indexes, func(a, b Index) int { return t.rank(&a) - t.rank(&b) })
	slices.SortFunc(t.ForeignKeys, func(a, b sql.ForeignKeyConstraint) int { return strings.Compare(a.Name, b.Name) })
	t.Schema = sql.PrimaryKeySchema{Schema: schema, PkOrdinals: append([]int{}, t.PrimaryKey...)}
	return nil
}

// rank orders indexes as MySQL lists and checks them: unique ones first, and among those
// the ones that hold no NULL and then the ones on whole columns. Among its equals, one with an
// expression or a virtual column comes last.
func (t *Table) rank(x *Index) (rank int) {
	if slices.ContainsFunc(x.Columns, func(at int) bool { return t.Columns[at].Virtual }) {
		rank++
	}
	if !x.Unique {
		return rank + 8
	}
	if slices.ContainsFunc(x.Columns, func(at int) bool { return t.Columns[at].Nullable }) {
		rank += 4
	}
	if len(x.Prefixes) > 0 {
		rank += 2
	}
	return rank
}

// Keys returns the primary key, if there is one, and the finished secondary indexes.
func (t *Table) Keys() (keys []*Index) {
	if len(t.PrimaryKey) > 0 {
		keys = append(keys, t.Primary())
	}
	for i := range t.Indexes {
		if !t.Indexes[i].Building {
			keys = append(keys, &t.Indexes[i])
		}
	}
	return keys
}

// ClusteredKey returns the key in whose order InnoDB would keep the rows, or nil. Without a
// primary key, that is the first unique key that could be one.
func (t *Table) ClusteredKey() *Index {
	unfit := func(at int) bool { return t.Columns[at].Nullable || t.Columns[at].Virtual }
	for _, x := range t.Keys() {
		if x.ID == RowsID || x.Unique && len(x.Prefixes) == 0 && !slices.ContainsFunc(x.Columns, unfit) {
			return x
		}
	}
	return nil
}

// KeyOn returns the position in Keys of the first index that starts with whole columns, or -1.
func (t *Table) KeyOn(columns []int) int {
	return slices.IndexFunc(t.Keys(), func(x *Index) bool { return x.StartsWith(columns) })
}

// ColumnNamed returns the position of a column, or -1.
func (t *Table) ColumnNamed(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return !c.System && strings.EqualFold(c.Name, name) })
}

// Positions is ColumnNamed for each of several names.
func (t *Table) Positions(names []string) []int {
	positions := make([]int, len(names))
	for i, name := range names {
		positions[i] = t.ColumnNamed(name)
	}
	return positions
}

// Clone returns a copy whose lists can be edited.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns, c.Indexes = slices.Clone(t.Columns), slices.Clone(t.Indexes)
	c.ForeignKeys, c.Checks = slices.Clone(t.ForeignKeys), slices.Clone(t.Checks)
	return &c
}

// Primary returns the index that holds the rows. It has no columns if the table has
// no primary key.
func (t *Table) Primary() *Index {
	return &Index{ID: RowsID, Name: "PRIMARY", Columns: t.PrimaryKey, Unique: true}
}

// AddIndex adds a secondary index, and returns the ID that it gave it.
func (t *Table) AddIndex(x Index) IndexID {
	t.Indexes = append(t.Indexes, x)
	t.NumberIndexes()
	return t.Indexes[len(t.Indexes)-1].ID
}

// NumberIndexes gives an ID to each index that has none.
func (t *Table) NumberIndexes() {
	for i := range t.Indexes {
		if t.Indexes[i].ID == 0 {
			t.Indexes[i].ID = firstIndex + t.IndexesMade
			t.IndexesMade++
		}
	}
}

// Key returns the name that stands for the table.
func (t *Table) Key() Name { return NameOf(t.Database, t.Name) }

// IndexNamed returns the position of a finished secondary index, or -1.
func (t *Table) IndexNamed(name string) int {
	return slices.IndexFunc(t.Indexes, func(x Index) bool { return !x.Building && strings.EqualFold(x.Name, name) })
}

// IndexByID returns the position of a secondary index, or -1.
func (t *Table) IndexByID(id IndexID) int {
	return slices.IndexFunc(t.Indexes, func(x Index) bool { return x.ID == id })
}

// AutoIncrement returns the position of the AUTO_INCREMENT column, or -1.
func (t *Table) AutoIncrement() int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.AutoIncrement })
}

// Space returns the keys of one of the table's indexes.
func (t *Table) Space(index IndexID) Space { return Space{t.ID, index} }
