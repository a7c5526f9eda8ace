// Package wiretest helps to fuzz decoders.
package wiretest

import (
	"runtime"
	"testing"
)

const (
	// The least that an input can spend on an item is a byte or two, and a decoded one is a struct.
	perByte = 128
	// Msgpack believes a length up to 256 KiB before it looks, at each level of a record.
	baseBytes = 2 << 20
)

// Frugal fails the test if decode allocates far more than its input is long.
func Frugal(t testing.TB, input []byte, decode func()) {
	t.Helper()
	if bytes := Allocated(decode); bytes > baseBytes+perByte*len(input) {
		t.Errorf("decoding %d bytes allocated %d", len(input), bytes)
	}
}

// Allocated returns how many bytes the whole process allocates during f.
func Allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
