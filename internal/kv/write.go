package kv

import (
	"cmp"
	"fmt"

	"github.com/shardd/shardd/internal/wire"
)

// WriteKind says what a Write does.
type WriteKind uint8

// The kinds of write. Their numbers are stored in Raft logs.
const (
	Put WriteKind = iota + 1
	Delete
	CompareAndSwap
	Increment
)

// Write is one attempt at changing one key. The router encodes it, and the
// same bytes go into the Raft log, where every replica evaluates it.
type Write struct {
	Kind WriteKind
	ID   RequestID
	// Retry is set when an earlier attempt may have taken effect. That
	// attempt's version, if there is one, is stamped above Since.
	Retry bool
	Since Timestamp
	Key   []byte
	Value []byte // Put and CompareAndSwap
	Old   []byte // CompareAndSwap; nil when the key must be absent
	Delta int64  // Increment
}

// Check refuses a write that breaks a limit.
func (w *Write) Check() error {
	if w.Kind < Put || w.Kind > Increment {
		return fmt.Errorf("%w: unknown kind of write %d", ErrInvalid, w.Kind)
	}
	return cmp.Or(CheckKey(w.Key), CheckValue(w.Key, w.Value), CheckValue(w.Key, w.Old))
}

// Encode returns w in a buffer of its own.
func (w *Write) Encode() []byte {
	b := make([]byte, 0, 48+len(w.Key)+len(w.Value)+len(w.Old))
	b = wire.AppendUint(b, w.Kind)
	b = wire.AppendFixed(b, w.ID.Client)
	b = wire.AppendUint(b, w.ID.Seq)
	b = wire.AppendBool(b, w.Retry)
	b = w.Since.Append(b)
	b = wire.AppendBytes(b, w.Key)
	b = wire.AppendBytes(b, w.Value)
	b = wire.AppendBytes(b, w.Old)
	return wire.AppendUint(b, uint64(w.Delta))
}

// ReadWrite decodes a write whose bytes alias r's.
func ReadWrite(r *wire.Reader) Write {
	return Write{
		Kind:  WriteKind(r.Byte()),
		ID:    RequestID{ClientID(r.Fixed()), r.Uint()},
		Retry: r.Bool(),
		Since: ReadTimestamp(r),
		Key:   r.Bytes(),
		Value: r.Bytes(),
		Old:   r.Bytes(),
		Delta: int64(r.Uint()),
	}
}

// Append encodes t after b.
func (t Timestamp) Append(b []byte) []byte {
	return wire.AppendUint(wire.AppendUint(b, t.Tick), t.Sub)
}

// ReadTimestamp decodes what [Timestamp.Append] wrote.
func ReadTimestamp(r *wire.Reader) Timestamp { return Timestamp{Tick(r.Uint()), r.Uint()} }
