package shardd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/soheilhy/cmux"

	"github.com/shardd/shardd/internal/base/fdlimit"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/gateway"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/router"
)

const (
	// apiPatience is how long a client that has stalled keeps the memory of its call.
	apiPatience = time.Minute
	// apiGreetingTimeout is how long a connection may take to show which protocol it speaks.
	apiGreetingTimeout = 10 * time.Second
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
	addr     string
	servers  gateway.Servers
	listener *apiListener
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// serve runs the API through a router of the node's own.
func (p apiPort) serve(n *node.Node, advertise string, log *slog.Logger) *apiServer {
	ctx, cancel := context.WithCancel(context.Background())
	db := &localRouter{ready: make(chan struct{})}
	s := &apiServer{addr: p.listener.Addr().String(), listener: newAPIListener(p.listener, p.descriptors), cancel: cancel}
	s.servers = gateway.New(gateway.Config{DB: db.get, Admit: s.listener.admit, CheckHost: p.checkHost, MemoryBytes: p.memoryBytes, Patience: apiPatience})
	s.servers.JSON.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	listener := net.Listener(s.listener)
	if p.tls != nil {
		p.tls.NextProtos = []string{"http/1.1", "h2"} // gRPC clients offer only the second
		listener = tls.NewListener(listener, p.tls)
	}
	mux := cmux.New(listener)
	mux.SetReadTimeout(apiGreetingTimeout)
	http2, others := mux.Match(cmux.HTTP2()), mux.Match(hasNoFailedHandshake)
	s.running.Go(func() { db.run(ctx, n, advertise) })
	// Each Serve returns once the port is closed.
	s.running.Go(func() { _ = s.servers.GRPC.Serve(http2) })
	s.running.Go(func() { _ = s.servers.JSON.Serve(others) })
	s.running.Go(func() { _ = mux.Serve() })
	return s
}

// hasNoFailedHandshake is a cmux.Matcher. It tells a client that speaks no TLS to a port with TLS so.
func hasNoFailedHandshake(conn io.Reader) bool {
	_, err := conn.Read(make([]byte, 1))
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nthis port speaks only TLS; use https and a client's certificate\n")
	}
	return err == nil
}

// checkHost refuses a name that a web page may have pointed at this node. With TLS, none can be.
func (p apiPort) checkHost(host string) error {
	if p.tls != nil || p.names.allow(host) {
		return nil
	}
	return fmt.Errorf("%w: this node does not answer to the name %q; use its IP address, localhost, or the host of its --api or --advertise", gateway.ErrForbidden, host)
}

// drain takes no more calls, and gives those under way a moment to end, so that their outcomes are known.
func (s *apiServer) drain(ctx context.Context) {
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, apiDrainTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.closeServers)() // streams outlast the wait
	var draining sync.WaitGroup
	draining.Go(s.servers.GRPC.GracefulStop)
	draining.Go(func() { _ = s.servers.JSON.Shutdown(ctx) })
	draining.Wait()
}

func (s *apiServer) closeServers() {
	_ = s.listener.Close()
	s.listener.closeAll()
	s.servers.GRPC.Stop()
	_ = s.servers.JSON.Close()
}

func (s *apiServer) stop() {
	if s != nil {
		s.cancel()
		s.closeServers()
		s.running.Wait()
	}
}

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
