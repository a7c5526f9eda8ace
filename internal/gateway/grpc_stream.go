package gateway

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

// meteredStream is one gRPC call, which is charged for a request before that takes any memory, and
// for a large response until that has been written. Only the call's goroutine uses it.
type meteredStream struct {
	stream   grpc.ServerStream
	account  account
	patience time.Duration
	// itemsCharge is for the decoded items of the last request, which are dropped before the next.
	itemsCharge int
}

// messageReader is what gRPC's own RecvMsg reads from. RecvMsg takes in a whole message before it
// tells its size, so thousands of large ones at once could exhaust the node's memory.
type messageReader interface {
	ReadMessageHeader(header []byte) error
	Read(size int) (mem.BufferSlice, error)
}

var (
	errCompressed = errors.New("a request is compressed")
	errNoRequest  = errors.New("a call has no request")
	errStalled    = errors.New("the rest of it has not arrived in time")
)

func cutShort(cause error) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf("a request is cut short: %s", cause.Error()))
}

// receive returns io.EOF if the client has no more requests. Their charges add up, as the writes
// of an interactive transaction do.
func (s *meteredStream) receive(q proto.Message) error {
	reader, ok := grpc.ServerTransportStreamFromContext(s.stream.Context()).(messageReader)
	if !ok {
		return fmt.Errorf("the API cannot read requests with gRPC %s; build with the version in shardd's go.mod", grpc.Version)
	}
	var header [envelopeBytes]byte
	s.account.refund(s.itemsCharge)
	s.itemsCharge = 0
	err := reader.ReadMessageHeader(header[:])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return cutShort(err)
	}
	if err != nil {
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
	parts, err := s.read(reader, int(size))
	if err != nil {
		return cutShort(err)
	}
	defer parts.Free()
	whole := parts.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	if err := (binaryCodec{}).Unmarshal(whole.ReadOnlyData(), q); err != nil {
		return connect.NewError(connect.CodeInvalidArgument, err)
	}
	s.itemsCharge = countItems(q) * itemBytes
	return s.account.charge(s.itemsCharge)
}

// read gives up on a large message that does not arrive, since a few of those are charged for all
// of the memory. Only the end of the call can interrupt the reader, so that has its own goroutine.
func (s *meteredStream) read(reader messageReader, size int) (mem.BufferSlice, error) {
	if size <= smallCallBytes {
		return reader.Read(size)
	}
	var parts mem.BufferSlice
	done := make(chan error, 1)
	go func() {
		var err error
		parts, err = reader.Read(size)
		done <- err
	}()
	select {
	case err := <-done:
		return parts, err
	case <-time.After(s.patience):
		return nil, errStalled
	}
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
