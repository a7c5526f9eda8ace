package store

import (
	"bytes"

	"github.com/shardd/shardd/internal/base/kv"
)

// DeadlineExtent is the deadlines of the keys in span.
func DeadlineExtent(span kv.Span) Extent { return spanExtent(deadlinePrefix, span) }

// AppendDeadlineKey appends the engine key of a user key's deadline.
func AppendDeadlineKey(b, key []byte) []byte { return appendEscaped(b, deadlinePrefix, key) }

// DecodeDeadlineKey undoes AppendDeadlineKey, and appends the user key to b.
func DecodeDeadlineKey(b, engineKey []byte) (key []byte, ok bool) {
	escaped, ended := bytes.CutSuffix(engineKey, []byte{0, keyEnd})
	if !ended || len(escaped) == 0 || !isEscaped(escaped) {
		return b, false
	}
	return decodeUserKey(b, engineKey), true
}
