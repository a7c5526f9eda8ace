package catalog

import (
	"cmp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/sqlerr"
)

// DatabaseOf returns the database that holds what a statement names, or would hold it.
func (c *Catalog) DatabaseOf(current string, name ast.TableName) (*Database, error) {
	database := cmp.Or(name.DbQualifier.String(), current)
	if database == "" {
		return nil, sqlerr.NoDatabase.New()
	}
	if found := c.Find(NameOf(database, "")).Database; found != nil {
		return found, nil
	}
	return nil, sqlerr.UnknownDatabase.New(database)
}

// Resolve returns the table or the view that a statement names.
func (c *Catalog) Resolve(current string, name ast.TableName) (Entry, error) {
	database, err := c.DatabaseOf(current, name)
	if err != nil {
		return Entry{}, err
	}
	e := c.Find(NameOf(database.Name, name.Name.String()))
	if e.Table == nil && e.View == nil {
		return Entry{}, sqlerr.NoSuchTable.New(database.Name, name.Name.String())
	}
	return e, nil
}

// IsSystem reports whether a statement names something of information_schema, which is not in the catalog.
func IsSystem(current string, name ast.TableName) bool {
	return strings.EqualFold(cmp.Or(name.DbQualifier.String(), current), sql.InformationSchemaDatabaseName)
}
