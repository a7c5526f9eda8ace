package kv

import (
	"cmp"
	"fmt"

	"github.com/shardd/shardd/internal/base/wire"
)

// Write is one attempt at a change in the range that holds Key. The client encodes it, and the
// same bytes go into the Raft log, where every replica evaluates it.
type Write struct {
	Kind WriteKind
	ID   RequestID
	// Retry is set when an earlier attempt may have taken effect. That
	// attempt's version, if there is one, has a timestamp above Since.
	Retry    bool
	Since    Timestamp
	Priority Priority
	Key      []byte
	Value    []byte // the new value, the end of a DeleteRange, or an encoded TxnStep
	Old      []byte // CompareAndSwap; nil when the key must be absent
	Delta    int64  // Increment; for DeleteRange, the most keys to delete one by one
	Expiry   Expiry // when the written key expires
}

// Check refuses a write that breaks a limit.
func (w *Write) Check() error {
	if !w.Kind.Known() {
		return fmt.Errorf("%w: unknown kind of write %d", ErrInvalid, w.Kind)
	}
	if w.Expiry == 0 && (w.Kind == Renew || w.Kind == Expire) {
		return fmt.Errorf("%w: a write of kind %d needs an expiry", ErrInvalid, w.Kind)
	}
	if w.Kind == DeleteRange {
		return cmp.Or(CheckKey(w.Key), CheckSpan(Span{End: w.Value}))
	}
	if w.Kind.IsTxnStep() {
		return CheckKey(w.Key) // DecodeTxnStep checks the rest
	}
	return cmp.Or(CheckKey(w.Key), CheckValue(w.Key, w.Value), CheckValue(w.Key, w.Old), w.Expiry.check())
}

// Encode returns w in a buffer of its own.
func (w *Write) Encode() []byte {
	b := make([]byte, 0, 48+len(w.Key)+len(w.Value)+len(w.Old))
	b = append(b, uint8(w.Kind)|w.Expiry.flag())
	b = w.ID.Append(b)
	b = wire.AppendBool(b, w.Retry)
	b = w.Since.Append(b)
	b = wire.AppendUint(b, w.Priority)
	b = wire.AppendBytes(b, w.Key)
	b = wire.AppendBytes(b, w.Value)
	b = wire.AppendBytes(b, w.Old)
	b = wire.AppendUint(b, uint64(w.Delta))
	return w.Expiry.append(b)
}

// DemotePrewrite turns an encoded AsyncPrewrite into a DemotedPrewrite, and leaves any other write alone.
func DemotePrewrite(encoded []byte) {
	if encoded[0]&^expiryFlag == byte(AsyncPrewrite) {
		encoded[0] = byte(DemotedPrewrite) | encoded[0]&expiryFlag
	}
}

// ReadWrite decodes a write whose bytes alias r's.
func ReadWrite(r *wire.Reader) Write {
	kind := r.Byte()
	return Write{
		Kind:     WriteKind(kind &^ expiryFlag),
		ID:       ReadRequestID(r),
		Retry:    r.Bool(),
		Since:    ReadTimestamp(r),
		Priority: Priority(r.Uint()),
		Key:      r.Bytes(),
		Value:    r.Bytes(),
		Old:      r.Bytes(),
		Delta:    int64(r.Uint()),
		Expiry:   readExpiry(r, kind),
	}
}

// Append encodes t after b.
func (t Timestamp) Append(b []byte) []byte {
	return wire.AppendUint(wire.AppendUint(b, t.Oracle), t.Logical)
}

// ReadTimestamp decodes what [Timestamp.Append] wrote.
func ReadTimestamp(r *wire.Reader) Timestamp { return Timestamp{OracleTS(r.Uint()), r.Uint()} }

// Append encodes id after b.
func (id RequestID) Append(b []byte) []byte {
	return wire.AppendUint(wire.AppendFixed(b, id.Client), id.Seq)
}

// ReadRequestID decodes what [RequestID.Append] wrote.
func ReadRequestID(r *wire.Reader) RequestID { return RequestID{ClientID(r.Fixed()), r.Uint()} }
