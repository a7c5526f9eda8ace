// Package server speaks MySQL's protocol for a cluster.
//
// Each connection has a goroutine of the protocol library's, which reads its commands, runs its
// statements and writes their results. A statement that opens a cursor runs on a second one.
// Connections share only what handler holds. Three more goroutines last as long as the Server:
// one accepts connections, one erases dropped tables, and one keeps statistics up.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/dolthub/vitess/go/mysql"
	vitesslog "github.com/dolthub/vitess/go/vt/log"
	"github.com/sirupsen/logrus"

	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/access"
	"github.com/shardd/shardd/sql/internal/memory"
	"github.com/shardd/shardd/sql/internal/planner"
	"github.com/shardd/shardd/sql/internal/settings"
	"github.com/shardd/shardd/sql/internal/statistics"
	"github.com/shardd/shardd/sql/internal/txn"
)

// Config describes a frontend.
type Config struct {
	// Listen is a HOST:PORT. Port 0 picks a free one.
	Listen string
	// Password is root's. It may be empty only on loopback.
	Password string
	// TLS is required of every client, if it is set or the port is beyond loopback. Without
	// it, that is with a certificate that nobody vouches for.
	TLS *tls.Config
	// Insecure also admits clients that do not use TLS.
	Insecure bool
	// Memory is the frontend's budget in bytes. Zero stands for DefaultMemory.
	Memory int64
}

// DefaultMemory is the budget on a host that has room for it.
const DefaultMemory = 1 << 30

// Server is a running frontend. Any goroutine but those of its connections may close it.
type Server struct {
	mysql   *mysql.Listener
	clients *clients
	stop    context.CancelFunc
	tasks   sync.WaitGroup
}

// configure sets what the engine keeps for the whole process.
var configure = sync.OnceValue(func() error {
	logrus.SetOutput(io.Discard) // It logs errors that a client is told of.
	logrus.SetLevel(logrus.PanicLevel)
	// So does the protocol library, and with them every client that hangs up or is hung up on.
	vitesslog.Errorf = func(string, ...any) {}
	return settings.Install()
})

// Listener is a port that a frontend may serve.
type Listener struct {
	net.Listener
	config     Config
	offer      *tls.Config
	requireTLS bool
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
	l.requireTLS = l.offer != nil && !c.Insecure
	if l.Listener, err = net.ListenTCP("tcp", addr); err != nil {
		return nil, err
	}
	return l, nil
}

// Serve starts to serve db's SQL data. Closing the server closes the port, but not db.
func (l *Listener) Serve(db *router.DB) (*Server, error) {
	err := configure()
	if err != nil {
		return nil, err
	}
	s := &Server{clients: &clients{byID: map[uint32]*client{}}}
	store := txn.NewStore(db)
	h := handler{store: store, planner: planner.New(statistics.NewCache(store)), clients: s.clients, requireTLS: l.requireTLS}
	h.memory = memory.NewPool(cmp.Or(l.config.Memory, DefaultMemory))
	s.mysql, err = mysql.NewListenerWithConfig(mysql.ListenerConfig{
		Listener: l, Handler: h, AuthServer: authenticator{h.store, access.HashPassword(l.config.Password)},
		ConnReadBufferSize: mysql.DefaultConnBufferSize,
	})
	if err != nil {
		return nil, err
	}
	s.mysql.ServerVersion, s.mysql.TLSConfig = settings.Version, l.offer
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.tasks.Go(s.mysql.Accept)
	s.tasks.Go(func() { h.store.CollectGarbage(ctx) })
	s.tasks.Go(func() { h.planner.Statistics().Maintain(ctx) })
	return s, nil
}

// Close hangs up on all clients, which rolls back their transactions.
func (s *Server) Close() error {
	s.mysql.Close()
	s.stop()
	s.clients.close()
	s.tasks.Wait()
	return nil
}
