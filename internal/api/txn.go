package api

import (
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// Validation asks whether what a transaction read is unchanged, and unlocked by others.
type Validation struct {
	Txn    kv.RequestID
	ReadTS kv.OracleTS
	Spans  kv.Spans
	// OneRange is set if the transaction writes nothing, and one range served all of its reads.
	// That range's local timestamps follow real time, so later local writes do not count, and
	// neither do locks. A two-phase commit does: it may have been acknowledged before a local
	// write that the transaction saw, while its lock in this range was still unresolved.
	OneRange bool
}

// Encode returns v as a request's body.
func (v Validation) Encode() []byte {
	b := v.Txn.Append(make([]byte, 0, 32+v.Spans.Size()))
	b = wire.AppendUint(b, v.ReadTS)
	b = v.Spans.Append(b)
	return wire.AppendBool(b, v.OneRange)
}

// DecodeValidation undoes Encode. The result aliases body.
func DecodeValidation(body []byte) (Validation, error) {
	r := wire.NewReader(body)
	v := Validation{kv.ReadRequestID(r), kv.OracleTS(r.Uint()), kv.ReadSpans(r), r.Bool()}
	return v, r.Err()
}

// ProtectRequest is the request of ProtectTimestamp.
type ProtectRequest struct {
	Client kv.ClientID
	Oldest kv.OracleTS
	// Expired is set if readers have just lost their protection by being idle.
	Expired *ExpiredReaders
	// Age is how long the oldest reader has been open, and Idle how long it has made no call.
	Age, Idle time.Duration
}

// ExpiredReaders describes those readers for the log.
type ExpiredReaders struct {
	// Program is the client's program, process ID and host.
	Program string
	Count   int
	// Age is how long the oldest had been open.
	Age time.Duration
}

// RaiseRequest is the request of RaiseBarrier.
type RaiseRequest struct {
	ID  kv.RequestID
	For time.Duration
	// Spans is a packed kv.Spans, which covers the keys that are to be read.
	Spans []byte
}

// Barrier is the response of RaiseBarrier.
type Barrier struct {
	ID         kv.RequestID
	Span       kv.Span
	Range      kv.RangeID
	Generation kv.Generation
	Term       kv.Term
	// MaxWriteTS is the highest timestamp that the range had written.
	MaxWriteTS kv.Timestamp
}

// LowerRequest is the request of LowerBarrier. Later writes get timestamps above ReadTS.
type LowerRequest struct {
	Barrier Barrier
	ReadTS  kv.OracleTS
}

// Lowered is the response of LowerBarrier.
type Lowered struct {
	// Held is set if the barrier lasted until now for its keys below End.
	Held bool
	End  []byte
}

// ClaimRequest is the request of Claim. It replaces the claim of the same priority,
// and with no spans ends it.
type ClaimRequest struct {
	Priority kv.Priority
	// Spans is a packed kv.Spans. In msgpack, one byte could stand for a whole span.
	Spans []byte
	// Wait holds back the answer for a while, unless the claim's turn has come.
	Wait bool
}
