package api

import (
	"errors"
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base/kv"
)

// Code is the result code of a response. Numbers from 253 up are reserved for the transport.
type Code uint8

// The result codes. Only after Unknown or OutcomeCollected may a request that did not get OK have taken effect.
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
	Aborted               // the attempt to commit has been aborted by a lock resolver
	DiskFull              // Body is the text of a kv.ErrDiskFull
	Locked                // another owner has a waiting lock on the key in Body
	Deadlock              // Body is the text of a kv.ErrDeadlock
	Undecided             // the transaction has committed if the keys in Body all have async locks
)

// Outcome groups result codes by what a caller does next.
type Outcome int

// The outcomes.
const (
	Served    Outcome = iota // the request got its result, be it an absent key or a conflict
	Retryable                // it is to be tried again, here or elsewhere
	Failed                   // it ended in an error, and trying again cannot help
)

// CodeInfo is a result code's row in the table of codes.
type CodeInfo struct {
	Outcome Outcome
	// Err is the error that a code with Failed stands for. Body is the rest of its text.
	Err error
}

var codes = [...]CodeInfo{
	OK:               {Outcome: Served},
	NotFound:         {Outcome: Served},
	Mismatch:         {Outcome: Served},
	Redirect:         {Outcome: Retryable},
	Unknown:          {Outcome: Retryable},
	Invalid:          {Outcome: Failed, Err: kv.ErrInvalid},
	TooLarge:         {Outcome: Failed, Err: kv.ErrTooLarge},
	Refused:          {Outcome: Failed, Err: ErrRefused},
	TooOld:           {Outcome: Failed, Err: kv.ErrTooOld},
	OutcomeCollected: {Outcome: Failed, Err: kv.ErrUnknownOutcome},
	Busy:             {Outcome: Retryable},
	Conflict:         {Outcome: Served},
	Exists:           {Outcome: Served},
	Blocked:          {Outcome: Served},
	NotOneRange:      {Outcome: Served},
	Aborted:          {Outcome: Served},
	DiskFull:         {Outcome: Failed, Err: kv.ErrDiskFull},
	Locked:           {Outcome: Served},
	Deadlock:         {Outcome: Failed, Err: kv.ErrDeadlock},
	Undecided:        {Outcome: Served},
}

// Info returns the code's properties. They are zero for a number that is not in use.
func (c Code) Info() CodeInfo {
	if int(c) >= len(codes) {
		return CodeInfo{}
	}
	return codes[c]
}

// Final returns the response that carries err, if trying again cannot help.
func Final(err error) (Response, bool) {
	for code := range codes {
		if kind := codes[code].Err; kind != nil && errors.Is(err, kind) {
			text := strings.TrimPrefix(err.Error(), kind.Error()+": ")
			return Response{Code: Code(code), Body: []byte(text)}, true
		}
	}
	return Response{}, false
}

// Err returns the error that Final put in the response, if any.
func (r *Response) Err() error {
	if kind := r.Code.Info().Err; kind != nil {
		return &remoteError{kind, string(r.Body)}
	}
	return nil
}

// ErrRefused wraps the text of a refusal, and of any other final answer that has
// no error of its own.
var ErrRefused = errors.New("refused")

type remoteError struct {
	kind error
	text string
}

func (e *remoteError) Error() string { return e.kind.Error() + ": " + e.text }

func (e *remoteError) Unwrap() error { return e.kind }

// Transient keeps the text of err and hides its kind, so that Final does not end the call.
// It is for the failure of a call that a node makes while it serves another.
func Transient(err error) error { return errors.New(err.Error()) }

// Malformed is the refusal of a request whose body cannot be decoded.
func Malformed(err error) error { return fmt.Errorf("%w: %w", kv.ErrInvalid, err) }

// UnknownOp is the refusal of an operation by a node or a range that does not have it.
func UnknownOp(op Op) error {
	return fmt.Errorf("%w: operation %d is not known here", kv.ErrInvalid, op)
}
