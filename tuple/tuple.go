// Package tuple encodes tuples as keys that sort as the tuples do, for the rows
// of a table and the entries of an index.
//
// A tuple's encoding is its elements' encodings, one after another. So:
//
//   - [bytes.Compare] orders encodings element by element, and puts a tuple before
//     any that extends it. Equal tuples have equal encodings.
//   - One encoding starts with another exactly when its tuple starts with the
//     other's. A prefix scan for ("a") finds ("a", 1), but not ("ab") or ("a\x00").
//   - No element starts with 0x00 or 0xff. An encoding with 0xff appended is above
//     every tuple that extends it, and below every other that follows it.
//
// Elements of different kinds sort as null, booleans, integers, floats, bytes,
// strings. Signed and unsigned integers are one kind, but the integer 1 and the
// float 1 are not. Floats sort as by [cmp.Compare]: NaN is below -Inf, all NaNs are
// equal, and -0 equals 0 and decodes as 0. Strings sort by their bytes, and need not
// be UTF-8. For a collation, encode its sort key.
//
// Any element may be descending, which reverses all of that: its null sorts last.
// Where tuples differ in an element's order, the ascending one comes first.
//
// # Format
//
// The format is permanent. An ascending element is a tag byte and a body:
//
//	tag    element          body
//	01     null
//	02     false
//	03     true
//	08-0f  integer below 0  its last 8 (tag 08) to 1 (tag 0f) bytes
//	10-4f  integer 0 to 63
//	50-57  larger integer   its last 1 (tag 50) to 8 (tag 57) bytes
//	60     float            8 bytes
//	68     bytes            the bytes, with 00 written as 00 ff; then 00 01
//	69     string           the same
//
// An integer is big-endian two's complement, without its leading 00 bytes, or its
// leading ff bytes if it is negative; -1 keeps one. A float is big-endian IEEE 754
// binary64, with every bit inverted if it is negative and the sign bit set if it is
// not; NaN is 8 zero bytes. A descending element is the ascending one with every
// bit inverted, the tag's too.
package tuple

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Order is the direction in which an element sorts.
type Order bool

// The two orders.
const (
	Asc  Order = false
	Desc Order = true
)

const (
	tagNull     = 0x01
	tagFalse    = 0x02
	tagTrue     = 0x03
	tagZero     = 0x10 // n bytes of a negative integer follow tagZero-n
	tagMaxSmall = 0x4f // n bytes of a positive integer follow tagMaxSmall+n
	tagFloat    = 0x60
	tagBytes    = 0x68
	tagString   = 0x69

	maxSmall = tagMaxSmall - tagZero
	signBit  = 1 << 63

	// What may follow a zero byte in a string.
	textEnd  = 0x01
	textZero = 0xff
)

// AppendNull appends a null to key, and returns the result, as append does.
func AppendNull(key []byte, o Order) []byte { return o.turn(append(key, tagNull), len(key)) }

// AppendBool appends a boolean to key.
func AppendBool(key []byte, v bool, o Order) []byte {
	tag := byte(tagFalse)
	if v {
		tag = tagTrue
	}
	return o.turn(append(key, tag), len(key))
}

// AppendInt appends an integer to key, in 1 to 9 bytes.
func AppendInt(key []byte, v int64, o Order) []byte {
	if v >= 0 {
		return AppendUint(key, uint64(v), o)
	}
	n := width(^uint64(v))
	return appendNumber(key, byte(tagZero-n), uint64(v), n, o)
}

// AppendUint appends an integer to key, just as AppendInt would if it fitted.
func AppendUint(key []byte, v uint64, o Order) []byte {
	if v <= maxSmall {
		return o.turn(append(key, tagZero+byte(v)), len(key))
	}
	n := width(v)
	return appendNumber(key, byte(tagMaxSmall+n), v, n, o)
}

// AppendFloat appends a float to key. A float32 converts without loss.
func AppendFloat(key []byte, v float64, o Order) []byte {
	return appendNumber(key, tagFloat, floatBody(v), 8, o)
}

// AppendBytes appends a byte string to key. Nil is the same as empty, and not null.
func AppendBytes(key, v []byte, o Order) []byte { return appendText(key, tagBytes, v, o) }

// AppendString appends a string to key.
func AppendString(key []byte, v string, o Order) []byte { return appendText(key, tagString, v, o) }

// width returns how many bytes v needs, at least one.
func width(v uint64) int { return (bits.Len64(v|1) + 7) / 8 }

func floatBody(v float64) uint64 {
	switch {
	case math.IsNaN(v):
		return 0
	case v < 0:
		return ^math.Float64bits(v)
	default:
		return math.Float64bits(v) | signBit // which also makes -0 into 0
	}
}

func appendNumber(key []byte, tag byte, v uint64, n int, o Order) []byte {
	var body [8]byte
	binary.BigEndian.PutUint64(body[:], v)
	return o.turn(append(append(key, tag), body[8-n:]...), len(key))
}

func appendText[T string | []byte](key []byte, tag byte, v T, o Order) []byte {
	start, copied := len(key), 0
	key = append(key, tag)
	for i := range len(v) {
		if v[i] == 0 {
			key, copied = append(append(key, v[copied:i]...), 0, textZero), i+1
		}
	}
	return o.turn(append(append(key, v[copied:]...), 0, textEnd), start)
}

// turn inverts key[start:] if the order is descending. That reverses the order of
// elements because none is a prefix of another.
func (o Order) turn(key []byte, start int) []byte {
	if o == Desc {
		for i := start; i < len(key); i++ {
			key[i] = ^key[i]
		}
	}
	return key
}
