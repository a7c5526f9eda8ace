//go:build unix

package main

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/shardd/shardd/router"
)

// cluster is nodes that run as processes.
type cluster struct {
	t     testing.TB
	nodes []*node
}

// node is a directory and an address, which outlast its processes.
type node struct {
	t         testing.TB
	dir, addr string
	flags     []string
	*process  // the latest
}

// startAlone starts a cluster of one node.
func startAlone(t testing.TB) *cluster {
	c := &cluster{t: t}
	c.add().start()
	return c
}

// startCluster starts n nodes with one join list, and runs init.
func startCluster(t testing.TB, n int, flags ...string) *cluster {
	c := &cluster{t: t}
	for range n {
		c.add(flags...)
	}
	for _, n := range c.nodes {
		n.flags = append(n.flags, "--join", c.addrs())
		n.start()
	}
	c.run("init").prints("")
	return c
}

// add makes a node, and does not start it.
func (c *cluster) add(flags ...string) *node {
	n := &node{t: c.t, dir: c.t.TempDir(), addr: reserveAddr(c.t), flags: slices.Clone(flags)}
	c.nodes = append(c.nodes, n)
	return n
}

func (c *cluster) addrs() string {
	var addrs []string
	for _, n := range c.nodes {
		addrs = append(addrs, n.addr)
	}
	return strings.Join(addrs, ", ")
}

// run prepares a client command. Its timeout is long, unless args set another.
func (c *cluster) run(name string, args ...string) *process {
	return command(c.t, c.addrs(), append([]string{name, "--timeout", waitTimeout.String()}, args...)...)
}

func (c *cluster) dial() *router.DB {
	c.t.Helper()
	db, err := router.Dial(c.t.Context(), []string{c.addrs()}, router.WithTimeout(waitTimeout))
	must(c.t, err)
	c.t.Cleanup(func() { must(c.t, db.Close()) })
	return db
}

// kill is kill -9 of the nodes, all at once.
func kill(nodes ...*node) {
	for _, n := range nodes {
		n.signal(os.Kill)
	}
	for _, n := range nodes {
		n.wait()
	}
}

// command prepares the node's start command, with more flags that override its own.
func (n *node) command(more ...string) *process {
	// The default HTTP port may be reserved for another test's node.
	args := []string{"start", "--dir", n.dir, "--listen", n.addr, "--http", "127.0.0.1:0"}
	return command(n.t, n.addr, slices.Concat(args, n.flags, more)...)
}

// start returns once the node listens.
func (n *node) start() {
	n.t.Helper()
	n.process = n.command().start()
	n.await("msg=listening")
}

// id returns the node's ID, which depends on the order in which nodes joined.
func (n *node) id() string {
	n.t.Helper()
	n.await("msg=serving")
	return regexp.MustCompile(`msg=serving.* node=(\d+)`).FindStringSubmatch(n.stderr.String())[1]
}

// url returns where the node's HTTP port is.
func (n *node) url() string {
	return regexp.MustCompile(`msg=listening.* http=(\S+)`).FindStringSubmatch(n.stderr.String())[1]
}

// stop expects a clean exit on SIGTERM.
func (n *node) stop() {
	n.t.Helper()
	n.signal(syscall.SIGTERM).prints("")
}

// reserveAddr returns a free loopback address. On Linux, a socket that is bound and does
// not listen keeps it from other programs while its node is down, and lets the node in.
func reserveAddr(t testing.TB) string {
	t.Helper()
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	must(t, err)
	release := func() { must(t, syscall.Close(fd)) }
	if runtime.GOOS == "linux" {
		t.Cleanup(release)
	} else {
		defer release()
	}
	must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	name, err := syscall.Getsockname(fd)
	must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", name.(*syscall.SockaddrInet4).Port)
}

// awaitServing waits for nodes that have been restarted, which listen before they serve.
func (c *cluster) awaitServing() {
	for _, n := range c.nodes {
		n.await("msg=serving")
	}
}
