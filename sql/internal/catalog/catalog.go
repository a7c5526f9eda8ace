// Package catalog describes databases, tables, views and accounts, and where their keys lie.
// It does no I/O.
//
// A Catalog, and all that can be reached from it, is read by the goroutines of all connections
// without a lock, and so is never edited. A statement that changes a table edits a Clone.
package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/router"
)

// Name identifies an account, or a database or a table or view in one whatever its case.
type Name struct{ database, table string }

// NameOf returns the name of a table or view or, if table is empty, of a database.
func NameOf(database, table string) Name {
	return Name{strings.ToLower(database), strings.ToLower(table)}
}

// Entry is what a name stands for. At most one of its pointers is set.
type Entry struct {
	Database *Database `json:",omitempty"`
	Table    *Table    `json:",omitempty"`
	View     *View     `json:",omitempty"`
	Account  *Account  `json:",omitempty"`
	// Stamp is drawn at random whenever a table is defined, so that no two of its definitions are stored alike.
	Stamp uint32 `json:",omitempty"`
	// stored is the text that the entry was parsed from.
	stored string
}

// Database holds tables and views.
type Database struct{ Name, Collation string }

// View is a stored query.
type View struct {
	Database string
	sql.ViewDefinition
	Security
}

// Name returns the name that stands for the entry.
func (e Entry) Name() Name {
	switch {
	case e.Table != nil:
		return NameOf(e.Table.Database, e.Table.Name)
	case e.View != nil:
		return NameOf(e.View.Database, e.View.Name)
	case e.Database != nil:
		return NameOf(e.Database.Name, "")
	case e.Account != nil:
		return e.Account.Name()
	}
	return Name{}
}

// Catalog is every entry at one version. Neither it nor its entries ever change.
type Catalog struct {
	version version
	entries map[Name]Entry
	// parsed is the entries by their stored text, for the next version to reuse.
	parsed     map[string]Entry
	byID       func() map[TableID]*Table
	references func() map[Name][]sql.ForeignKeyConstraint
	hasViews   func() bool
}

func newCatalog(v version, entries map[Name]Entry) *Catalog {
	c := &Catalog{version: v, entries: entries}
	c.references = sync.OnceValue(func() map[Name][]sql.ForeignKeyConstraint {
		references := map[Name][]sql.ForeignKeyConstraint{}
		for _, t := range c.Tables() {
			for _, fk := range t.ForeignKeys {
				parent := NameOf(fk.ParentDatabase, fk.ParentTable)
				references[parent] = append(references[parent], fk)
			}
		}
		return references
	})
	c.byID = sync.OnceValue(func() map[TableID]*Table {
		tables := map[TableID]*Table{}
		for _, e := range c.entries {
			if e.Table != nil {
				tables[e.Table.ID] = e.Table
			}
		}
		return tables
	})
	c.hasViews = sync.OnceValue(func() bool {
		return len(c.list(func(_ Name, e Entry) bool { return e.View != nil })) > 0
	})
	return c
}

// Empty returns the catalog of a new cluster.
func Empty() *Catalog { return newCatalog(nil, map[Name]Entry{}) }

// StoredVersion returns what VersionKey holds when c is the catalog.
func (c *Catalog) StoredVersion() []byte { return c.version }

// Reload returns the catalog that pairs, all that start with VersionKey, describe.
func (c *Catalog) Reload(pairs []router.KeyValue) (_ *Catalog, err error) {
	next := Empty()
	next.parsed = make(map[string]Entry, len(pairs))
	for _, pair := range pairs {
		if bytes.Equal(pair.Key, VersionKey) {
			next.version = pair.Value
		} else {
			entry, known := c.parsed[string(pair.Value)]
			if !known {
				entry, err = parse(pair.Value)
			}
			next.entries[entry.Name()], next.parsed[entry.stored] = entry, entry
		}
		if err != nil {
			return nil, fmt.Errorf("key %q of the SQL catalog is unreadable, and may be from a later shardsql: %w", pair.Key, err)
		}
	}
	if err := next.version.check(len(next.entries)); err != nil {
		return nil, err
	}
	return next, nil
}

func parse(text []byte) (e Entry, err error) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.DisallowUnknownFields()
	e.stored = string(text)
	if err = d.Decode(&e); err == nil && e.Table != nil {
		err = e.Table.Resolve()
	}
	return e, err
}

// With returns the next version, in which name stands for e, and the text to store at
// the name's key. That is nil for an empty entry, which removes the name.
func (c *Catalog) With(name Name, e Entry) (next *Catalog, text []byte, err error) {
	next = newCatalog(nil, maps.Clone(c.entries))
	if e.Table != nil {
		e.Stamp = rand.Uint32()
	}
	if e == (Entry{}) {
		delete(next.entries, name)
	} else if text, err = json.Marshal(e); err == nil {
		next.entries[name], err = parse(text) // so that it is just what others will load
	}
	next.version = newVersion(len(next.entries))
	return next, text, err
}

// Find returns the entry of a name, or an empty one.
func (c *Catalog) Find(name Name) Entry { return c.entries[name] }

// Stores reports whether a name's key holds some text when c is the catalog.
func (c *Catalog) Stores(name Name, text []byte) bool { return c.entries[name].stored == string(text) }

func (c *Catalog) list(keep func(Name, Entry) bool) (entries []Entry) {
	var names []Name
	for name, e := range c.entries {
		if keep(name, e) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b Name) int {
		return cmp.Or(cmp.Compare(a.database, b.database), cmp.Compare(a.table, b.table))
	})
	for _, name := range names {
		entries = append(entries, c.entries[name])
	}
	return entries
}

// Databases returns the databases, in order.
func (c *Catalog) Databases() (databases []*Database) {
	for _, e := range c.list(func(_ Name, e Entry) bool { return e.Database != nil }) {
		databases = append(databases, e.Database)
	}
	return databases
}

// Tables returns the tables of all databases, in order.
func (c *Catalog) Tables() (tables []*Table) {
	for _, e := range c.list(func(_ Name, e Entry) bool { return e.Table != nil }) {
		tables = append(tables, e.Table)
	}
	return tables
}

// Within returns the tables and views of a database, in order.
func (c *Catalog) Within(database string) []Entry {
	database = strings.ToLower(database)
	return c.list(func(n Name, e Entry) bool { return n.database == database && (e.Table != nil || e.View != nil) })
}

// HasViews reports whether any database has a view.
func (c *Catalog) HasViews() bool { return c.hasViews() }

// TableByID returns the table that has an ID, or nil.
func (c *Catalog) TableByID(id TableID) *Table { return c.byID()[id] }

// References returns the foreign keys whose parent is the named table.
func (c *Catalog) References(parent Name) []sql.ForeignKeyConstraint { return c.references()[parent] }
