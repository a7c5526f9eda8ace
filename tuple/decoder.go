package tuple

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// Errors to test for with [errors.Is]. Their text gives the element's offset.
var (
	// ErrMalformed means that no Append function writes these bytes.
	ErrMalformed = errors.New("malformed tuple")
	// ErrKind means that the next element is of another kind, or that there is none.
	ErrKind = errors.New("unexpected tuple element")
	// ErrRange means that an integer does not fit the type that was asked for.
	ErrRange = errors.New("tuple integer out of range")
)

// Kind is the type of an element.
type Kind uint8

// The kinds, of which those from Null on are in ascending order.
const (
	End     Kind = iota // no element is left
	Invalid             // the next byte starts no element
	Null
	Bool
	Int
	Float
	Bytes
	String
)

func (k Kind) String() string {
	names := [...]string{"end", "invalid", "null", "bool", "integer", "float", "bytes", "string"}
	if int(k) >= len(names) {
		return fmt.Sprintf("Kind(%d)", k)
	}
	return names[k]
}

// Decoder reads a tuple's elements from first to last, whatever their order.
// A call that fails consumes nothing. It never changes the key. It is not safe for
// concurrent use.
type Decoder struct {
	key []byte
	at  int
}

// NewDecoder returns a decoder at the start of key.
func NewDecoder(key []byte) *Decoder { return &Decoder{key: key} }

// Rest returns the part of the key that has not been read, which is a tuple too.
func (d *Decoder) Rest() []byte { return d.key[d.at:] }

// Peek returns the kind of the next element.
func (d *Decoder) Peek() Kind {
	if d.at == len(d.key) {
		return End
	}
	switch tag := d.tag(); {
	case tag == tagNull:
		return Null
	case tag == tagFalse || tag == tagTrue:
		return Bool
	case tag >= tagZero-8 && tag <= tagMaxSmall+8:
		return Int
	case tag == tagFloat:
		return Float
	case tag == tagBytes:
		return Bytes
	case tag == tagString:
		return String
	default:
		return Invalid
	}
}

// Order returns the order of the next element, or Asc if there is none.
func (d *Decoder) Order() Order { return d.at < len(d.key) && d.key[d.at] >= 0x80 }

// Null reads the next element if it is a null, and reports whether it was.
func (d *Decoder) Null() bool {
	if d.Peek() != Null {
		return false
	}
	d.at++
	return true
}

// Bool reads a boolean.
func (d *Decoder) Bool() (bool, error) {
	if err := d.expect(Bool); err != nil {
		return false, err
	}
	v := d.tag() == tagTrue
	d.at++
	return v, nil
}

// Int reads an integer, of at most math.MaxInt64.
func (d *Decoder) Int() (int64, error) {
	v, negative, size, err := d.integer()
	if err != nil {
		return 0, err
	}
	if !negative && v > math.MaxInt64 {
		return 0, fmt.Errorf("%w at byte %d: %d does not fit an int64", ErrRange, d.at, v)
	}
	d.at += size
	return int64(v), nil
}

// Uint reads an integer that is not negative.
func (d *Decoder) Uint() (uint64, error) {
	v, negative, size, err := d.integer()
	if err != nil {
		return 0, err
	}
	if negative {
		return 0, fmt.Errorf("%w at byte %d: %d does not fit a uint64", ErrRange, d.at, int64(v))
	}
	d.at += size
	return v, nil
}

// Float reads a float.
func (d *Decoder) Float() (float64, error) {
	if err := d.expect(Float); err != nil {
		return 0, err
	}
	body, err := d.number(0, 8)
	if err != nil {
		return 0, err
	}
	v := math.Float64frombits(^body)
	if body&signBit != 0 {
		v = math.Float64frombits(body &^ signBit)
	}
	if floatBody(v) != body {
		return 0, d.malformed("a zero or NaN is not in its one form")
	}
	d.at += 9
	return v, nil
}

