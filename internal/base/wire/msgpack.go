package wire

import (
	"fmt"
	"sync"

	"github.com/hashicorp/go-msgpack/v2/codec"
)

// newHandle returns a handle that writes structs as arrays: they evolve only by appending fields.
func newHandle(exact bool) *codec.MsgpackHandle {
	h := &codec.MsgpackHandle{WriteExt: true}
	h.StructToArray = true
	h.Canonical = true
	h.ErrorIfNoField = exact
	return h
}

var handle, exactHandle = newHandle(false), newHandle(true)

type encoder struct {
	*codec.Encoder
	buf []byte
}

var (
	encoders      = sync.Pool{New: func() any { return &encoder{Encoder: codec.NewEncoderBytes(new([]byte), handle)} }}
	decoders      = sync.Pool{New: func() any { return codec.NewDecoderBytes(nil, handle) }}
	exactDecoders = sync.Pool{New: func() any { return codec.NewDecoderBytes(nil, exactHandle) }}
)

// Append appends the msgpack form of v. It panics if T cannot be encoded,
// which no input can cause.
func Append[T any](b []byte, v *T) []byte {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.buf = e.buf[:0]
	e.ResetBytes(&e.buf)
	e.MustEncode(v)
	return append(b, e.buf...)
}

// Marshal returns the msgpack form of v.
func Marshal[T any](v *T) []byte { return Append(nil, v) }

// Unmarshal decodes msgpack into v, which must be fresh. Nothing in v aliases b.
func Unmarshal[T any](b []byte, v *T) error {
	d := decoders.Get().(*codec.Decoder)
	defer decoders.Put(d)
	return decode(d, b, v)
}

// UnmarshalExact is Unmarshal, but skips nothing: it refuses surplus fields and trailing bytes.
func UnmarshalExact[T any](b []byte, v *T) error {
	d := exactDecoders.Get().(*codec.Decoder)
	defer exactDecoders.Put(d)
	if err := decode(d, b, v); err != nil {
		return err
	}
	if rest := len(b) - d.NumBytesRead(); rest > 0 {
		return fmt.Errorf("%w: %T: %d trailing bytes", ErrMalformed, v, rest)
	}
	return nil
}

func decode[T any](d *codec.Decoder, b []byte, v *T) error {
	if len(b) == 0 { // ResetBytes would keep the previous input
		return fmt.Errorf("%w: no bytes for %T", ErrMalformed, v)
	}
	d.ResetBytes(b)
	if err := d.Decode(v); err != nil {
		return fmt.Errorf("%w: %T: %w", ErrMalformed, v, err)
	}
	return nil
}
