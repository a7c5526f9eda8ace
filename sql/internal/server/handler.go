package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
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
	statement, rest, err := parse(ctx, c, query, multi)
	if err != nil {
		return "", err
	}
	more := strings.TrimSpace(rest) != ""
	err = run(ctx, c, statement, func(r *sqltypes.Result) error { return send(r, more) }, func(take func(*sqltypes.Result) error) error {
		return h.ComParsedQuery(ctx, c, statement.Text, statement.AST, func(r *sqltypes.Result, _ bool) error { return take(r) })
	})
	if err != nil || !more {
		return "", err
	}
	return rest, nil
}

// forMariaDB is comments that only MariaDB is to run, as at the head of a dump.
var forMariaDB = regexp.MustCompile(`(?s)^(\s*/\*M!.*?\*/)+`)

func parse(ctx context.Context, c *mysql.Conn, query string, multi bool) (s session.Statement, rest string, err error) {
	if strings.HasPrefix(query, "/*M!") {
		query = forMariaDB.ReplaceAllString(query, "/**/")
	}
	options := sql.LoadSqlMode(sql.NewContext(ctx, sql.WithSession(sessionOf(c)))).ParserOptions()
	s.AST, s.Text, rest, err = sql.NewMysqlParser().ParseWithOptions(ctx, query, ';', multi, options)
	if err != nil && !errors.Is(err, ast.ErrEmpty) {
		return s, "", mysql.NewSQLError(mysql.ERParseError, mysql.SSClientError, "%s", strings.TrimSpace(strings.TrimPrefix(err.Error(), "Code: INVALID_ARGUMENT")))
	}
	return s, rest, nil
}

func (h handler) ComPrepare(ctx context.Context, c *mysql.Conn, query string, prepare *mysql.PrepareData) (fields []*querypb.Field, err error) {
	err = sessionOf(c).Describe(ctx, func() (err error) {
		defer survive(&err)
		fields, err = h.Handler.ComPrepare(ctx, c, query, prepare)
		return err
	})
	return fields, sqlError(err)
}

func (h handler) ComStmtExecute(ctx context.Context, c *mysql.Conn, prepare *mysql.PrepareData, send func(*sqltypes.Result) error) (err error) {
	statement := session.Statement{Text: sql.RemoveSpaceAndDelimiter(prepare.PrepareStmt, ';')}
	if statement.AST, _ = sessionOf(c).GetPreparedQuery(statement.Text); statement.AST == nil {
		if statement, _, err = parse(ctx, c, statement.Text, false); err != nil {
			return err
		}
	}
	return run(ctx, c, statement, send, func(take func(*sqltypes.Result) error) error {
		return h.Handler.ComStmtExecute(ctx, c, prepare, take)
	})
}

// run sends the result that exec gives to take, once the statement has taken effect.
func run(ctx context.Context, c *mysql.Conn, statement session.Statement, send func(*sqltypes.Result) error, exec func(take func(*sqltypes.Result) error) error) error {
	s := sessionOf(c)
	var out spool
	err := s.Run(ctx, statement, func() (err error) {
		defer survive(&err)
		out = spool{send: send, mayStream: s.MayStream}
		return exec(out.take)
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

func sqlError(err error) error {
	if err == nil {
		return nil
	}
	return sql.CastSQLError(err)
}
