package server

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"

	"github.com/dolthub/go-mysql-server/server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/session"
)

// handler has each of the engine's statements run by its connection's session.
type handler struct{ *server.Handler }

func sessionOf(c *mysql.Conn) *session.Session { return c.ClientData.(*session.Session) }

func (h handler) ComQuery(ctx context.Context, c *mysql.Conn, query string, send mysql.ResultSpoolFn) error {
	_, err := h.query(ctx, c, query, false, send)
	return err
}

func (h handler) ComMultiQuery(ctx context.Context, c *mysql.Conn, query string, send mysql.ResultSpoolFn) (string, error) {
	return h.query(ctx, c, query, true, send)
}

func (h handler) query(ctx context.Context, c *mysql.Conn, query string, multi bool, send mysql.ResultSpoolFn) (rest string, err error) {
	statement, rest, err := sessionOf(c).Parse(ctx, query, multi)
	if err != nil {
		return "", err
	}
	more := strings.TrimSpace(rest) != ""
	err = run(ctx, c, statement, func(r *sqltypes.Result) error { return send(r, more) }, func(tree ast.Statement, take sink) error {
		return h.ComParsedQuery(ctx, c, statement.Text, tree, func(r *sqltypes.Result, _ bool) error { return take(r) })
	})
	if err != nil || !more {
		return "", err
	}
	return rest, nil
}

// ComPrepare only describes the result. Each execution parses the text anew.
func (h handler) ComPrepare(ctx context.Context, c *mysql.Conn, query string, prepare *mysql.PrepareData) (fields []*querypb.Field, err error) {
	s := sessionOf(c)
	defer s.UnprepareQuery(sql.RemoveSpaceAndDelimiter(query, ';'))
	err = s.Describe(ctx, func() (err error) {
		defer survive(&err)
		fields, err = h.Handler.ComPrepare(ctx, c, query, prepare)
		return err
	})
	return fields, sqlError(err)
}

func (h handler) ComStmtExecute(ctx context.Context, c *mysql.Conn, prepare *mysql.PrepareData, send func(*sqltypes.Result) error) error {
	s, text := sessionOf(c), sql.RemoveSpaceAndDelimiter(prepare.PrepareStmt, ';')
	statement, _, err := s.Parse(ctx, text, false)
	if err != nil {
		return err
	}
	defer s.UnprepareQuery(text)
	return run(ctx, c, statement, send, func(tree ast.Statement, take sink) error {
		s.PrepareQuery(text, tree) // where the engine looks for it
		return h.Handler.ComStmtExecute(ctx, c, prepare, take)
	})
}

// run sends the result that exec gives to take, once the statement has taken effect.
func run(ctx context.Context, c *mysql.Conn, statement session.Statement, send sink, exec func(tree ast.Statement, take sink) error) error {
	s := sessionOf(c)
	out := spool{send: send, held: []*sqltypes.Result{{}}} // a plain OK, if the engine is not needed
	err := s.Run(ctx, statement, func(tree ast.Statement) (err error) {
		defer survive(&err)
		out = spool{send: send, mayStream: s.MayStream}
		return exec(tree, out.take)
	})
	if c.StatusFlags &^= mysql.ServerInTransaction; s.InTransaction() {
		c.StatusFlags |= mysql.ServerInTransaction
	}
	if err != nil {
		return sqlError(err)
	}
	return out.flush()
}

// survive turns a panic in the engine into an error of one statement.
func survive(err *error) {
	if cause := recover(); cause != nil {
		slog.Error("a statement failed in the SQL engine", "cause", cause, "stack", string(debug.Stack()))
		*err = fmt.Errorf("the SQL engine cannot run this statement: %v", cause)
	}
}
