package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/internal/base/fdlimit"
)

const (
	serviceName = "shardd.Node"
	streamName  = "Stream"
	// A fixed window turns off gRPC's bandwidth probes, which cost a ping a frame.
	windowBytes = 8 << 20
	bufferBytes = 256 << 10
	// Keepalives only clear away dead connections. Failures are found by
	// heartbeats and by calls that time out.
	keepaliveTime    = 10 * time.Second
	keepaliveTimeout = 10 * time.Second
)

// GRPC is the Network of production. Each stream has a connection of its own, so
// a snapshot delays nothing else, and gRPC's reconnect backoff plays no part.
type GRPC struct {
	// Certs turns on mutual TLS.
	Certs *certs.Identity
	// Operator sets Hello.Operator on every stream. It is for the shardd command, and
	// for nodes, which call others as clients before they have joined.
	Operator bool
}

// Dial implements Network. If the two ends disagree about TLS, the error is an
// ErrRefused.
func (g GRPC) Dial(ctx context.Context, addr string) (Stream, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	transport := newSocket(socket)
	if g.Certs != nil {
		transport, err = secure(ctx, transport, addr, g.Certs)
		if err != nil {
			return nil, err
		}
	}
	unused := make(chan net.Conn, 1)
	unused <- transport
	close(unused)
	conn, err := grpc.NewClient("passthrough:///shardd",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if transport, ok := <-unused; ok {
				return transport, nil
			}
			return nil, net.ErrClosed
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // transport already has any TLS
		grpc.WithInitialWindowSize(windowBytes),
		grpc.WithInitialConnWindowSize(windowBytes),
		grpc.WithReadBufferSize(bufferBytes),
		grpc.WithWriteBufferSize(bufferBytes),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: keepaliveTime, Timeout: keepaliveTimeout}),
		grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(codec{}), grpc.MaxCallRecvMsgSize(MaxMessageBytes)),
	)
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	s := &grpcStream{operator: g.Operator, close: sync.OnceFunc(func() {
		_ = socket.Close()
		_ = conn.Close()
	})}
	defer context.AfterFunc(ctx, s.close)()
	desc := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	s.stream, err = conn.NewStream(context.WithoutCancel(ctx), desc, "/"+serviceName+"/"+streamName)
	if err != nil {
		s.close()
		if g.Certs == nil && wantsTLS(ctx, addr) {
			return nil, fmt.Errorf("%w: %s requires TLS; name a directory of certificates with --certs (router.WithCerts in Go)", api.ErrRefused, addr)
		}
		return nil, fmt.Errorf("%s does not answer as a shardd node does: %w", addr, stripStatus(err))
	}
	return s, nil
}

// NewServer returns a gRPC server that runs serve for each stream, on a goroutine of its own.
// Stopping the server breaks the streams; it does not wait for serve. A nil config means
// plaintext. The server must serve on listener, because it exempts the connections that Accept
// admits from that listener's eviction.
//
// Pass the stream to Accept and Conn.Serve unwrapped, since they read the caller's role from it.
func NewServer(serve func(Stream), config *tls.Config, listener *fdlimit.Listener) *grpc.Server {
	security := insecure.NewCredentials()
	readBytes := bufferBytes
	if config != nil { // a TLS connection keeps its buffer while idle, and reads one record at a time
		security = credentials.NewTLS(config)
		readBytes = 16 << 10
	}
	server := grpc.NewServer(
		grpc.Creds(overSocket{security}),
		grpc.ForceServerCodecV2(codec{}),
		grpc.ConnectionTimeout(handshakeTimeout), // Stop waits for handshakes
		grpc.MaxRecvMsgSize(MaxMessageBytes),
		grpc.InitialWindowSize(windowBytes),
		grpc.InitialConnWindowSize(windowBytes),
		grpc.ReadBufferSize(readBytes),
		grpc.WriteBufferSize(bufferBytes),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: keepaliveTime, Timeout: keepaliveTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: keepaliveTime / 2}),
	)
	// A server stream can only be closed by returning from its handler.
	handler := func(_ any, stream grpc.ServerStream) error {
		ctx, cancel := context.WithCancel(stream.Context())
		remote, _ := peer.FromContext(ctx) // a server's stream always has one
		keep := func() { context.AfterFunc(ctx, listener.Admit(remote.Addr)) }
		go func() {
			defer cancel()
			serve(&grpcStream{stream: stream, close: cancel, keep: keep, remote: remote, fromClient: config != nil && !provedNode(ctx)})
		}()
		<-ctx.Done()
		return nil
	}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		Streams:     []grpc.StreamDesc{{StreamName: streamName, Handler: handler, ClientStreams: true, ServerStreams: true}},
	}, nil)
	return server
}

// overSocket has a server's credentials work on the result of newSocket.
type overSocket struct {
	credentials.TransportCredentials
}

func (c overSocket) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return c.TransportCredentials.ServerHandshake(newSocket(conn))
}

type grpcStream struct {
	stream interface {
		SendMsg(any) error
		RecvMsg(any) error
	}
	close func()
	// operator is set only at the dialling end. The other fields are set only at the accepting
	// end.
	operator   bool
	keep       func()
	remote     *peer.Peer
	fromClient bool
}

// isOperator reports whether a stream was dialled with GRPC.Operator.
func isOperator(s Stream) bool {
	dialled, ok := s.(*grpcStream)
	return ok && dialled.operator
}

// keepConnection saves an accepted stream's connection from eviction, while the stream lasts.
func keepConnection(s Stream) {
	if accepted, ok := s.(*grpcStream); ok {
		accepted.keep()
	}
}

func (s *grpcStream) Send(m Message) error { return stripStatus(s.stream.SendMsg(m)) }

func (s *grpcStream) Recv(m Message) error { return stripStatus(s.stream.RecvMsg(m)) }

func (s *grpcStream) Close() { s.close() }

// stripStatus strips gRPC's wrapping from an error's text.
func stripStatus(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		return ErrStreamClosed
	default:
		return errors.New(status.Convert(err).Message())
	}
}
