// Package wire has shardd's two encodings: msgpack for structured records, and
// packed varints for bulk bytes, which decode without copying.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that no encoder of ours wrote.
var ErrMalformed = errors.New("malformed encoding")

// AppendUint appends v as a varint.
func AppendUint[T ~uint8 | ~uint64](b []byte, v T) []byte {
	return binary.AppendUvarint(b, uint64(v))
}

// AppendFixed appends v as eight bytes that sort as the number does.
func AppendFixed[T ~uint64](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// AppendBool appends v as one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBytes appends v with its length. Nil and empty stay distinct.
func AppendBytes(b, v []byte) []byte {
	if v == nil {
		return append(b, 0)
	}
	return append(AppendLength(b, len(v)), v...)
}

// AppendLength appends what AppendBytes puts before n bytes.
func AppendLength(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)+1) }

// Reader decodes packed values, for one goroutine. After a failed read it returns zeros, and Err
// reports the failure.
type Reader struct {
	rest []byte
	bad  bool
}

// NewReader reads from b. The slices that it returns alias b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Fail records that the input is malformed.
func (r *Reader) Fail() {
	r.rest = nil
	r.bad = true
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	v := r.rest[:n:n]
	r.rest = r.rest[n:]
	return v
}

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// MaxCount exceeds the length of any valid list, since senders end a list at about a megabyte.
const MaxCount = 1 << 18

// Count reads how many items follow, each of at least size bytes. A count that
// the input cannot hold is a fault, and so is one above MaxCount, so the result is
// safe to allocate by.
func (r *Reader) Count(size int) int {
	n := r.Uint()
	if n > uint64(min(len(r.rest)/size, MaxCount)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads what AppendBool wrote.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Fixed reads what AppendFixed wrote.
func (r *Reader) Fixed() uint64 {
	if b := r.take(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	if n := r.Uint(); n > 0 {
		return r.take(n - 1)
	}
	return nil
}

// Rest reads all that is left.
func (r *Reader) Rest() []byte { return r.take(uint64(len(r.rest))) }

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Failed reports whether a read has failed.
func (r *Reader) Failed() bool { return r.bad }

// Err returns ErrMalformed if a read failed or bytes are left over.
func (r *Reader) Err() error {
	if r.bad || r.More() {
		return ErrMalformed
	}
	return nil
}