// Bytes reads a byte string, and appends it to buf, which may be nil.
func (d *Decoder) Bytes(buf []byte) ([]byte, error) { return d.text(Bytes, buf) }

// String reads a string.
func (d *Decoder) String() (string, error) {
	var short [64]byte
	v, err := d.text(String, short[:0])
	return string(v), err
}

// Skip checks the next element, of any kind, and passes over it.
func (d *Decoder) Skip() (err error) {
	size := 1
	switch d.Peek() {
	case End:
		return fmt.Errorf("%w at byte %d: the tuple has ended", ErrKind, d.at)
	case Invalid:
		return d.badTag()
	case Float:
		_, err = d.Float()
		return err
	case Int:
		_, _, size, err = d.integer()
	case Bytes, String:
		size, err = d.textSize()
	}
	if err == nil {
		d.at += size
	}
	return err
}

// mask turns the next element's bytes into their ascending form, by exclusive or.
func (d *Decoder) mask() byte {
	if d.Order() == Desc {
		return 0xff
	}
	return 0
}

func (d *Decoder) tag() byte { return d.key[d.at] ^ d.mask() }

func (d *Decoder) expect(want Kind) error {
	switch found := d.Peek(); found {
	case want:
		return nil
	case Invalid:
		return d.badTag()
	default:
		return fmt.Errorf("%w at byte %d: want %v, found %v", ErrKind, d.at, want, found)
	}
}

func (d *Decoder) badTag() error {
	return d.malformed(fmt.Sprintf("no element starts with %#02x", d.key[d.at]))
}

func (d *Decoder) malformed(why string) error {
	return fmt.Errorf("%w at byte %d: %s", ErrMalformed, d.at, why)
}

// number shifts the n bytes after the tag into v.
func (d *Decoder) number(v uint64, n int) (uint64, error) {
	body, mask := d.key[d.at+1:], d.mask()
	if len(body) < n {
		return 0, d.malformed("a number is cut short")
	}
	for _, b := range body[:n] {
		v = v<<8 | uint64(b^mask)
	}
	return v, nil
}

// integer returns the next element in two's complement, without consuming it.
func (d *Decoder) integer() (v uint64, negative bool, size int, err error) {
	if err := d.expect(Int); err != nil {
		return 0, false, 0, err
	}
	n, sound := 0, true
	switch tag := int(d.tag()); {
	case tag < tagZero:
		n, negative = tagZero-tag, true
		v, err = d.number(math.MaxUint64, n)
		sound = int64(v) < 0 && width(^v) == n
	case tag > tagMaxSmall:
		n = tag - tagMaxSmall
		v, err = d.number(0, n)
		sound = v > maxSmall && width(v) == n
	default:
		v = uint64(tag - tagZero)
	}
	if err == nil && !sound {
		err = d.malformed("an integer does not match its tag")
	}
	return v, negative, 1 + n, err
}

// textSize checks the next element, a string or bytes, and returns its encoded size.
func (d *Decoder) textSize() (int, error) {
	element, mask := d.Rest(), d.mask()
	for size := 1; ; {
		zero := bytes.IndexByte(element[size:], mask)
		size += zero + 2
		if zero < 0 || size > len(element) {
			return 0, d.malformed("a string has no end")
		}
		if after := element[size-1] ^ mask; after == textEnd {
			return size, nil
		} else if after != textZero {
			return 0, d.malformed("a string holds a zero byte that is not escaped")
		}
	}
}

func (d *Decoder) text(kind Kind, buf []byte) ([]byte, error) {
	if err := d.expect(kind); err != nil {
		return buf, err
	}
	size, err := d.textSize()
	if err != nil {
		return buf, err
	}
	start, body, mask := len(buf), d.Rest()[1:size-2], d.mask()
	for zero := bytes.IndexByte(body, mask); zero >= 0; zero = bytes.IndexByte(body, mask) {
		buf, body = append(buf, body[:zero+1]...), body[zero+2:]
	}
	buf = d.Order().turn(append(buf, body...), start)
	d.at += size
	return buf, nil
}
