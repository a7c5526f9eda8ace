package chaos

import (
	"bytes"
	"net"
	"sync"
)

const (
	freePort = "127.0.0.1:0"
	// clients stands for every caller that is not a node.
	clients = "clients"
	// greetingBytes is how far into a connection its caller has named itself.
	greetingBytes = 1024
)

// network is a relay in front of each node, at the address that the node advertises.
// It can hold up the bytes from one party to another, as a partition does to TCP.
type network struct {
	tasks sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	relays  map[string]*relay
	cuts    map[[2]string]bool // from, to
	links   map[*link]bool
}

type relay struct {
	net.Listener
	target string // where its node listens, while it does
}

// link is a connection through a relay.
type link struct {
	caller, callee string
	near, far      net.Conn
}

func newNetwork() *network {
	n := &network{relays: map[string]*relay{}, cuts: map[[2]string]bool{}, links: map[*link]bool{}}
	n.changed = sync.NewCond(&n.mu)
	return n
}

func (n *network) change(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
	n.changed.Broadcast()
}

// add starts a relay, and returns its address.
func (n *network) add() (string, error) {
	listener, err := net.Listen("tcp", freePort)
	if err != nil {
		return "", err
	}
	addr, r := listener.Addr().String(), &relay{Listener: listener}
	n.change(func() { n.relays[addr] = r })
	n.tasks.Go(func() {
		for conn, err := r.Accept(); err == nil; conn, err = r.Accept() {
			n.tasks.Go(func() { n.carry(conn, addr, r) })
		}
	})
	return addr, nil
}

func (n *network) point(addr, target string) { n.change(func() { n.relays[addr].target = target }) }

func (n *network) cut(from, to string) { n.change(func() { n.cuts[[2]string{from, to}] = true }) }

func (n *network) heal() { n.change(func() { clear(n.cuts) }) }

// reset breaks the connections to and from a node, and loses what was on its way.
func (n *network) reset(addr string) {
	n.change(func() {
		for l := range n.links {
			if l.caller == addr || l.callee == addr {
				n.drop(l)
			}
		}
	})
}

func (n *network) drop(l *link) {
	delete(n.links, l)
	_, _ = l.near.Close(), l.far.Close()
}

// close needs the nodes to have stopped.
func (n *network) close() {
	n.change(func() {
		for _, r := range n.relays {
			_ = r.Close()
		}
		for l := range n.links {
			n.drop(l)
		}
	})
	n.tasks.Wait()
}

func (n *network) carry(near net.Conn, callee string, r *relay) {
	defer func() { _ = near.Close() }()
	n.mu.Lock()
	target := r.target
	n.mu.Unlock()
	if target == "" {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	l := &link{clients, callee, near, far}
	n.change(func() { n.links[l] = true })
	n.tasks.Go(func() { n.pump(l, far, near, func([]byte) [2]string { return [2]string{callee, l.caller} }) })
	var greeting []byte
	n.pump(l, near, far, func(data []byte) [2]string {
		if l.caller == clients && len(greeting) < greetingBytes {
			greeting = append(greeting, data[:min(len(data), greetingBytes)]...)
			l.caller = n.named(greeting)
		}
		return [2]string{l.caller, callee}
	})
}

// named returns the node that a greeting is from: it holds that one's address, as text.
func (n *network) named(greeting []byte) string {
	caller := clients
	for addr := range n.relays {
		if i := bytes.Index(greeting, []byte(addr)); i >= 0 {
			caller = addr
			greeting = greeting[:i]
		}
	}
	return caller
}

// pump copies one direction of a connection. It calls way under the lock. A cut holds up the
// end of the stream as it does the bytes.
func (n *network) pump(l *link, from, to net.Conn, way func(data []byte) [2]string) {
	defer n.change(func() { n.drop(l) })
	for buffer := make([]byte, 32<<10); ; {
		size, err := from.Read(buffer)
		n.mu.Lock()
		for way := way(buffer[:size]); n.cuts[way] && n.links[l]; {
			n.changed.Wait()
		}
		n.mu.Unlock()
		if _, failure := to.Write(buffer[:size]); err != nil || failure != nil {
			return
		}
	}
}
