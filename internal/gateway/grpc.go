package gateway

import (
	"context"
	"errors"
	"io"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/proto/shardd/v1/sharddv1connect"
)

const (
	// maxStreams is how many calls one connection may have under way.
	maxStreams = 4096
	// workers is how many goroutines are kept for calls, so that each need not grow a new stack.
	workers = 512
	// pingAfter is how long a connection may be silent before it is tested. A client that has
	// vanished must not keep its transaction's locks, or its watch.
	pingAfter = 10 * time.Second
	// Fixed windows spare a ping for each frame. A stream's grows by itself to fit a message that is being read.
	streamWindowBytes = 64 << 10
	connWindowBytes   = 4 << 20
)

// grpcMethod serves one call, whose messages go through a stream.
type grpcMethod func(context.Context, *meteredStream) error

// grpcMethods has every method of the service, by name.
func grpcMethods(s *service) map[string]grpcMethod {
	return map[string]grpcMethod{
		"Get":            unary(s.Get),
		"GetMany":        unary(s.GetMany),
		"Put":            unary(s.Put),
		"PutMany":        unary(s.PutMany),
		"Delete":         unary(s.Delete),
		"DeleteRange":    unary(s.DeleteRange),
		"CompareAndSwap": unary(s.CompareAndSwap),
		"Increment":      unary(s.Increment),
		"Renew":          unary(s.Renew),
		"GetTTL":         unary(s.GetTTL),
		"Txn":            unary(s.Txn),
		"SetHold":        unary(s.SetHold),
		"ReleaseHold":    unary(s.ReleaseHold),
		"Scan":           streamingOut(s.Scan),
		"Watch":          streamingOut(s.Watch),
		"Transact":       streamingBothWays(s.Transact),
	}
}

// message is a pointer to a protocol buffer of type M.
type message[M any] interface {
	*M
	proto.Message
}

func unary[Q any, PQ message[Q], R proto.Message](serve func(context.Context, PQ) (R, error)) grpcMethod {
	return streamingOut(func(ctx context.Context, q PQ, send func(R) error) error {
		response, err := serve(ctx, q)
		if err != nil {
			return err
		}
		return send(response)
	})
}

func streamingOut[Q any, PQ message[Q], R proto.Message](serve func(context.Context, PQ, func(R) error) error) grpcMethod {
	return streamingBothWays(func(ctx context.Context, receive func() (PQ, error), send func(R) error) error {
		q, err := receive()
		if errors.Is(err, io.EOF) {
			return connect.NewError(connect.CodeInvalidArgument, errNoRequest)
		}
		if err != nil {
			return err
		}
		return serve(ctx, q, send)
	})
}

func streamingBothWays[Q any, PQ message[Q], R proto.Message](serve func(context.Context, func() (PQ, error), func(R) error) error) grpcMethod {
	return func(ctx context.Context, stream *meteredStream) error {
		receive := func() (PQ, error) {
			q := PQ(new(Q))
			return q, stream.receive(q)
		}
		return serve(ctx, receive, func(response R) error { return stream.send(response) })
	}
}

func newGRPCServer(s *service, m *memory, c Config) *grpc.Server {
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(encodedCodec{}),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.NumStreamWorkers(workers),
		grpc.InitialWindowSize(streamWindowBytes),
		grpc.InitialConnWindowSize(connWindowBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.ConnectionTimeout(pingAfter),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: pingAfter, Timeout: pingAfter}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second / 2, PermitWithoutStream: true}),
	)
	// Even a unary method is described as a stream, so that its handler reads its request itself.
	desc := &grpc.ServiceDesc{ServiceName: sharddv1connect.KVName}
	for name, method := range grpcMethods(s) {
		handler := func(_ any, stream grpc.ServerStream) error {
			metered := &meteredStream{stream: stream, account: account{memory: m}, patience: c.Patience}
			defer metered.account.close()
			err := checkCall(stream.Context(), c, &metered.account)
			if err == nil {
				err = method(withAccount(stream.Context(), &metered.account), metered)
			}
			return toStatus(stream, err)
		}
		desc.Streams = append(desc.Streams, grpc.StreamDesc{StreamName: name, Handler: handler, ClientStreams: true, ServerStreams: true})
	}
	server.RegisterService(desc, nil)
	return server
}

// checkCall need not check the host: no browser speaks HTTP/2 without TLS.
func checkCall(ctx context.Context, c Config, a *account) error {
	for _, name := range browserHeaders {
		if metadata.ValueFromIncomingContext(ctx, name) != nil {
			return errWebPage
		}
	}
	remote, _ := peer.FromContext(ctx) // a server's stream always has one
	if err := c.Admit(remote.Addr); err != nil {
		return err
	}
	return a.charge(callBytes)
}

// toStatus is translate for gRPC, whose codes have the same numbers.
func toStatus(stream grpc.ServerStream, err error) error {
	translated, failed := errors.AsType[*connect.Error](translate(err))
	if !failed {
		return nil
	}
	if reason := translated.Meta().Get(ReasonHeader); reason != "" {
		stream.SetTrailer(metadata.Pairs(ReasonHeader, reason))
	}
	return status.Error(codes.Code(translated.Code()), translated.Message())
}
