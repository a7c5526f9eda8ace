package tuple

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// golden pins the format. Stored keys depend on it, so no row may ever change.
var golden = []struct {
	element
	asc, desc string
}{
	{element{kind: Null}, "01", "fe"},
	{element{kind: Bool}, "02", "fd"},
	{element{kind: Bool, truth: true}, "03", "fc"},
	{signed(math.MinInt64), "08 8000000000000000", "f7 7fffffffffffffff"},
	{signed(-257), "0e feff", "f1 0100"},
	{signed(-256), "0f 00", "f0 ff"},
	{signed(-1), "0f ff", "f0 00"},
	{signed(0), "10", "ef"},
	{signed(63), "4f", "b0"},
	{signed(64), "50 40", "af bf"},
	{signed(255), "50 ff", "af 00"},
	{signed(256), "51 0100", "ae feff"},
	{signed(math.MaxInt64), "57 7fffffffffffffff", "a8 8000000000000000"},
	{unsigned(math.MaxUint64), "57 ffffffffffffffff", "a8 0000000000000000"},
	{float(math.NaN()), "60 0000000000000000", "9f ffffffffffffffff"},
	{float(math.Inf(-1)), "60 000fffffffffffff", "9f fff0000000000000"},
	{float(-1.5), "60 4007ffffffffffff", "9f bff8000000000000"},
	{float(math.Copysign(0, -1)), "60 8000000000000000", "9f 7fffffffffffffff"},
	{float(0), "60 8000000000000000", "9f 7fffffffffffffff"},
	{float(1.5), "60 bff8000000000000", "9f 4007ffffffffffff"},
	{float(math.Inf(1)), "60 fff0000000000000", "9f 000fffffffffffff"},
	{element{kind: Bytes}, "68 0001", "97 fffe"},
	{element{kind: Bytes, text: "\x00\xff"}, "68 00ff ff 0001", "97 ff00 00 fffe"},
	{text(""), "69 0001", "96 fffe"},
	{text("a"), "69 61 0001", "96 9e fffe"},
	{text("a\x00b"), "69 61 00ff 62 0001", "96 9e ff00 9d fffe"},
}

func unhex(t testing.TB, digits string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestFormatIsPinned(t *testing.T) {
	for _, g := range golden {
		for order, digits := range map[Order]string{Asc: g.asc, Desc: g.desc} {
			g.order = order
			want := unhex(t, digits)
			if got := encode(g.element); !bytes.Equal(got, want) {
				t.Errorf("%+v encodes as %x, want %x", g.element, got, want)
			}
			if got, err := read(NewDecoder(want)); err != nil || compare(got, g.element) != 0 {
				t.Errorf("%x decodes as %+v (%v), want %+v", want, got, err, g.element)
			}
		}
	}
}

func TestKeysSortAndNestAsTuplesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 100_000 {
		a := randomTuple(r)
		b := relative(r, a)
		keyA, keyB, order := encode(a...), encode(b...), slices.CompareFunc(a, b, compare)
		if got := bytes.Compare(keyA, keyB); got != order {
			t.Fatalf("%+v and %+v compare as %d, but their keys %x and %x as %d", a, b, order, keyA, keyB, got)
		}
		extends := len(b) >= len(a) && slices.CompareFunc(a, b[:len(a)], compare) == 0
		if bytes.HasPrefix(keyB, keyA) != extends {
			t.Fatalf("%+v extends %+v: %t; their keys are %x and %x", b, a, extends, keyB, keyA)
		}
		if below := bytes.Compare(keyB, append(keyA, 0xff)) < 0; below != (extends || order > 0) {
			t.Fatalf("%x is on the wrong side of %xff", keyB, keyA)
		}
	}
}

func TestTuplesDecodeAsTheyWere(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for range 30_000 {
		tuple := randomTuple(r)
		d := NewDecoder(encode(tuple...))
		for i, want := range tuple {
			if got, err := read(d); err != nil || compare(got, want) != 0 || !bytes.Equal(d.Rest(), encode(tuple[i+1:]...)) {
				t.Fatalf("element %d of %+v decodes as %+v (%v), and leaves %x", i, tuple, got, err, d.Rest())
			}
		}
		if d.Peek() != End {
			t.Fatalf("%v follows %+v", d.Peek(), tuple)
		}
	}
}

