package wire

import (
	"errors"
	"math"
	"reflect"
	"testing"
)

type sample struct {
	Number, Fixed    uint64
	Flag             bool
	Nil, Empty, Text []byte
}

var full = sample{math.MaxUint64, 1 << 40, true, nil, []byte{}, []byte("te\x00xt")}

func pack(s sample) []byte {
	b := AppendBool(AppendFixed(AppendUint(nil, s.Number), s.Fixed), s.Flag)
	return AppendBytes(AppendBytes(AppendBytes(b, s.Nil), s.Empty), s.Text)
}

func unpack(b []byte, s *sample) error {
	r := NewReader(b)
	*s = sample{r.Uint(), r.Fixed(), r.Bool(), r.Bytes(), r.Bytes(), r.Bytes()}
	return r.Err()
}

func TestOnlyWholeEncodingsDecode(t *testing.T) {
	for name, c := range map[string]struct {
		encoded []byte
		decode  func([]byte, *sample) error
	}{"packed": {pack(full), unpack}, "msgpack": {Marshal(&full), Unmarshal[sample]}} {
		for n := range c.encoded {
			if err := c.decode(c.encoded[:n], new(sample)); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s, cut to %d bytes: %v", name, n, err)
			}
			// A failure must leave nothing behind in a pooled decoder.
			var got sample
			if err := c.decode(c.encoded, &got); err != nil || !reflect.DeepEqual(got, full) {
				t.Fatalf("%s: got %#v, %v", name, got, err)
			}
		}
	}
}

func TestReaderRefusesFalseLengthsAndLeftovers(t *testing.T) {
	huge := AppendUint(nil, uint64(math.MaxUint64))
	if r := NewReader(huge); r.Bytes() != nil || r.Err() == nil {
		t.Error("a length beyond the input was believed")
	}
	if r := NewReader([]byte{3, 0, 0, 0, 0, 0}); r.Count(2) != 0 || r.Err() == nil {
		t.Error("three items of two bytes fit in five")
	}
	if r := NewReader([]byte{3, 0, 0, 0, 0, 0, 0}); r.Count(2) != 3 {
		t.Error("three items of two bytes do not fit in six")
	}
	if unpack(append(pack(full), 0), new(sample)) == nil {
		t.Error("a byte left over went unnoticed")
	}
}

func TestAppendingToReadBytesSparesTheRest(t *testing.T) {
	r := NewReader(AppendBytes(AppendBytes(nil, []byte("a")), []byte("b")))
	if first, second := append(r.Bytes(), "xx"...), r.Bytes(); string(first) != "axx" || string(second) != "b" {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestRecordsEvolveByAppendingFields(t *testing.T) {
	type older struct{ Number uint64 }
	var (
		old older
		now sample
	)
	if err := Unmarshal(Marshal(&full), &old); err != nil || old.Number != full.Number {
		t.Errorf("an older reader got %+v, %v", old, err)
	}
	if err := Unmarshal(Marshal(&older{7}), &now); err != nil || !reflect.DeepEqual(now, sample{Number: 7}) {
		t.Errorf("a newer reader got %+v, %v", now, err)
	}
}

func TestMapsEncodeInOneWay(t *testing.T) {
	m := map[string]int{"d": 4, "b": 2, "a": 1, "c": 3}
	for range 20 {
		if got := string(Marshal(&m)); got != "\x84\xa1a\x01\xa1b\x02\xa1c\x03\xa1d\x04" {
			t.Fatalf("got %q", got)
		}
	}
}

func TestRecordsShareNoBytes(t *testing.T) {
	encoded := Marshal(&full)
	Marshal(&sample{})
	var got sample
	err := Unmarshal(encoded, &got)
	clear(encoded)
	if err != nil || !reflect.DeepEqual(got, full) {
		t.Errorf("got %#v, %v", got, err)
	}
}
