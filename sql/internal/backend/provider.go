// Package backend gives go-mysql-server the databases, tables and indexes that it reads. Each
// of these values belongs to one statement, and works through that statement's transaction.
package backend

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/enginefix"
	"github.com/shardd/shardd/sql/internal/supported"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Session is what the engine's sessions must be.
type Session interface {
	sql.Session
	// Txn returns the transaction of the statement that is running.
	Txn() *txn.Txn
}

// Provider is the databases of the cluster that a Session uses.
type Provider struct{}

var (
	_ sql.DatabaseProvider = Provider{}
	_ sql.FunctionProvider = Provider{}
)

func begin(ctx *sql.Context) (*txn.Txn, *catalog.Catalog, error) {
	t := ctx.Session.(Session).Txn()
	c, err := t.Catalog(ctx)
	return t, c, err
}

func (Provider) Database(ctx *sql.Context, name string) (sql.Database, error) {
	t, c, err := begin(ctx)
	if err != nil {
		return nil, err
	}
	if def := c.Find(catalog.NameOf(name, "")).Database; def != nil {
		return &database{t, def}, nil
	}
	return nil, sql.ErrDatabaseNotFound.New(name)
}

func (p Provider) HasDatabase(ctx *sql.Context, name string) bool {
	_, err := p.Database(ctx, name)
	return err == nil
}

func (Provider) AllDatabases(ctx *sql.Context) (all []sql.Database) {
	t, c, err := begin(ctx)
	if err != nil {
		return nil // the transaction fails the statement
	}
	for _, def := range c.Databases() {
		all = append(all, &database{t, def})
	}
	return all
}

// Function hides the engine's functions that act on one frontend's machine or memory, and
// replaces one.
func (Provider) Function(_ *sql.Context, _, name string) (sql.Function, bool) {
	switch name = strings.ToLower(name); name {
	case "sum":
		return enginefix.Sum, true
	case "load_file", "get_lock", "is_free_lock", "is_used_lock", "release_lock", "release_all_locks":
		return sql.FunctionN{Name: name, Fn: func(*sql.Context, ...sql.Expression) (sql.Expression, error) {
			return nil, supported.Refusal(strings.ToUpper(name) + "()")
		}}, true
	}
	return nil, false
}
