package shardd

import (
	"fmt"
	"net"
	"sync"

	"github.com/shardd/shardd/internal/base/fdlimit"
	"github.com/shardd/shardd/router"
)

// apiListener bounds the API's connections that have made a call. Until then its port may evict
// them. It is safe for concurrent use.
type apiListener struct {
	*fdlimit.Listener
	limit int

	mu sync.Mutex
	// open has every connection that its server has not closed, by its RemoteAddr.
	open     map[net.Addr]*apiConn
	admitted int
	// closed refuses a connection that Accept already had in hand when closeAll ran.
	closed bool
}

type apiConn struct {
	net.Conn
	listener *apiListener
	// release gives an admitted connection back to the port. The listener's mutex guards it.
	release func()
}

func newAPIListener(l *net.TCPListener, descriptors fdlimit.Plan) *apiListener {
	return &apiListener{Listener: fdlimit.NewListener(l, descriptors.Pending), limit: descriptors.APIClients, open: map[net.Addr]*apiConn{}}
}

func (l *apiListener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := &apiConn{Conn: accepted, listener: l}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		_ = accepted.Close()
		return nil, net.ErrClosed
	}
	l.open[conn.RemoteAddr()] = conn
	return conn, nil
}

// admit is called for each call.
func (l *apiListener) admit(remote net.Addr) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	conn := l.open[remote]
	switch {
	case conn == nil:
		return fmt.Errorf("%w: the connection has been closed", router.ErrUnavailable)
	case conn.release != nil:
		return nil
	case l.admitted >= l.limit:
		l.MarkIdle(remote)
		return fmt.Errorf("%w: the node's limit on file descriptors (ulimit -n, LimitNOFILE) allows %d connections to its API", router.ErrUnavailable, l.limit)
	}
	conn.release = l.Admit(remote)
	l.admitted++
	return nil
}

// closeAll closes the connections that no server has taken yet, and all others.
func (l *apiListener) closeAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	for _, conn := range l.open {
		_ = conn.Conn.Close()
	}
}

func (c *apiConn) Close() error {
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.open, c.RemoteAddr())
	if c.release != nil {
		c.release()
		c.release = nil
		l.admitted--
	}
	return c.Conn.Close()
}
