package fdlimit

import (
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// grace is how long a pending connection is safe from eviction. It covers the two
	// round trips of a TLS handshake and a greeting, between continents.
	grace = 400 * time.Millisecond
	// silentGrace replaces grace for a connection that has sent nothing. A real client always
	// sends first.
	silentGrace = 50 * time.Millisecond
	// pollInterval is how often a full listener looks for a free slot.
	pollInterval = time.Millisecond
)

// Listener bounds a port's pending connections: those that its server has not admitted. When it
// is full, a new connection evicts the oldest one whose grace period is over. Until one can be
// evicted, new connections wait in the kernel's backlog, where they use no descriptor.
//
// Accept returns unwrapped TCP connections, because gRPC shares read buffers only among those.
// The listener therefore identifies a connection by its RemoteAddr pointer, and has to poll for
// connections that have been closed.
//
// The server's accept loop calls Accept. Any goroutine may call Admit and MarkIdle.
type Listener struct {
	*net.TCPListener
	limit int

	mu      sync.Mutex
	pending []*connection // oldest first
}

type connection struct {
	*net.TCPConn
	since time.Time
	// idle is set once the connection has been served, which ends its grace.
	idle bool
}

// NewListener returns a listener that keeps up to limit pending connections.
func NewListener(l *net.TCPListener, limit int) *Listener {
	return &Listener{TCPListener: l, limit: limit}
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	for !l.freeSlot() {
		time.Sleep(pollInterval)
	}
	l.add(&connection{TCPConn: conn, since: time.Now()})
	return conn, nil
}

// Admit exempts a connection from eviction, and from the limit, until release is called.
// The server must bound the connections that it admits.
func (l *Listener) Admit(remote net.Addr) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.find(remote)
	if i < 0 {
		return func() {}
	}
	c := l.pending[i]
	l.pending = slices.Delete(l.pending, i, i+1)
	return func() { l.add(&connection{TCPConn: c.TCPConn, since: time.Now()}) }
}

// MarkIdle lets a connection be evicted from now on, since it has had an answer.
func (l *Listener) MarkIdle(remote net.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.find(remote); i >= 0 {
		l.pending[i].idle = true
	}
}

func (l *Listener) find(remote net.Addr) int {
	return slices.IndexFunc(l.pending, func(c *connection) bool { return c.RemoteAddr() == remote })
}

func (l *Listener) add(c *connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, c)
}

// freeSlot reports whether one more connection can be taken.
func (l *Listener) freeSlot() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) >= l.limit {
		l.pending = slices.DeleteFunc(l.pending, (*connection).closed)
	}
	for len(l.pending) >= l.limit {
		i := slices.IndexFunc(l.pending, (*connection).evictable)
		if i < 0 {
			return false
		}
		_ = l.pending[i].Close()
		l.pending = slices.Delete(l.pending, i, i+1)
	}
	return true
}

func (c *connection) closed() bool { return c.control(func(uintptr) {}) != nil }

func (c *connection) evictable() (silent bool) {
	age := time.Since(c.since)
	if c.idle || age >= grace {
		return true
	}
	if age >= silentGrace {
		_ = c.control(func(fd uintptr) { silent = isSilent(fd) }) // if it is closed, the next poll removes it
	}
	return silent
}

// control calls f with the connection's descriptor, or fails if it has been closed.
func (c *connection) control(f func(fd uintptr)) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(f)
}
