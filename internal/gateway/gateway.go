// Package gateway serves the public API, as gRPC and as JSON. It turns each call into the router's
// call of the same name, and adds only what a shared port needs: limits, and a defence against
// web pages. Each call runs on a goroutine of its server's.
//
// gRPC has a server of its own, which takes a third of the time for a call that net/http's does.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/router"
)

// Config describes a gateway.
type Config struct {
	// DB returns the router. It may wait for the node to join a cluster.
	DB func(context.Context) (*router.DB, error)
	// Admit says why the calls of a connection, known by its RemoteAddr, are not to be served, if they are not.
	Admit func(net.Addr) error
	// CheckHost says why a JSON request that is addressed to some host is not to be served, if it is not.
	CheckHost func(string) error
	// MemoryBytes bounds the requests and results of all calls under way.
	MemoryBytes int64
	// Patience is how long a request may take to arrive, and a JSON client to accept a message.
	Patience time.Duration
}

// ErrForbidden refuses a request that may come from a web page.
var ErrForbidden = errors.New("forbidden")

// Browsers put these headers on every POST, and a page can neither remove nor forge them. That
// holds even for a page whose name points at this node, or whose browser has a client's certificate.
// Besides, no preflight succeeds, and no type of content that needs none is served.
var browserHeaders = [...]string{"origin", "sec-fetch-site"}

var errWebPage = fmt.Errorf("%w: the API serves no web page, and this request has an Origin or a Sec-Fetch-Site header", ErrForbidden)

// Servers is the two servers of one API port, which share their memory. Neither does any TLS.
type Servers struct {
	// GRPC is for the connections that speak HTTP/2, and JSON for the others.
	GRPC *grpc.Server
	JSON *http.Server
}

// New returns servers that have yet to be given their listeners.
func New(c Config) Servers {
	s, m := &service{db: c.DB}, newMemory(c.MemoryBytes)
	return Servers{GRPC: newGRPCServer(s, m, c), JSON: newJSONServer(s, m, c)}
}
