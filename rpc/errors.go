package rpc

import (
	"errors"
	"fmt"
	"time"
)

// ErrNotSent marks the failure of a request that never left the client. After any
// other failure the node may have acted on it, or may yet.
var ErrNotSent = errors.New("not sent")

// ErrOverloaded is an ErrNotSent: the node is alive, and gave no credit for the request in time.
var ErrOverloaded = errors.New("it is overloaded, and has not admitted the request")

// ErrNoAnswer is the failure of a call that was given up, when its node neither was
// silent nor gave a reason.
var ErrNoAnswer = errors.New("no answer in time")

// errBehind is an ErrNoAnswer from a node that went on answering others.
var errBehind = fmt.Errorf("%w, though it answers other calls; it may be overloaded", ErrNoAnswer)

// notSent matches ErrNotSent, and has the message of its cause.
type notSent struct{ cause error }

func (e notSent) Error() string { return e.cause.Error() }

func (e notSent) Unwrap() []error { return []error{ErrNotSent, e.cause} }

// silentFor is the failure of a call to a node that has sent nothing for some time.
type silentFor time.Duration

func (d silentFor) Error() string {
	return "it has been silent for " + time.Duration(d).Round(100*time.Millisecond).String()
}

// Delayed is the failure of a call that was still waiting at a live node. Its text is the reason
// that the node gave.
type Delayed string

func (d Delayed) Error() string { return string(d) }
