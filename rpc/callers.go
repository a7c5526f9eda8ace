package rpc

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"google.golang.org/grpc/credentials"

	"github.com/shardd/shardd/internal/base/kv"
)

// Program names this process to operators, by its program, process ID and host.
var Program = sync.OnceValue(func() string {
	host, _ := os.Hostname() // it is only for people to read
	return fmt.Sprintf("%s[%d]@%s", filepath.Base(os.Args[0]), os.Getpid(), host)
})

// Caller is who is at the other end of a stream of calls. Only Addr and Certificate are more
// than the caller's own word. A stream within a process has neither, and no Program.
type Caller struct {
	Client kv.ClientID
	// Node is set if the caller is a node of the cluster.
	Node    kv.NodeID
	Program string
	Addr    string
	// Certificate is the subject of the one that the caller showed, if any.
	Certificate string
}

// newCaller returns what a Hello says of its sender, as text that is safe to print.
func newCaller(h Hello) *Caller {
	printable := func(r rune) rune {
		if strconv.IsPrint(r) {
			return r
		}
		return '?'
	}
	return &Caller{Client: h.Client, Node: h.From.Node, Program: strings.Map(printable, fmt.Sprintf("%.200s", h.Program))}
}

// identify adds what the transport knows.
func (c *Caller) identify(s Stream) {
	accepted, ok := s.(*grpcStream)
	if !ok {
		return
	}
	c.Addr = accepted.remote.Addr.String()
	if info, ok := accepted.remote.AuthInfo.(credentials.TLSInfo); ok && len(info.State.PeerCertificates) > 0 {
		c.Certificate = info.State.PeerCertificates[0].Subject.String()
	}
}

// Name is a short name for people to read.
func (c *Caller) Name() string {
	switch {
	case c.Node != 0:
		return fmt.Sprint("node ", c.Node)
	case c.Program != "":
		return c.Program
	default:
		return fmt.Sprintf("client %016x", uint64(c.Client))
	}
}

// callerDirectory finds the caller of each client that has a stream. It is safe for concurrent use.
type callerDirectory struct {
	byClient sync.Map // from kv.ClientID to *Caller
}

// add lists a caller until remove is called, or a later stream of its client replaces it.
func (d *callerDirectory) add(c *Caller) (remove func()) {
	d.byClient.Store(c.Client, c)
	return func() { d.byClient.CompareAndDelete(c.Client, c) }
}

// ClientName returns a client's name for people to read, or says that it has gone.
func (s *Sessions) ClientName(id kv.ClientID) string {
	if caller, ok := s.callers.byClient.Load(id); ok {
		return caller.(*Caller).Name()
	}
	return (&Caller{Client: id}).Name() + " (disconnected)"
}

// Clients returns how many clients have streams, and how many the node has room for.
func (s *Sessions) Clients() (connected, limit int) {
	s.table.mu.Lock()
	defer s.table.mu.Unlock()
	return s.table.clientStreams, s.table.limit.streams
}

// Caller returns who made the call. The result must not be changed.
func (c *Call) Caller() *Caller { return c.conn.caller }

// Client returns the ID of the client that made the call.
func (c *Call) Client() kv.ClientID { return c.conn.caller.Client }
