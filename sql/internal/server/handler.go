package server

import (
	"context"
	"maps"
	"net"
	"strings"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"
	querypb "github.com/dolthub/vitess/go/vt/proto/query"
	ast "github.com/dolthub/vitess/go/vt/sqlparser"

	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/memory"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/session"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/txn"
)

// handler answers the commands of MySQL's protocol. The goroutines of all connections call it
// at once, and each of its fields is safe for that.
type handler struct {
	store      *txn.Store
	planner    planner.Planner
	clients    *clients
	memory     *memory.Pool
	requireTLS bool
}

var _ mysql.Handler = handler{}

func clientOf(conn *mysql.Conn) *client { return conn.ClientData.(*client) }

// NewConnection comes before the greeting, from whose flags some drivers learn of autocommit.
func (h handler) NewConnection(conn *mysql.Conn) {
	c := newClient(conn)
	conn.ClientData, conn.StatusFlags = c, mysql.ServerStatusAutocommit
	if !h.clients.add(c) {
		c.hangUp()
	}
}

func (h handler) ConnectionAuthenticated(conn *mysql.Conn) error {
	// The library's own check sends an error, and then serves a client that ignores it.
	if h.requireTLS && !conn.TLSEnabled() {
		return sqlerr.InsecureTransport.New()
	}
	c := clientOf(conn)
	c.wire.Conn, conn.Conn = conn.Conn, c.wire
	c.commands = interpose(conn)
	return h.beginSession(c, "")
}

// beginSession gives a client a new session, in the character set of its greeting.
func (h handler) beginSession(c *client, database string) error {
	host, _, _ := net.SplitHostPort(c.socket.RemoteAddr().String())
	account := catalog.AccountName(c.conn.UserData.(identity))
	base := sql.NewBaseSessionWithClientServer(c.socket.LocalAddr().String(), sql.Client{User: account.User, Address: host, Capabilities: c.conn.Capabilities}, c.id)
	base.SetCurrentDatabase(database)
	c.session, c.prepared = session.New(base, account, h.store, h.planner), map[uint32]session.Prepared{}
	collation := sql.CollationID(c.conn.CharacterSet)
	if collation.Name() == "" || collation == sql.Collation_Unspecified {
		collation = settings.DefaultCollation
	}
	return c.run(context.Background(), h.clients, "", func(ctx *sql.Context) error {
		changes, err := settings.Names(collation)
		if err != nil {
			return err
		}
		return settings.Apply(ctx, changes)
	})
}

func (handler) ConnectionAborted(*mysql.Conn, string) error { return nil }

func (h handler) ConnectionClosed(conn *mysql.Conn) {
	c := clientOf(conn)
	c.wire.idle.Stop()
	if c.session != nil {
		c.session.Close()
	}
	h.clients.remove(c)
}

func (h handler) ComResetConnection(conn *mysql.Conn) error {
	c := clientOf(conn)
	c.session.Close()
	if err := h.beginSession(c, c.session.GetCurrentDatabase()); err != nil {
		return err
	}
	c.wire.replaceOK(conn.StatusFlags)
	return nil
}

func (h handler) ComInitDB(conn *mysql.Conn, name string) error {
	c := clientOf(conn)
	return c.run(context.Background(), h.clients, "", func(ctx *sql.Context) error { return c.session.Use(ctx, decode(c.session, name)) })
}

func (h handler) ComQuery(ctx context.Context, conn *mysql.Conn, text string, send mysql.ResultSpoolFn) error {
	_, err := h.query(ctx, clientOf(conn), text, false, send)
	return err
}

func (h handler) ComMultiQuery(ctx context.Context, conn *mysql.Conn, text string, send mysql.ResultSpoolFn) (string, error) {
	return h.query(ctx, clientOf(conn), text, true, send)
}

