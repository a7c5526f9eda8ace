package server

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"

	"github.com/shardd/shardd/sql/internal/session"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/sqlerr"
	"github.com/shardd/shardd/sql/internal/supported"
)

const (
	// connectTimeout is how long a client has to log in.
	connectTimeout = 10 * time.Second
	// watchAfter is how long a statement runs before its client is watched for hanging up.
	watchAfter = 100 * time.Millisecond
)

// client is one connection. Other connections and timers may use only id, socket and what mu guards.
//
// A cursor's statement has a goroutine of its own. Once that has sent some rows, the connection's
// goroutine writes them while the statement goes on, so the statement must leave conn and wire alone.
type client struct {
	id       uint32
	socket   net.Conn
	conn     *mysql.Conn
	wire     *wire
	commands *commandReader   // nil until it has logged in
	session  *session.Session // nil until it has logged in
	prepared map[uint32]session.Prepared

	// busy is held while the session is in use, and guards streaming.
	busy sync.Mutex
	// streaming is set if the latest statement has sent rows before its end.
	streaming bool
	// streamFailure is the error that is to end those rows, if there is one.
	streamFailure atomic.Pointer[mysql.SQLError]

	mu       sync.Mutex
	user     string
	database string
	text     string // of the statement that is running
	since    time.Time
	cancel   context.CancelCauseFunc // nil between statements
}

func newClient(conn *mysql.Conn) *client {
	c := &client{id: conn.ConnectionID, socket: conn.Conn, conn: conn, user: "unauthenticated user", since: time.Now()}
	c.wire = &wire{idle: time.AfterFunc(connectTimeout, func() {
		if c.process().Command == sql.ProcessCommandSleep {
			c.hangUp()
		}
	})}
	return c
}

func (c *client) process() sql.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := sql.Process{
		Connection: c.id, User: c.user, Host: c.socket.RemoteAddr().String(), Database: c.database,
		Command: sql.ProcessCommandSleep, Query: c.text, StartedAt: c.since,
	}
	if c.cancel != nil {
		p.Command = sql.ProcessCommandQuery
	}
	return p
}

// interrupt ends the statement that is running, if one is.
func (c *client) interrupt(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel != nil {
		c.cancel(cause)
	}
}

func (c *client) hangUp() {
	c.interrupt(sqlerr.Interrupted.New())
	_ = c.socket.Close() // It may be closed already.
}

// run calls f as the connection's statement, which others can see and interrupt.
func (c *client) run(ctx context.Context, all *clients, text string, f func(*sql.Context) error) error {
	if !c.busy.TryLock() {
		return supported.Refusal("a statement while a cursor has rows to fetch")
	}
	defer c.busy.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c.streaming = false
	c.streamFailure.Store(nil) // A cursor may have been closed before its end.
	c.publish(text, cancel)
	defer func() {
		c.publish("", nil)
		if !c.streaming {
			c.setStatusFlags()
		}
	}()
	err := f(sql.NewContext(ctx, sql.WithSession(c.session.State), sql.WithQuery(text), sql.WithProcessList(all),
		sql.WithServices(sql.Services{KillConnection: all.hangUp, LoadInfile: c.upload})))
	if err == nil {
		return nil
	}
	failure := c.session.Failed(err)
	failure.Message = encodeName(c.session, failure.Message)
	return failure
}

// mayStream is Session.MayStream, for the statement that is running.
func (c *client) mayStream() (bool, error) {
	may, err := c.session.MayStream()
	c.streaming = c.streaming || may
	return may, err
}

// endResult does what a statement that streamed its rows has left to the connection's goroutine,
// and returns its count of warnings.
func (c *client) endResult() (warnings uint16) {
	if failure := c.streamFailure.Swap(nil); failure != nil {
		c.wire.replaceEOF(failure)
	}
	if !c.busy.TryLock() { // A cursor's statement has yet to end.
		return 0
	}
	defer c.busy.Unlock()
	c.setStatusFlags()
	return c.session.WarningCount()
}

// publish tells other goroutines of the session's state.
func (c *client) publish(text string, cancel context.CancelCauseFunc) {
	c.mu.Lock()
	c.text, c.cancel, c.since, c.database = text, cancel, time.Now(), c.session.GetCurrentDatabase()
	c.user = c.session.Account().User
	c.mu.Unlock()
	c.wire.idleTimeout.Store(int64(c.timeout("wait_timeout")))
	c.wire.writeTimeout.Store(int64(c.timeout("net_write_timeout")))
}

// setStatusFlags tells the protocol library of the session's transaction.
func (c *client) setStatusFlags() {
	flags := c.conn.StatusFlags &^ (mysql.ServerStatusAutocommit | mysql.ServerInTransaction)
	if c.session.Autocommit() {
		flags |= mysql.ServerStatusAutocommit
	}
	if c.session.InTransaction() {
		flags |= mysql.ServerInTransaction
	}
	c.conn.StatusFlags = flags
}

func (c *client) timeout(variable string) time.Duration {
	return time.Duration(settings.Number(c.session, variable)) * time.Second
}

// watch interrupts the statement if the client hangs up, until stop is called.
func (c *client) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	timer := time.AfterFunc(watchAfter, func() {
		defer close(done)
		if err := c.conn.WaitForClientActivity(ctx); err != nil && !errors.Is(err, mysql.ErrClientWroteWhileBusy) {
			c.interrupt(sqlerr.Interrupted.New())
		}
	})
	return sync.OnceFunc(func() {
		cancel()
		if !timer.Stop() {
			<-done
		}
	})
}

// upload asks the client for the file of LOAD DATA LOCAL.
func (c *client) upload(name string) (io.ReadCloser, error) {
	file, err := c.conn.LoadInfile(encodeName(c.session, name))
	return upload{file, c}, err
}

// upload hangs up on a client that stops sending for net_read_timeout.
type upload struct {
	io.ReadCloser
	from *client
}

func (u upload) Read(data []byte) (int, error) {
	defer time.AfterFunc(u.from.timeout("net_read_timeout"), u.from.hangUp).Stop()
	return u.ReadCloser.Read(data)
}
