// Package raftcmd is the encoding of the entries in a range's Raft log: one byte for the
// entry's Kind, and then either packed writes or one Command as msgpack. It has no
// state, so any goroutine may call it.
package raftcmd

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base/wire"
)

// ErrNotUnderstood stops a node. If it skipped any part of an entry that other replicas
// apply, it would silently diverge from them.
var ErrNotUnderstood = errors.New("this build does not understand the command; run the build that the other nodes run")

// NotUnderstood returns ErrNotUnderstood with its cause.
func NotUnderstood(cause error) error { return fmt.Errorf("%w: %w", ErrNotUnderstood, cause) }

// UnknownKind returns the error for an entry that no state machine can decode.
func UnknownKind(k Kind) error { return NotUnderstood(fmt.Errorf("unknown kind of command %d", k)) }

// Command is anything other than writes that a range's log can hold.
type Command interface {
	Kind() Kind
}

// validator is a command with fields, such as enums, to which a later build may add values.
type validator interface {
	// Validate returns an error if this build does not know one of the command's values.
	Validate() error
}

// Encode returns the entry that holds a command.
func Encode[C Command](c C) []byte { return wire.Append([]byte{byte(c.Kind())}, &c) }

// Decode returns the command in an entry of C's kind. Anything in the entry that this
// build does not know, such as a surplus field, is ErrNotUnderstood.
func Decode[C Command](entry []byte) (C, error) {
	var c C
	if err := wire.UnmarshalExact(entry[1:], &c); err != nil {
		return c, NotUnderstood(err)
	}
	if v, ok := Command(c).(validator); ok {
		if err := v.Validate(); err != nil {
			return c, NotUnderstood(fmt.Errorf("%T: %w", c, err))
		}
	}
	return c, nil
}
