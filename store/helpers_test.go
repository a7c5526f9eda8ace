package store

import (
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func testOptions(fs vfs.FS) Options {
	return Options{FS: fs, CacheBytes: 1 << 20, Logger: slog.New(slog.DiscardHandler)}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openOn opens an engine that lasts as long as the test.
func openOn(t *testing.T, fs vfs.FS) *Pebble {
	t.Helper()
	p, err := Open("/var/data", testOptions(fs))
	must(t, err)
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func viewOf(t *testing.T, e Engine) *View {
	v := NewView(e)
	t.Cleanup(func() { must(t, v.Close()) })
	return v
}

// awkwardKey draws a key from the bytes that mean something to the encoding.
func awkwardKey(rng *rand.Rand, longest int) []byte {
	alphabet := []byte{0, keyEnd, keyEnd + 1, suffixSize, escapedZero}
	key := make([]byte, 1+rng.IntN(longest))
	for i := range key {
		key[i] = alphabet[rng.IntN(len(alphabet))]
	}
	return key
}
