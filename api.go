package shardd

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base/fdlimit"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/gateway"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/router"
)

const (
	// apiStreams is how many calls one HTTP/2 connection may have under way.
	apiStreams = 4096
	// apiPingAfter is how long a connection may be silent before it is tested. A client that has
	// vanished must not keep its transaction's locks, or its watch.
	apiPingAfter = 10 * time.Second
	// apiDrainTimeout is how long a node that retires waits for the calls under way.
	apiDrainTimeout = time.Second
)

// listenAPI returns nil for a node that is to have no API port.
func listenAPI(c Config) (*net.TCPListener, error) {
	if c.API == "" || strings.EqualFold(strings.TrimSpace(c.API), HTTPOff) {
		return nil, nil
	}
	addr, tcp, err := c.resolve("API", c.API)
	if err != nil {
		return nil, err
	}
	return bind(addr, tcp, "--api")
}

// apiPort describes a node's port for the public API.
type apiPort struct {
	listener *net.TCPListener
	tls      *tls.Config // nil without TLS
	// names is the host names that a browser's request without TLS could be addressed to.
	names       hostNames
	descriptors fdlimit.Plan
	memoryBytes int64
}

// apiServer serves the public API. Its methods do nothing on a nil receiver, which stands for a
// node without the port.
type apiServer struct {
	addr    string
	server  *http.Server
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// serve runs the API through a router of the node's own.
func (p apiPort) serve(n *node.Node, advertise string, log *slog.Logger) *apiServer {
	ctx, cancel := context.WithCancel(context.Background())
	db := &localRouter{ready: make(chan struct{})}
	port := fdlimit.NewListener(p.listener, p.descriptors.Pending)
	conns := &apiConns{port: port, limit: p.descriptors.APIClients, admitted: map[net.Conn]func(){}}
	admit := func(r *http.Request) error {
		// No browser speaks HTTP/2 without TLS, so gRPC clients may use any name.
		if r.TLS == nil && r.ProtoMajor < 2 && !p.names.allow(r.Host) {
			return fmt.Errorf("%w: this node does not answer to the name %q; use its IP address, localhost, or the host of its --api or --advertise", gateway.ErrForbidden, r.Host)
		}
		return conns.admit(r)
	}
	s := &apiServer{addr: p.listener.Addr().String(), cancel: cancel}
	s.server = &http.Server{
		Handler:     gateway.New(gateway.Config{DB: db.get, Admit: admit, MemoryBytes: p.memoryBytes}),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnContext: conns.remember, ConnState: conns.forgetClosed,
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		Protocols: new(http.Protocols),
		HTTP2:     &http.HTTP2Config{MaxConcurrentStreams: apiStreams, SendPingTimeout: apiPingAfter, PingTimeout: apiPingAfter},
		ErrorLog:  slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	s.server.Protocols.SetHTTP1(true)
	s.server.Protocols.SetHTTP2(true)
	s.server.Protocols.SetUnencryptedHTTP2(p.tls == nil)
	listener := net.Listener(bufferedListener{port})
	if p.tls != nil {
		p.tls.NextProtos = []string{"h2", "http/1.1"}
		listener = tls.NewListener(port, p.tls)
	}
	s.running.Go(func() { db.run(ctx, n, advertise) })
	s.running.Go(func() { _ = s.server.Serve(listener) }) // Serve returns once the listener is closed
	return s
}

// drain takes no more calls, and gives those under way a moment to end, so that their outcomes are known.
func (s *apiServer) drain(ctx context.Context) {
	if s != nil {
		ctx, cancel := context.WithTimeout(ctx, apiDrainTimeout)
		defer cancel()
		_ = s.server.Shutdown(ctx) // streams outlast it
	}
}

func (s *apiServer) stop() {
	if s != nil {
		s.cancel()
		_ = s.server.Close()
		s.running.Wait()
	}
}

// bufferedListener buffers reads. Without TLS, the HTTP/2 server would make two system calls for each frame.
type bufferedListener struct{ *fdlimit.Listener }

type bufferedConn struct {
	*net.TCPConn
	in *bufio.Reader
}

func (l bufferedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &bufferedConn{TCPConn: conn.(*net.TCPConn), in: bufio.NewReaderSize(conn, 16<<10)}, nil
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

// localRouter is the API's router, which exists once the node serves. It is not the client that the
// node uses for itself, whose calls must not queue behind those of users.
type localRouter struct {
	ready chan struct{}
	db    *router.DB
}

// run connects, and closes the router when ctx ends.
func (l *localRouter) run(ctx context.Context, n *node.Node, advertise string) {
	const retryInterval = 20 * time.Millisecond
	for l.db == nil {
		if own, _, _ := n.Client(); own != nil {
			l.db, _ = router.Dial(ctx, []string{advertise}, router.WithNetwork(own.Network())) // or the next try will
		}
		if l.db == nil && !sched.Sleep(ctx, sched.Real{}, retryInterval) {
			return
		}
	}
	close(l.ready)
	<-ctx.Done()
	_ = l.db.Close()
}

func (l *localRouter) get(ctx context.Context) (*router.DB, error) {
	select {
	case <-l.ready:
		return l.db, nil
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, router.DefaultTimeout)
	defer cancel()
	select {
	case <-l.ready:
		return l.db, nil
	case <-ctx.Done():
		return nil, client.Unavailable("this node does not serve in a cluster yet", ctx.Err())
	}
}

// apiConns bounds the connections that have made a call. Until then the listener may evict them.
type apiConns struct {
	port  *fdlimit.Listener
	limit int

	mu sync.Mutex
	// admitted has the function that gives each connection back to the listener.
	admitted map[net.Conn]func()
}

type apiConnKey struct{}

func (cs *apiConns) remember(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, apiConnKey{}, conn)
}

func (cs *apiConns) admit(r *http.Request) error {
	conn := r.Context().Value(apiConnKey{}).(net.Conn)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case cs.admitted[conn] != nil:
		return nil
	case r.Context().Err() != nil: // its connection may have been forgotten already
		return r.Context().Err()
	case len(cs.admitted) >= cs.limit:
		cs.port.MarkIdle(conn.RemoteAddr())
		return fmt.Errorf("%w: the node's limit on file descriptors (ulimit -n, LimitNOFILE) allows %d connections to its API", router.ErrUnavailable, cs.limit)
	}
	cs.admitted[conn] = cs.port.Admit(conn.RemoteAddr())
	return nil
}

func (cs *apiConns) forgetClosed(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if release := cs.admitted[conn]; release != nil {
		release()
		delete(cs.admitted, conn)
	}
}
