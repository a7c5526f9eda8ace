package kv

import (
	"errors"
	"fmt"
)

// Limits on what a caller may store. Clients and nodes both check them.
const (
	MaxKeySize   = 8 << 10
	MaxValueSize = 4 << 20
	MaxTxnSize   = 64 << 20
)

// The errors that callers can test for. Package router documents them.
var (
	ErrNotFound       = errors.New("key not found")
	ErrExists         = errors.New("key exists")
	ErrConflict       = errors.New("conflict")
	ErrTooOld         = errors.New("too old")
	ErrUnknownOutcome = errors.New("outcome unknown")
	ErrUnavailable    = errors.New("unavailable")
	ErrTooLarge       = errors.New("too large")
	ErrDiskFull       = errors.New("disk full")
	ErrInvalid        = errors.New("invalid request")
)

// CheckKey refuses a key that cannot be stored.
func CheckKey(key []byte) error {
	if len(key) == 0 {
		return fmt.Errorf("%w: the key is empty; a key has at least 1 byte", ErrInvalid)
	}
	if len(key) > MaxKeySize {
		return fmt.Errorf("%w: key %s has %d bytes and the limit is %d (8 KiB); use a shorter key",
			ErrTooLarge, Quote(key), len(key), MaxKeySize)
	}
	return nil
}

// CheckValue refuses a value that cannot be stored under key.
func CheckValue(key, value []byte) error {
	if len(value) > MaxValueSize {
		return fmt.Errorf("%w: the value for key %s has %d bytes and the limit is %d (4 MiB); spread it over several keys",
			ErrTooLarge, Quote(key), len(value), MaxValueSize)
	}
	return nil
}

// CheckSpan refuses bounds too long to be of use. A bound may be one byte
// longer than a key, so that a scan can start after any key.
func CheckSpan(s Span) error {
	for _, bound := range [][]byte{s.Start, s.End} {
		if len(bound) > MaxKeySize+1 {
			return CheckKey(bound)
		}
	}
	return nil
}
