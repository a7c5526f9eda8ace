// Package gateway serves the public API, as gRPC and as JSON. It turns each call into the router's
// call of the same name, and adds only what a shared port needs: limits, and a defence against
// web pages.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"github.com/shardd/shardd/proto/shardd/v1/sharddv1connect"
	"github.com/shardd/shardd/router"
)

// Config describes a gateway.
type Config struct {
	// DB returns the router. It may wait for the node to join a cluster.
	DB func(context.Context) (*router.DB, error)
	// Admit says why a request is not to be served, if it is not.
	Admit func(*http.Request) error
	// MemoryBytes bounds the requests and results of all calls under way.
	MemoryBytes int64
}

// ErrForbidden refuses a request that may come from a web page.
var ErrForbidden = errors.New("forbidden")

// gateway is safe for concurrent use.
type gateway struct {
	service http.Handler
	admit   func(*http.Request) error
	memory  *memory
	errors  *connect.ErrorWriter
}

// New returns the handler of the API's port.
func New(c Config) http.Handler {
	options := connect.WithHandlerOptions(
		connect.WithReadMaxBytes(maxMessageBytes),
		connect.WithCodec(binaryCodec{}),
		connect.WithCodec(jsonCodec{name: "json"}),
		connect.WithCodec(jsonCodec{name: "json; charset=utf-8"}),
		// A compressed request would take more memory than it is charged for.
		connect.WithCompression("gzip", nil, nil),
		connect.WithInterceptors(errorTranslator{}),
	)
	_, handler := sharddv1connect.NewKVHandler(&service{db: c.DB}, options)
	return &gateway{service: handler, admit: c.Admit, memory: newMemory(c.MemoryBytes), errors: connect.NewErrorWriter(options)}
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := &meteredBody{ReadCloser: r.Body, account: account{memory: g.memory}, oneMessage: r.URL.Path != sharddv1connect.KVTransactProcedure}
	defer body.account.close()
	if err := g.check(r, body); err != nil {
		_ = g.errors.Write(w, r, translate(err)) // the client has gone
		return
	}
	r = r.WithContext(withAccount(r.Context(), &body.account))
	r.Body = body
	if !streams(r.URL.Path) {
		w = flushedAtEnd{w}
	}
	g.service.ServeHTTP(w, r)
}

// streams reports whether a procedure may answer with several messages.
func streams(path string) bool {
	return path == sharddv1connect.KVScanProcedure || path == sharddv1connect.KVWatchProcedure || path == sharddv1connect.KVTransactProcedure
}

// flushedAtEnd lets a single response leave together with its trailers, which saves a write.
type flushedAtEnd struct{ http.ResponseWriter }

// Flush implements http.Flusher.
func (flushedAtEnd) Flush() {}

func (g *gateway) check(r *http.Request, body *meteredBody) error {
	// Browsers put these headers on every POST, and a page can neither remove nor forge them. That
	// holds even for a page whose name points at this node, or whose browser has a client's certificate.
	// Besides, no preflight succeeds, and no type of content that needs none is served.
	if r.Header["Origin"] != nil || r.Header["Sec-Fetch-Site"] != nil {
		return fmt.Errorf("%w: the API serves no web page, and this request has an Origin or a Sec-Fetch-Site header", ErrForbidden)
	}
	if err := g.admit(r); err != nil {
		return err
	}
	if err := body.checkLength(r.ContentLength); err != nil {
		return err
	}
	return body.account.charge(callBytes)
}
