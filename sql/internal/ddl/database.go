package ddl

import (
	"cmp"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

// database runs CREATE, ALTER and DROP DATABASE, and returns the rows that MySQL says they affect.
func (s *schemaEditor) database(n *ast.DBDDL) (affected uint64, err error) {
	name := n.DBName
	if n.Action == ast.AlterStr {
		name = cmp.Or(name, s.ctx.GetCurrentDatabase())
	}
	if strings.EqualFold(name, sql.InformationSchemaDatabaseName) {
		return 0, sqlerr.DatabaseDenied.New(name)
	}
	existing := s.catalog().Find(catalog.NameOf(name, "")).Database
	switch {
	case n.Action == ast.DropStr && existing == nil:
		return 0, failUnless(s.ctx, n.IfExists, sqlerr.CantDropMissing.New(name))
	case n.Action == ast.DropStr:
		return s.dropDatabase(existing.Name)
	case n.Action == ast.CreateStr && existing != nil:
		return 1, failUnless(s.ctx, n.IfNotExists, sqlerr.DatabaseExists.New(name))
	case n.Action == ast.CreateStr:
		if err := checkName(name, sqlerr.WrongDatabase); err != nil {
			return 0, err
		}
		existing = &catalog.Database{Name: name, Collation: settings.DefaultCollation.Name()}
	case name == "":
		return 0, sqlerr.NoDatabase.New()
	case existing == nil:
		return 0, sqlerr.UnknownDatabase.New(name)
	}
	var charset, collation string
	for _, option := range n.CharsetCollate {
		switch strings.ToLower(option.Type) {
		case "collate":
			collation = option.Value
		case "encryption":
			if !strings.EqualFold(option.Value, "n") {
				return 0, supported.Refusal("encryption")
			}
		default:
			charset = option.Value
		}
	}
	collation, err = collationOf(charset, collation, existing.Collation)
	if err != nil {
		return 0, err
	}
	return 1, s.txn.Editor.Define(s.ctx, catalog.NameOf(name, ""), catalog.Entry{Database: &catalog.Database{Name: existing.Name, Collation: collation}})
}

func (s *schemaEditor) dropDatabase(name string) (dropped uint64, err error) {
	entries := s.catalog().Within(name)
	if err := s.drop(entries); err != nil {
		return 0, err
	}
	return uint64(len(entries)), s.txn.Editor.Define(s.ctx, catalog.NameOf(name, ""), catalog.Entry{})
}