func TestBytesAppendsToItsBuffer(t *testing.T) {
	long := strings.Repeat("x\x00", 100)
	got, err := NewDecoder(AppendBytes(nil, []byte(long), Desc)).Bytes([]byte("kept"))
	if err != nil || string(got) != "kept"+long {
		t.Errorf("got %q, %v", got, err)
	}
}

func failure[T any](method func(*Decoder) (T, error)) func(*Decoder) error {
	return func(d *Decoder) error {
		_, err := method(d)
		return err
	}
}

func TestErrorsNameTheCauseAndConsumeNothing(t *testing.T) {
	readInt, readFloat, readString := failure((*Decoder).Int), failure((*Decoder).Float), failure((*Decoder).String)
	for _, c := range []struct {
		digits string
		call   func(*Decoder) error
		want   error
		says   string
	}{
		{"", readInt, ErrKind, "want integer, found end"},
		{"", (*Decoder).Skip, ErrKind, "has ended"},
		{"01", failure((*Decoder).Bool), ErrKind, "want bool, found null"},
		{"68 0001", readString, ErrKind, "want string, found bytes"},
		{"0f ff", failure((*Decoder).Uint), ErrRange, "-1 does not fit"},
		{"57 8000000000000000", readInt, ErrRange, "9223372036854775808 does not fit"},
		{"00", readInt, ErrMalformed, "starts with 0x00"},
		{"ff", (*Decoder).Skip, ErrMalformed, "starts with 0xff"},
		{"51 01", readInt, ErrMalformed, "cut short"},
		{"50 3f", readInt, ErrMalformed, "does not match its tag"},
		{"51 00ff", readInt, ErrMalformed, "does not match its tag"},
		{"0e ff00", readInt, ErrMalformed, "does not match its tag"},
		{"08 7fffffffffffffff", readInt, ErrMalformed, "does not match its tag"},
		{"60 80", readFloat, ErrMalformed, "cut short"},
		{"60 7fffffffffffffff", readFloat, ErrMalformed, "zero or NaN"},
		{"60 ffffffffffffffff", readFloat, ErrMalformed, "zero or NaN"},
		{"69 61", readString, ErrMalformed, "no end"},
		{"69 61 00", readString, ErrMalformed, "no end"},
		{"69 0002 0001", readString, ErrMalformed, "not escaped"},
	} {
		d := NewDecoder(unhex(t, "01"+c.digits))
		d.Null()
		err := c.call(d)
		if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), "at byte 1") {
			t.Errorf("%s: got %v, want %v with %q", c.digits, err, c.want, c.says)
		}
		if !bytes.Equal(d.Rest(), unhex(t, c.digits)) {
			t.Errorf("%s: the failure left %x", c.digits, d.Rest())
		}
	}
}

// FuzzDecoder checks that whatever decodes is the one encoding of its value, and
// that Skip agrees with reading.
func FuzzDecoder(f *testing.F) {
	for _, g := range golden {
		key := unhex(f, g.asc+g.desc)
		f.Add(key)
		f.Add(key[:len(key)-1])
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		reader, skipper := NewDecoder(key), NewDecoder(key)
		for reader.Peek() != End {
			before := reader.Rest()
			e, err := read(reader)
			if skipErr := skipper.Skip(); (skipErr == nil) != (err == nil) || len(skipper.Rest()) != len(reader.Rest()) {
				t.Fatalf("%x: reading leaves %x (%v), and skipping %x (%v)", before, reader.Rest(), err, skipper.Rest(), skipErr)
			}
			if err != nil {
				if !errors.Is(err, ErrMalformed) || len(reader.Rest()) != len(before) {
					t.Fatalf("%x: %v, leaving %x", before, err, reader.Rest())
				}
				return
			}
			if again := append(encode(e), reader.Rest()...); !bytes.Equal(again, before) {
				t.Fatalf("%x decodes as %+v, and encodes again as %x", before, e, again)
			}
		}
	})
}

func BenchmarkIndexKey(b *testing.B) {
	b.ReportAllocs()
	var key, name []byte
	for b.Loop() {
		key = AppendInt(AppendBytes(AppendUint(key[:0], 7, Asc), []byte("a name of some length"), Desc), 1_000_000, Asc)
		d := NewDecoder(key)
		_, _ = d.Uint()
		name, _ = d.Bytes(name[:0])
		if id, err := d.Int(); id != 1_000_000 {
			b.Fatal(id, err)
		}
	}
}
