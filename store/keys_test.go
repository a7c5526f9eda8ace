package store

import (
	"bytes"
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

var edgeTimestamps = []kv.Timestamp{
	{}, {Logical: 1}, {Logical: math.MaxUint64}, {Oracle: 1}, {Oracle: 255, Logical: 256}, {Oracle: math.MaxUint64, Logical: math.MaxUint64},
}

// This is pebble.CheckComparer without its rule for synthetic prefixes: see comparer.
func TestComparerMeetsPebblesRules(t *testing.T) {
	prefixes, suffixes := [][]byte{}, [][]byte{nil}
	for _, key := range []string{"\x00", "\x00\x00", "\x00\x01", "\x00\xff", "a", "a\x00", "ab", "\xff", "long enough to hold a suffix\x11"} {
		prefixes = append(prefixes, appendUserKey(nil, []byte(key)))
	}
	for _, ts := range edgeTimestamps {
		suffixes = append(suffixes, appendSuffix(nil, ts))
	}
	var keys [][2][]byte
	for _, prefix := range prefixes {
		for _, suffix := range suffixes {
			keys = append(keys, [2][]byte{prefix, suffix})
		}
	}
	for _, a := range keys {
		x := slices.Concat(a[:]...)
		if n := comparer.Split(x); n != len(a[0]) {
			t.Fatalf("%x is split at %d", a, n)
		}
		for _, b := range keys {
			want := cmp.Or(bytes.Compare(a[0], b[0]), comparer.ComparePointSuffixes(a[1], b[1]))
			if got := comparer.Compare(x, slices.Concat(b[:]...)); got != want {
				t.Fatalf("%x and %x compare as %d, want %d", a, b, got, want)
			}
		}
	}
}

func TestSeparatorsLieBetweenTheirKeysAndAreShort(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	draw := func() []byte {
		return VersionKey(awkwardKey(rng, 1+rng.IntN(2)*30), edgeTimestamps[rng.IntN(len(edgeTimestamps))])
	}
	for range 20000 {
		a, b := draw(), draw()
		if bytes.Compare(a, b) >= 0 {
			continue
		}
		got, kept := bytes.CutPrefix(comparer.Separator([]byte("dst"), a, b), []byte("dst"))
		if !kept || bytes.Compare(a, got) > 0 || bytes.Compare(got, b) >= 0 || (PrefixLen(got) < len(got) && !bytes.Equal(got, a)) {
			t.Fatalf("%x and %x are separated by %x", a, b, got)
		}
	}
	long := func(start string) []byte {
		return VersionKey(append([]byte(start), make([]byte, 4<<10)...), kv.Timestamp{})
	}
	if got := comparer.Separator(nil, long("key1a"), long("key2a")); len(got) > 8 {
		t.Errorf("keys that differ early are separated by %d bytes", len(got))
	}
}

func TestOnlyUserKeysHaveTimestamps(t *testing.T) {
	tail := bytes.Repeat([]byte{suffixSize}, 40)
	for _, key := range [][]byte{nil, entryKey(nil, 1, suffixSize), NodeKey(string(tail)), SystemKey('d', tail), appendUserKey(nil, tail)} {
		if n := PrefixLen(key); n != len(key) {
			t.Errorf("%q is split at %d", key, n)
		}
	}
}

func TestVersionKeysKeepOrderAndDecode(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	draw := func() (key []byte, ts kv.Timestamp, encoded []byte) {
		key, ts = awkwardKey(rng, 1+rng.IntN(2)*20+rng.IntN(3)), edgeTimestamps[rng.IntN(len(edgeTimestamps))]
		return key, ts, appendSuffix(appendUserKey(nil, key), ts)
	}
	for range 20000 {
		a, aStamp, x := draw()
		b, bStamp, y := draw()
		prefix := x[:PrefixLen(x)]
		if key, ts := decodeUserKey(nil, prefix), decodeSuffix(x); !bytes.Equal(key, a) || ts != aStamp {
			t.Fatalf("%q@%v decodes as %q@%v", a, aStamp, key, ts)
		}
		if got, want := bytes.Compare(x, y), cmp.Or(bytes.Compare(a, b), bStamp.Compare(aStamp)); got != want {
			t.Fatalf("%q@%v and %q@%v compare as %d, want %d", a, aStamp, b, bStamp, got, want)
		}
		if got, want := bytes.Compare(y, appendSuccessor(nil, prefix)) < 0, bytes.Compare(b, a) <= 0; got != want {
			t.Fatalf("%q is below the successor of %q: %v, want %v", b, a, got, want)
		}
		for _, span := range []kv.Span{{Start: b}, {End: b}} {
			if got := UserExtent(span).Contains(x); got != span.Contains(a) {
				t.Fatalf("the extent of %v holds %q: %v", span, a, got)
			}
		}
	}
}
