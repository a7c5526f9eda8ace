// Package server speaks MySQL's protocol for a cluster.
package server

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"

	"github.com/dolthub/go-mysql-server/server"
	"github.com/dolthub/go-mysql-server/sql"
	"github.com/dolthub/vitess/go/mysql"
	"github.com/sirupsen/logrus"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/backend"
	"github.com/shardd/shardd/sql/internal/session"
	"github.com/shardd/shardd/sql/internal/txn"
)

// user is the one account.
const user = "root"

// Config describes a frontend.
type Config struct {
	// Listen is a HOST:PORT. Port 0 picks a free one.
	Listen string
	// Password is root's. It may be empty only on loopback.
	Password string
	// TLS, if set, is required of every client. Otherwise, beyond loopback, clients are
	// offered a certificate that nobody vouches for.
	TLS *tls.Config
}

// Server is a running frontend.
type Server struct {
	mysql *server.Server
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// configure sets what the engine keeps for the whole process.
var configure = sync.OnceValue(func() error {
	logrus.SetOutput(io.Discard) // it logs every connection, and every error that a client is told of
	logrus.SetLevel(logrus.PanicLevel)
	return sql.SystemVariables.AssignValues(map[string]any{
		"secure_file_priv":      os.DevNull, // which holds no files
		"local_infile":          1,
		"transaction_isolation": "SERIALIZABLE",
		"tx_isolation":          "SERIALIZABLE",
		"version_comment":       "shardsql",
	})
})

// Listener is a port that a frontend may serve.
type Listener struct {
	net.Listener
	config Config
	offer  *tls.Config
}

// Listen opens the port, unless that would expose the data.
func Listen(c Config) (*Listener, error) {
	addr, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", c.Listen, err)
	}
	l := &Listener{config: c, offer: c.TLS}
	if !addr.IP.IsLoopback() && c.Password == "" {
		return nil, fmt.Errorf("refusing to listen on %s: beyond loopback, root needs a password; give --password-file", c.Listen)
	}
	if !addr.IP.IsLoopback() && c.TLS == nil {
		if l.offer, err = selfSigned(); err != nil {
			return nil, err
		}
	}
	if l.Listener, err = net.ListenTCP("tcp", addr); err != nil {
		return nil, err
	}
	return l, nil
}

// Serve starts to serve db's SQL data. Closing the server closes the port, but not db.
func (l *Listener) Serve(db *router.DB) (*Server, error) {
	accounts, err := json.Marshal(map[string][]mysql.AuthServerStaticEntry{user: {{Password: l.config.Password}}})
	if err = errors.Join(err, configure()); err != nil {
		return nil, err
	}
	config := server.Config{
		Listener: l, Address: l.Addr().String(), TLSConfig: l.offer, RequireSecureTransport: l.config.TLS != nil,
		ProtocolListenerFactory: func(c server.Config, lc mysql.ListenerConfig, events server.ServerEventListener) (server.ProtocolListener, error) {
			lc.AuthServer = mysql.NewAuthServerStatic("", string(accounts), 0)
			return server.MySQLProtocolListenerFactory(c, lc, events)
		},
	}
	store := txn.NewStore(db)
	newSession := func(_ context.Context, c *mysql.Conn, addr string) (sql.Session, error) {
		host, _, _ := net.SplitHostPort(c.RemoteAddr().String())
		s := session.New(sql.NewBaseSessionWithClientServer(addr, sql.Client{User: user, Address: host, Capabilities: c.Capabilities}, c.ConnectionID), store)
		c.ClientData = s
		return s, nil
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{stop: stop}
	s.mysql, err = server.NewServerWithHandler(config, backend.NewEngine(), sql.NewContext, newSession, nil,
		func(h mysql.Handler) (mysql.Handler, error) { return handler{h.(*server.Handler)}, nil })
	if err != nil {
		stop()
		return nil, err
	}
	s.tasks.Go(s.mysql.Listener.Accept)
	s.tasks.Go(func() { store.Sweep(ctx) })
	return s, nil
}

// Close hangs up on all clients, which rolls back their transactions.
func (s *Server) Close() error {
	err := s.mysql.Close()
	s.stop()
	s.tasks.Wait()
	sessions := s.mysql.SessionManager()
	for _, p := range s.mysql.Engine.ProcessList.Processes() {
		err = errors.Join(err, sessions.KillConnection(p.Connection))
	}
	err = errors.Join(err, s.mysql.Engine.Close())
	sessions.WaitForClosedConnections()
	return err
}
