// Package ddl runs the statements that change the catalog.
//
// CREATE TABLE and ALTER TABLE go through these steps:
//
//  1. A creation or an alteration edits a draft of the table, clause by clause.
//  2. A validator tests the draft as a whole, and against the other tables.
//  3. For ALTER TABLE, a tableDiff tells whether the rows can stay as they are, and a
//     migration indexes, tests or copies them.
//  4. The schemaEditor stores the definition.
//
// All of it runs on the goroutine of the statement, the batches of a copy included. A draft is
// that statement's own. The old table is the catalog's, which other goroutines read, so it is not edited.
package ddl

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/go-mysql-server/sql/types"
	"github.com/dolthub/vitess/go/mysql"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/tree"
	"github.com/shardd/shardd/sql/internal/txn"
)

// statement runs the statements that need their own text, or the plan of a query.
type statement struct {
	ctx     *sql.Context
	schema  *schemaEditor
	planner planner.Planner
	text    tree.Text
}

// Run runs a statement, and edits its tree. The transaction must have a Job. If the error is a
// *rows.Unbuilt, the caller must build that index and run the statement again.
func Run(ctx *sql.Context, t *txn.Txn, p planner.Planner, n ast.Statement, text tree.Text) (result types.OkResult, err error) {
	if _, err := t.Catalog(ctx); err != nil {
		return result, err
	}
	schema := &schemaEditor{ctx, t}
	s := &statement{ctx, schema, p, text}
	switch n := n.(type) {
	case *ast.DBDDL:
		result.RowsAffected, err = schema.database(n)
	case *ast.AlterTable:
		result.RowsAffected, err = s.alterTable(n)
	case *ast.DDL:
		switch {
		case n.ViewSpec != nil:
			err = s.createView(n)
		case len(n.FromViews) > 0:
			err = schema.dropViews(n)
		case n.Action == ast.CreateStr:
			result.RowsAffected, err = s.createTable(n)
		case n.Action == ast.DropStr && len(n.FromTables) > 0:
			err = schema.dropTables(n)
		case n.Action == ast.RenameStr:
			err = schema.renameAll(n.FromTables, n.ToTables)
		case n.Action == ast.TruncateStr:
			err = schema.truncate(n.Table)
		default:
			err = supported.Refusal(text.Start())
		}
	}
	return result, err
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

// failUnless returns an error or, if the statement has IF EXISTS or IF NOT EXISTS, makes it a note.
func failUnless(ctx *sql.Context, conditional bool, err *mysql.SQLError) error {
	if !conditional {
		return err
	}
	ctx.Session.Warn(&sql.Warning{Level: "Note", Code: err.Num, Message: err.Message})
	return nil
}

// checkEngine lets InnoDB, which every table behaves as, stand in for another engine if sql_mode allows that, as a dump's does.
func checkEngine(ctx *sql.Context, name string) error {
	switch {
	case strings.EqualFold(name, "InnoDB"):
	case settings.ModeOf(ctx.Session).Has("NO_ENGINE_SUBSTITUTION"):
		return supported.Refusal("ENGINE=" + name)
	default:
		ctx.Warn(1266, "Using storage engine InnoDB in place of %s", name)
	}
	return nil
}
