package differential

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"time"

	"github.com/dolthub/vitess/go/mysql"
	"github.com/dolthub/vitess/go/sqltypes"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// client is a connection that returns values as the server spelled them. A driver would
// parse numbers, and so hide how they were printed.
type client struct{ conn *mysql.Conn }

// answer is a server's result, or its error.
type answer struct {
	*sqltypes.Result
	err *mysql.SQLError
}

// databaseName has the ID of the process, so that several can share a server.
func databaseName() string { return fmt.Sprint("differential_", os.Getpid()) }

// connect returns a new session in an empty database.
func connect(ctx context.Context, addr string) (client, error) {
	database := databaseName()
	at, err := netip.ParseAddrPort(addr)
	if err != nil {
		return client{}, err
	}
	conn, err := mysql.Connect(ctx, &mysql.ConnParams{Host: at.Addr().String(), Port: int(at.Port()), Uname: "root", Charset: "utf8mb4"})
	if err != nil {
		return client{}, fmt.Errorf("connecting to %s: %w", addr, err)
	}
	c := client{conn}
	if err := c.run("SET NAMES utf8mb4", "DROP DATABASE IF EXISTS "+database, "CREATE DATABASE "+database, "USE "+database); err != nil {
		c.close()
		return client{}, fmt.Errorf("preparing %s: %w", addr, err)
	}
	if stopped := c.ask(StopMySQLClock); stopped.err != nil && !stopped.refused() { // shardsql has no such setting.
		c.close()
		return client{}, fmt.Errorf("stopping the clock of %s: %w", addr, stopped.err)
	}
	return c, nil
}

// run runs statements until one fails.
func (c client) run(statements ...string) error {
	for _, sql := range statements {
		if failure := c.ask(sql).err; failure != nil {
			return failure
		}
	}
	return nil
}

// ask runs a statement. A server that does not answer gives the error of a lost connection.
func (c client) ask(sql string) answer {
	err := c.conn.Conn.SetDeadline(time.Now().Add(sqltest.Patience))
	var result *sqltypes.Result
	if err == nil {
		result, err = c.conn.ExecuteFetch(sql, math.MaxInt, true)
	}
	if err == nil {
		return answer{Result: result}
	}
	failure, ok := errors.AsType[*mysql.SQLError](err)
	if !ok {
		failure = mysql.NewSQLError(mysql.CRServerLost, mysql.SSUnknownSQLState, "%v", err)
	}
	return answer{err: failure}
}

func (c client) close() {
	if c.conn != nil {
		c.conn.Close()
	}
}

func (a answer) refused() bool { return a.err != nil && a.err.Num == sqltest.Unsupported }

// brokeDown reports whether MySQL failed a query over a temporary table of its own.
func (a answer) brokeDown() bool {
	const duplicateKey, storageEngine, internalError = 1022, 1030, 1815
	return a.number() == duplicateKey || a.number() == storageEngine || a.number() == internalError
}

func (a answer) disconnected() bool { return a.err != nil && mysql.IsConnErr(a.err) }

func (a answer) number() int {
	if a.err == nil {
		return 0
	}
	return a.err.Num
}
