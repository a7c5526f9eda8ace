package api

import (
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// Request is one attempt at a call.
type Request struct {
	Tag uint64 // set by rpc.Client, and echoed in the response
	Op  Op
	// Range is zero in a request for the node itself. A range refuses a request
	// that names another generation, and a write that names another term. That
	// is what stops a late attempt from taking effect after a newer one.
	Range      kv.RangeID
	Generation kv.Generation
	Term       kv.Term
	ReadTS     kv.OracleTS
	// Witnessed is set if the caller confirms the leadership itself, by OpWitness.
	Witnessed bool

	// Owner is whose waiting locks an OpLock asks for, or a write is made under.
	Owner kv.LockOwner
	// Ordered has a write take its timestamp from the oracle, as if a barrier were up.
	Ordered bool

	Key  []byte
	Body []byte
}

// Size is about how much memory the request holds while it waits.
func (r *Request) Size() int {
	if r.Op.Info().Kind == KindMethod {
		return r.PayloadSize() + 2048 // it has a task of its own
	}
	return r.PayloadSize() + 256
}

// PayloadSize is the size of the request's key and body.
func (r *Request) PayloadSize() int { return len(r.Key) + len(r.Body) }

// maxBodyBytes is more than a client sends, other than in a write.
const maxBodyBytes = FrameBytes + FrameBytes/8

// Check refuses a body so large that decoding it would cost many times a frame's size.
// A write has limits of its own, and nodes trust one another.
func (r *Request) Check() error {
	if len(r.Body) > maxBodyBytes && r.Op.Info().Kind != KindWrite && !r.Op.Info().NodeOnly {
		return fmt.Errorf("%w: a request has %d bytes and the limit is %d", kv.ErrTooLarge, len(r.Body), maxBodyBytes)
	}
	return nil
}

// Response answers a Request.
type Response struct {
	Tag  uint64
	Code Code
	// MaxWriteTS is the timestamp of a write that the range has applied. Every later write's is higher.
	MaxWriteTS kv.Timestamp
	// Term is the one in which a witnessed request was served, or a witness follows a leader.
	Term kv.Term
	// Recent is set if a read at a timestamp saw what may have been written after
	// that timestamp was handed out.
	Recent bool
	// RecentAcrossRanges is set if that may be of a commit that took its timestamp from several ranges.
	RecentAcrossRanges bool
	// Superseded is set if a key that a get read has a later version, or a lock.
	Superseded bool

	Body []byte
}

// Size is about how much memory the response holds while it waits.
func (r *Response) Size() int { return len(r.Body) + 64 }

// Delay says what a request waited for.
type Delay struct {
	Reason string
	// Priority, if set, is the place that a write has earned among claims.
	Priority kv.Priority
	// Contended is set if it waited for another caller's transaction.
	Contended bool
}

// Response returns a response that carries the delay.
func (d Delay) Response() Response { return Response{Code: Busy, Body: wire.Marshal(&d)} }

// FrameBytes is the size at which a frame, page or chunk counts as full.
const FrameBytes = 1 << 20
