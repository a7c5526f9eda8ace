package shardd

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/base/fdlimit"
)

const (
	// HTTPOff is the Config.HTTP of a node without an HTTP port.
	HTTPOff = "off"
	// httpOffset is how far the default HTTP port is above the node's.
	httpOffset = 1000
)

// listenHTTP returns nil for a node that is to have no HTTP port. It fails if an address
// that was asked for is taken. If the default is taken it picks another, since the node is
// useful without it.
func listenHTTP(c Config) (*net.TCPListener, error) {
	if strings.EqualFold(strings.TrimSpace(c.HTTP), HTTPOff) {
		return nil, nil
	}
	if c.HTTP != "" {
		addr, tcp, err := c.resolve("HTTP", c.HTTP)
		if err != nil {
			return nil, err
		}
		return bind(addr, tcp, "--http")
	}
	_, own, err := c.resolve("listening", c.Listen)
	if err != nil {
		return nil, err
	}
	tcp := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}
	if own.IP.IsLoopback() {
		tcp.IP = own.IP
	}
	if own.Port != 0 && own.Port+httpOffset <= math.MaxUint16 {
		tcp.Port = own.Port + httpOffset
		listener, err := bind(tcp.String(), tcp, "--http")
		if err == nil {
			return listener, nil
		}
		c.Logger.Warn("HTTP takes a free port in place of its default", "cause", err)
		tcp.Port = 0
	}
	listener, err := bind(tcp.String(), tcp, "--http")
	if err != nil {
		c.Logger.Warn("the node has no HTTP port", "cause", err)
	}
	return listener, nil
}

// httpServer is a node's HTTP port. Its ServeHTTP runs on the goroutines of net/http.
type httpServer struct {
	routes *http.ServeMux
	// names is the host names that a request without TLS may be addressed to.
	names hostNames
	// busy is held for reading by each request, so that none outlives the engine.
	busy sync.RWMutex
}

// serve returns the port's address as a URL, and a function that ends all requests.
func (w *httpServer) serve(port *fdlimit.Listener, config *tls.Config, log *slog.Logger) (address string, stop func()) {
	scheme := "http"
	listener := net.Listener(port)
	if config != nil {
		scheme = "https"
		listener = tls.NewListener(listener, config)
	}
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: w, BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ConnState: func(conn net.Conn, state http.ConnState) {
			if state == http.StateIdle {
				port.MarkIdle(conn.RemoteAddr())
			}
		},
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // Serve returns once the listener is closed
	return scheme + "://" + listener.Addr().String(), func() {
		cancel()
		_ = server.Close()
		serving.Wait()
		w.busy.Lock() // never unlocked, so that later requests are refused
	}
}

func (w *httpServer) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	if !w.busy.TryRLock() {
		http.Error(out, "the node is stopping", http.StatusServiceUnavailable)
		return
	}
	defer w.busy.RUnlock()
	header := out.Header()
	header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if r.TLS == nil && !w.names.allow(r.Host) {
		http.Error(out, fmt.Sprintf("this node does not answer to the name %q; use its IP address, localhost, or the host of its --http or --advertise", r.Host), http.StatusForbidden)
		return
	}
	w.routes.ServeHTTP(out, r)
}

// hostNames is the names by which a port may be reached.
type hostNames []string

// allow checks a request's Host, to prevent DNS rebinding. Such an attack needs a host name,
// so any IP address is accepted. So is any port, which a tunnel may have changed.
func (names hostNames) allow(hostPort string) bool {
	host := hostOf(hostPort)
	_, err := netip.ParseAddr(host)
	return err == nil || host == "localhost" || (host != "" && slices.Contains(names, host))
}

func hostOf(hostPort string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: strings.TrimSpace(hostPort)}).Hostname(), "."))
}
