package api

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// Op says what a request asks for.
type Op uint8

// The operations on user keys. Those of a Method follow them. A read is of the
// range as it is now, or as it was at Request.At.
const (
	// OpGet reads Key. The answer is OK with the value, or NotFound.
	OpGet Op = iota + 1
	// OpGetMany reads the packed keys in Body. The answer holds the packed values,
	// nil for a missing key, of as many of the first keys as fit.
	OpGetMany
	// OpScan reads a page: Body is a ScanRequest, and the answer a Page.
	OpScan
	// OpValidate checks the Validation in Body. The answer is OK or Conflict.
	OpValidate
	// OpWrite makes the kv.Write in Body.
	OpWrite
	FirstMethod Op = 16
)

// Request is one attempt at a call.
type Request struct {
	Tag uint64 // set by Client, and echoed in the response
	Op  Op
	// Range is zero in a request for the node itself. A range refuses a request
	// that names another generation, and a write that names another term. That
	// is what stops a late attempt from taking effect after a newer one.
	Range      kv.RangeID
	Generation kv.Generation
	Term       kv.Term
	ReadTS     kv.OracleTS

	Key  []byte
	Body []byte
}

// Size is about how much memory the request holds while it waits.
func (r *Request) Size() int {
	if r.Op >= FirstMethod {
		return r.PayloadSize() + 2048 // it has a task of its own
	}
	return r.PayloadSize() + 256
}

func (r *Request) PayloadSize() int { return len(r.Key) + len(r.Body) }

// maxBodyBytes is more than a router sends, other than in a write.
const maxBodyBytes = FrameBytes + FrameBytes/8

// Check refuses a body so large that decoding it would cost many times a frame's size.
// A write has limits of its own, and nodes trust one another.
func (r *Request) Check() error {
	if len(r.Body) > maxBodyBytes && r.Op != OpWrite && !r.Op.NodeOnly() {
		return fmt.Errorf("%w: a request has %d bytes and the limit is %d", kv.ErrTooLarge, len(r.Body), maxBodyBytes)
	}
	return nil
}

// Code is the kind of a response.
type Code uint8

// Only after Unknown or OutcomeCollected may a request that did not get OK have taken effect.
const (
	OK               Code = iota
	NotFound              // the key is absent
	Mismatch              // a compare-and-swap found another value
	Redirect              // try again; Body is a Hint
	Unknown               // leadership was lost with the write under way; Body is a Hint
	Invalid               // Body is the text of a kv.ErrInvalid
	TooLarge              // Body is the text of a kv.ErrTooLarge
	Refused               // Body is the text of any other final answer
	TooOld                // Body is the text of a kv.ErrTooOld
	OutcomeCollected      // what became of an earlier attempt has been collected; Body is text
	Busy                  // the request has waited its turn, and may be tried again; Body is a Delay
	Conflict              // the key in Body has changed since it was read, or is about to
	Exists                // the key in Body was to be inserted, and has a value
	Blocked               // the key in Body is locked or claimed, and the caller must not wait
	NotOneRange           // the transaction does not lie within one range
	Aborted               // the attempt to commit has been given up for dead
	DiskFull              // Body is the text of a kv.ErrDiskFull
)

// These answer no request.
const (
	// Waiting is a heartbeat or, with a tag, has the reason for that call's delay in Body.
	Waiting Code = 253 + iota
	// The rest answer a frame that asks for room.
	CreditPending
	CreditGranted
)

// Response answers a Request.
type Response struct {
	Tag  uint64
	Code Code
	// MaxWriteTS is one that the range has applied. Every later write's is higher.
	MaxWriteTS kv.Timestamp
	// Recent is set if a read at a tick saw what may have been written after that
	// tick was handed out.
	Recent bool

	Body []byte

	Origin Origin
}

// Size is about how much memory the response holds while it waits.
func (r *Response) Size() int { return len(r.Body) + 64 }

var finalErrors = []struct {
	code Code
	err  error
}{{Invalid, kv.ErrInvalid}, {TooLarge, kv.ErrTooLarge}, {Refused, ErrRefused}, {TooOld, kv.ErrTooOld}, {OutcomeCollected, kv.ErrUnknownOutcome},
	{DiskFull, kv.ErrDiskFull}}

// Final returns the response that carries err, if trying again cannot help.
func Final(err error) (Response, bool) {
	for _, final := range finalErrors {
		if errors.Is(err, final.err) {
			return Response{Code: final.code, Body: []byte(strings.TrimPrefix(err.Error(), final.err.Error()+": "))}, true
		}
	}
	return Response{}, false
}

// Err returns the final error that Final put in the response, if any.
func (r *Response) Err() error {
	if r.Code == OK {
		return nil
	}
	for _, final := range finalErrors {
		if r.Code == final.code {
			return &remoteError{final.err, string(r.Body)}
		}
	}
	return nil
}

type remoteError struct {
	kind error
	text string
}

func (e *remoteError) Error() string { return e.kind.Error() + ": " + e.text }

func (e *remoteError) Unwrap() error { return e.kind }

// Route is what a replica knows of its range.
type Route struct {
	Desc *kv.Descriptor
	// Leader leads in Term. Both are zero if no leader is known.
	Leader     kv.NodeID
	Term       kv.Term
	MaxWriteTS kv.Timestamp
}

// Hint says why a request was not served, and where to try instead.
type Hint struct {
	Reason    string
	Routes    []Route
	Addresses []kv.Address
}

func (h *Hint) Error() string { return h.Reason }

// Response returns a response that carries the hint.
func (h *Hint) Response(code Code) Response { return Response{Code: code, Body: wire.Marshal(h)} }

// Delay says what a request waited for.
type Delay struct {
	Reason string
	// Priority, if set, is the place that a write has earned among claims.
	Priority kv.Priority
}

// Response returns a response that carries the delay.
func (d Delay) Response() Response { return Response{Code: Busy, Body: wire.Marshal(&d)} }

// ErrRefused wraps the text of a refusal, and of any other final answer that has
// no error of its own.
var ErrRefused = errors.New("refused")

// NodeOnly reports whether only nodes may call a method. To make a new one so,
// number it from firstMethod+64 up.
func (op Op) NodeOnly() bool {
	return op >= FirstMethod+64 || op == Instruct.Op || op == Register.Op || op == Publish.Op || op == NewRangeID.Op
}

// FrameBytes is the size at which a frame, page or chunk counts as full.
const FrameBytes = 1 << 20
