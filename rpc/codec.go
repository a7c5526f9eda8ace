package rpc

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base/wire"
)

// Every message is a msgpack header, with its length, and then a payload. Keys,
// values and Raft traffic travel in the payload, where decoding copies nothing.

const (
	// MaxMessageBytes is the largest message that a stream accepts. A sender ends a frame once
	// it reaches FrameBytes, and the item that crosses that size holds at most two values.
	MaxMessageBytes = 16 << 20
	// maxFrameCalls bounds what decoding a frame allocates.
	maxFrameCalls = 4096
	// maxHeaderBytes bounds what decoding a header allocates: one byte of msgpack can decode to
	// a whole struct.
	maxHeaderBytes = 256 << 10
)

// Message is something that a Stream carries.
type Message interface {
	encode() (header []byte, payload [][]byte)
	decode(header, payload []byte) error
}

// Marshal returns the bytes of a message, in parts. Some may be the message's own memory.
func Marshal(m Message) (parts [][]byte) {
	header, payload := m.encode()
	return append([][]byte{wire.AppendBytes(nil, header)}, payload...)
}

// Unmarshal decodes into a fresh message, which takes over data.
func Unmarshal(data []byte, m Message) error {
	r := wire.NewReader(data)
	header, payload := r.Bytes(), r.Rest()
	if r.Err() != nil || len(header) > maxHeaderBytes {
		return fmt.Errorf("%w: the header of a %T", wire.ErrMalformed, m)
	}
	return m.decode(header, payload)
}

// Record is a message with a header and no payload.
type Record[T any] struct{ Value T }

func (r *Record[T]) encode() (header []byte, payload [][]byte) { return wire.Marshal(&r.Value), nil }

func (r *Record[T]) decode(header, _ []byte) error { return wire.Unmarshal(header, &r.Value) }

// Chunk is a Raft frame or a part of a snapshot. It must not be changed once sent.
type Chunk struct {
	Payload []byte
	// Syncs, in a Raft frame, is the sender's count of syncs when it sent the frame. A data
	// directory with at least that count holds every vote and acknowledgement in the frame.
	Syncs uint64
}

func (c *Chunk) encode() (header []byte, payload [][]byte) {
	return wire.AppendUint(nil, c.Syncs), [][]byte{c.Payload}
}

func (c *Chunk) decode(header, payload []byte) error {
	r := wire.NewReader(header)
	*c = Chunk{Payload: payload, Syncs: r.Uint()}
	return r.Err()
}

// codec implements gRPC's encoding.CodecV2. It serves the whole port, and so also speaks
// protobuf, for gRPC's health service.
type codec struct{}

func (codec) Name() string { return "msgpack" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	if m, ok := v.(proto.Message); ok {
		data, err := proto.Marshal(m)
		return mem.BufferSlice{mem.SliceBuffer(data)}, err
	}
	parts := Marshal(v.(Message))
	buffers := make(mem.BufferSlice, len(parts))
	for i, part := range parts {
		buffers[i] = mem.SliceBuffer(part)
	}
	return buffers, nil
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	if m, ok := v.(proto.Message); ok {
		return proto.Unmarshal(data.Materialize(), m)
	}
	return Unmarshal(data.Materialize(), v.(Message))
}