// query runs the first statement of a text, and returns the rest as the client sent it.
func (h handler) query(ctx context.Context, c *client, text string, several bool, send mysql.ResultSpoolFn) (rest string, _ error) {
	if len(text) > settings.MaxPacket {
		return "", sqlerr.PacketTooLarge.New()
	}
	parse := func(ctx *sql.Context) (statement session.Statement, err error) {
		statement, rest, err = session.DialectOf(c.session).Parse(ctx, decode(c.session, text), several)
		rest = strings.TrimSpace(rest)
		if charset := settings.ClientCharset(c.session); charset == sql.CharacterSet_latin1 {
			rest = string(encode([]byte(rest), charset))
		}
		return statement, err
	}
	done, err := h.execute(ctx, c, text, parse, func(r *sqltypes.Result) error { return send(r, rest != "") })
	if !done {
		return "", err
	}
	return rest, err
}

// execute sends a statement's result, once that has taken effect, and reports whether it did.
func (h handler) execute(
	ctx context.Context, c *client, text string, parse func(*sql.Context) (session.Statement, error), send func(*sqltypes.Result) error,
) (done bool, _ error) {
	ctx, release := h.memory.Open(ctx)
	defer release()
	out := &spool{mayStream: c.mayStream}
	err := c.run(ctx, h.clients, text, func(ctx *sql.Context) error {
		statement, err := parse(ctx)
		if err != nil {
			return err
		}
		stopWatching := c.watch(ctx)
		defer stopWatching()
		out.send = func(r *sqltypes.Result) error {
			stopWatching() // A cursor's client now sends commands, and any other's absence fails the write.
			return send(r)
		}
		return c.session.Execute(ctx.WithQuery(string(statement.Text)), statement, out)
	})
	switch {
	case err == nil:
		return true, out.flush()
	case out.streamed:
		c.streamFailure.Store(sqlerr.From(err))
		return false, nil
	}
	return false, err
}

func (h handler) ComPrepare(ctx context.Context, conn *mysql.Conn, text string, data *mysql.PrepareData) (described []*querypb.Field, _ error) {
	c := clientOf(conn)
	text = c.commands.toPrepare(text)
	data.PrepareStmt = text
	ctx, release := h.memory.Open(ctx)
	defer release()
	err := c.run(ctx, h.clients, text, func(ctx *sql.Context) error {
		if len(text) > settings.MaxPacket {
			return sqlerr.PacketTooLarge.New()
		}
		if len(conn.PrepareData) > settings.MaxPrepared {
			return sqlerr.TooManyPrepared.New(settings.MaxPrepared)
		}
		p, schema, err := c.session.Prepare(ctx, decode(c.session, text))
		if err != nil {
			return err
		}
		if len(c.prepared) > 2*len(conn.PrepareData) { // The library does not say when a statement is closed.
			maps.DeleteFunc(c.prepared, func(id uint32, _ session.Prepared) bool { return conn.PrepareData[id] == nil })
		}
		c.prepared[data.StatementID], described = p, fields(ctx, schema)
		data.ParamsCount, data.ParamsType = uint16(p.Parameters), make([]int32, p.Parameters)
		data.BindVars = map[string]*querypb.BindVariable{}
		return nil
	})
	if err != nil {
		delete(conn.PrepareData, data.StatementID)
	}
	return described, err
}

func (h handler) ComStmtExecute(ctx context.Context, conn *mysql.Conn, data *mysql.PrepareData, send func(*sqltypes.Result) error) error {
	c := clientOf(conn)
	literals, err := parameters(c.session, data)
	if err != nil {
		return err
	}
	bind := func(*sql.Context) (session.Statement, error) { return c.prepared[data.StatementID].Bind(literals), nil }
	_, err = h.execute(ctx, c, data.PrepareStmt, bind, send)
	return err
}

// WarningCount is the library's last call before it writes the packet that ends some rows.
func (handler) WarningCount(conn *mysql.Conn) uint16 { return clientOf(conn).endResult() }

func (handler) ParserOptionsForConnection(conn *mysql.Conn) (ast.ParserOptions, error) {
	return settings.ModeOf(clientOf(conn).session).ParserOptions(), nil
}
