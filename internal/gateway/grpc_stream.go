package gateway

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"sync"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// meteredStream is one gRPC call, which is charged for a request before that takes any memory, and
// for a large response until that has been written. Only the call's goroutine uses it.
type meteredStream struct {
	stream  grpc.ServerStream
	account account
}

// messageReader is what gRPC's own RecvMsg reads from. RecvMsg takes in a whole message before it
// tells its size, so thousands of large ones at once could exhaust the node's memory.
type messageReader interface {
	ReadMessageHeader(header []byte) error
	Read(size int) (mem.BufferSlice, error)
}

var errCompressed = errors.New("a request is compressed")

// receive returns io.EOF if the client has no more requests. Their charges add up, as the writes
// of an interactive transaction do.
func (s *meteredStream) receive(q proto.Message) error {
	reader, ok := grpc.ServerTransportStreamFromContext(s.stream.Context()).(messageReader)
	if !ok {
		return fmt.Errorf("the API cannot read requests with gRPC %s; build with the version in shardd's go.mod", grpc.Version)
	}
	var header [envelopeBytes]byte
	if err := reader.ReadMessageHeader(header[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(header[1:])
	if header[0] != 0 {
		return connect.NewError(connect.CodeInvalidArgument, errCompressed)
	}
	if size > maxMessageBytes {
		return errRequestTooLarge
	}
	if err := s.account.charge(int(size)); err != nil {
		return err
	}
	parts, err := reader.Read(int(size))
	if err != nil {
		return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("a request is cut short: %s", err.Error()))
	}
	defer parts.Free()
	whole := parts.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	if err := (binaryCodec{}).Unmarshal(whole.ReadOnlyData(), q); err != nil {
		return connect.NewError(connect.CodeInvalidArgument, err)
	}
	return nil
}

func (s *meteredStream) send(response proto.Message) error {
	data, err := proto.Marshal(response)
	if err != nil {
		return err
	}
	if len(data) <= smallCallBytes {
		return s.stream.SendMsg(mem.SliceBuffer(data))
	}
	// gRPC only queues the response. It frees the buffer once that is written, but not if the
	// connection breaks, and then the collector does.
	shared, size := s.account.memory, int64(len(data))
	shared.used.Add(size)
	refund := sync.OnceFunc(func() { shared.used.Add(-size) })
	runtime.AddCleanup(&data[0], func(refund func()) { refund() }, refund)
	return s.stream.SendMsg(mem.NewBuffer(&data, onFree{freed: refund}))
}

// onFree is the pool of a single buffer.
type onFree struct {
	mem.NopBufferPool
	freed func()
}

func (p onFree) Put(*[]byte) { p.freed() }

// encodedCodec sends what meteredStream has encoded, and is never asked to decode.
type encodedCodec struct{}

func (encodedCodec) Name() string { return "proto" }

func (encodedCodec) Marshal(m any) (mem.BufferSlice, error) {
	return mem.BufferSlice{m.(mem.Buffer)}, nil
}

func (encodedCodec) Unmarshal(mem.BufferSlice, any) error { return errors.ErrUnsupported }
