package gateway

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/proto/shardd/v1/sharddv1connect"
)

// jsonHandler serves the Connect protocol over HTTP/1. It is safe for concurrent use.
type jsonHandler struct {
	service http.Handler
	config  Config
	memory  *memory
	errors  *connect.ErrorWriter
}

type remoteAddrKey struct{}

func newJSONServer(s *service, m *memory, c Config) *http.Server {
	options := connect.WithHandlerOptions(
		// This bounds what a stream's envelope may declare. A longer body meets meteredBody first, whose error has a name.
		connect.WithReadMaxBytes(2*maxMessageBytes),
		connect.WithCodec(binaryCodec{}),
		connect.WithCodec(jsonCodec{name: "json"}),
		connect.WithCodec(jsonCodec{name: "json; charset=utf-8"}),
		// A compressed request would take more memory than it is charged for.
		connect.WithCompression("gzip", nil, nil),
		connect.WithInterceptors(errorTranslator{}, connect.UnaryInterceptorFunc(chargeItems)),
	)
	_, handler := sharddv1connect.NewKVHandler(connectService{s}, options)
	return &http.Server{
		Handler: &jsonHandler{service: handler, config: c, memory: m, errors: connect.NewErrorWriter(options)},
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, remoteAddrKey{}, conn.RemoteAddr())
		},
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: c.Patience, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
	}
}

func (h *jsonHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := &meteredBody{ReadCloser: r.Body, account: account{memory: h.memory}}
	defer body.account.close()
	if err := h.check(r, &body.account); err != nil {
		_ = h.errors.Write(w, r, translate(err)) // the client has gone
		return
	}
	r = r.WithContext(withAccount(r.Context(), &body.account))
	r.Body = body
	h.service.ServeHTTP(timedWriter{ResponseWriter: w, patience: h.config.Patience}, r)
}

func (h *jsonHandler) check(r *http.Request, a *account) error {
	for _, name := range browserHeaders {
		if r.Header.Values(name) != nil {
			return errWebPage
		}
	}
	if err := h.config.CheckHost(r.Host); err != nil {
		return err
	}
	if err := h.config.Admit(r.Context().Value(remoteAddrKey{}).(net.Addr)); err != nil {
		return err
	}
	if r.ContentLength > maxMessageBytes+envelopeBytes {
		return errRequestTooLarge
	}
	return a.charge(callBytes)
}

// meteredBody charges a call for its request as that arrives.
type meteredBody struct {
	io.ReadCloser
	account account
	length  int
}

func (b *meteredBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.length += n
	if b.length > maxMessageBytes+envelopeBytes {
		return 0, translate(errRequestTooLarge)
	}
	if refusal := b.account.charge(n); refusal != nil {
		return 0, translate(refusal)
	}
	return n, err
}

// timedWriter has a deadline for each write. A server's own would be for the whole of a stream.
type timedWriter struct {
	http.ResponseWriter
	patience time.Duration
}

func (w timedWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.patience)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

func (w timedWriter) Flush() { w.ResponseWriter.(http.Flusher).Flush() }

// connectService gives the service's streams the types that Connect asks for.
type connectService struct{ *service }

func (s connectService) Scan(ctx context.Context, q *pb.ScanRequest, stream *connect.ServerStream[pb.ScanResponse]) error {
	return s.service.Scan(ctx, q, stream.Send)
}

func (s connectService) Watch(ctx context.Context, q *pb.WatchRequest, stream *connect.ServerStream[pb.WatchResponse]) error {
	return s.service.Watch(ctx, q, stream.Send)
}

func (s connectService) Transact(ctx context.Context, stream *connect.BidiStream[pb.TransactRequest, pb.TransactResponse]) error {
	return s.service.Transact(ctx, stream.Receive, stream.Send)
}

// chargeItems is an interceptor. No stream that JSON serves has a request with a list.
func chargeItems(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, q connect.AnyRequest) (connect.AnyResponse, error) {
		if err := accountOf(ctx).charge(countItems(q.Any().(proto.Message)) * itemBytes); err != nil {
			return nil, err
		}
		return next(ctx, q)
	}
}

// errorTranslator is the interceptor that translates the error of every call.
type errorTranslator struct{}

func (errorTranslator) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, q connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, q)
		return response, translate(err)
	}
}

func (errorTranslator) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error { return translate(next(ctx, conn)) }
}

func (errorTranslator) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}
