// Package ddl runs the statements that change the catalog.
//
// CREATE TABLE and ALTER TABLE edit a draft of the table. Once all clauses are in, the
// draft is validated as a whole, and its difference from the old table decides whether
// the rows stay, are read, or are copied.
package ddl

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// statement is what all parts of one statement share.
type statement struct {
	ctx     *sql.Context
	txn     *txn.Txn
	planner planner.Planner
	text    tree.Text
}

// Run runs a statement, and edits its tree. The transaction must have a Job. If the error is a
// *rows.Unbuilt, the caller must build that index and run the statement again.
func Run(ctx *sql.Context, t *txn.Txn, p planner.Planner, n ast.Statement, text tree.Text) (result types.OkResult, err error) {
	if _, err := t.Catalog(ctx); err != nil {
		return result, err
	}
	s := &statement{ctx, t, p, text}
	switch n := n.(type) {
	case *ast.DBDDL:
		result.RowsAffected, err = s.database(n)
	case *ast.AlterTable:
		result.RowsAffected, err = s.alterTable(n)
	case *ast.DDL:
		switch {
		case n.ViewSpec != nil:
			err = s.createView(n)
		case len(n.FromViews) > 0:
			err = s.dropViews(n)
		case n.Action == ast.CreateStr:
			result.RowsAffected, err = s.createTable(n)
		case n.Action == ast.DropStr && len(n.FromTables) > 0:
			err = s.dropTables(n)
		case n.Action == ast.RenameStr:
			err = s.renameAll(n.FromTables, n.ToTables)
		case n.Action == ast.TruncateStr:
			err = s.truncate(n.Table)
		default:
			err = supported.Refusal(text.Start())
		}
	}
	return result, err
}

// catalog returns the catalog with the statement's changes so far.
func (s *statement) catalog() *catalog.Catalog { return s.txn.Loaded() }

func (s *statement) checksForeignKeys() bool { return settings.On(s.ctx.Session, "foreign_key_checks") }

// tableNamed returns the table that a statement is to change.
func (s *statement) tableNamed(name ast.TableName) (*catalog.Table, error) {
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), name) {
		return nil, sqlerr.DatabaseDenied.New(sql.InformationSchemaDatabaseName)
	}
	e, err := s.catalog().Resolve(s.ctx.GetCurrentDatabase(), name)
	if e.View != nil {
		err = sqlerr.WrongObject.New(e.View.Database, e.View.Name, "BASE TABLE")
	}
	return e.Table, err
}

// place returns the database in which a table or a view is to have a name, and what has that name now.
func (s *statement) place(name ast.TableName) (*catalog.Database, catalog.Entry, error) {
	if catalog.IsSystem(s.ctx.GetCurrentDatabase(), name) {
		return nil, catalog.Entry{}, sqlerr.DatabaseDenied.New(sql.InformationSchemaDatabaseName)
	}
	if err := checkName(name.Name.String(), sqlerr.WrongTable); err != nil {
		return nil, catalog.Entry{}, err
	}
	database, err := s.catalog().DatabaseOf(s.ctx.GetCurrentDatabase(), name)
	if err != nil {
		return nil, catalog.Entry{}, err
	}
	return database, s.catalog().Find(catalog.NameOf(database.Name, name.Name.String())), nil
}

const maxName = 64

func checkName(name string, wrong sqlerr.Kind) error {
	switch {
	case utf8.RuneCountInString(name) > maxName:
		return sqlerr.NameTooLong.New(name)
	case name == "" || strings.HasSuffix(name, " ") || !utf8.ValidString(name) || strings.ContainsRune(name, 0):
		return wrong.New(name)
	}
	return nil
}

// unless returns an error or, if the statement has IF EXISTS or IF NOT EXISTS, notes it.
func (s *statement) unless(conditional bool, err *mysql.SQLError) error {
	if !conditional {
		return err
	}
	s.ctx.Session.Warn(&sql.Warning{Level: "Note", Code: err.Num, Message: err.Message})
	return nil
}

// collationOf returns the collation that CHARACTER SET and COLLATE name or, if there is neither, another.
func collationOf(charset, name, otherwise string) (string, error) {
	if charset+name == "" {
		return otherwise, nil
	}
	id, err := settings.ParseCollation(charset, name)
	if err == nil && !slices.Contains(supported.Collations, id.Name()) {
		err = supported.Refusal("collation " + id.Name())
	}
	return id.Name(), err
}
