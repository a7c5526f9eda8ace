package kv

import (
	"cmp"
	"math"

	"github.com/shardd/shardd/internal/base/wire"
)

// ChangeID is a place in the order in which watchers see changes: by timestamp, then by
// writer, then by key. A nil Key lies after all of its writer's keys.
type ChangeID struct {
	TS Timestamp
	// Writer is zero for a key that a range tombstone has deleted.
	Writer RequestID
	Key    []byte
}

// lastWriter is above every request's ID.
var lastWriter = RequestID{Client: math.MaxUint64, Seq: math.MaxUint64}

// EndOf returns the place after every change at a timestamp.
func EndOf(ts Timestamp) ChangeID { return ChangeID{TS: ts, Writer: lastWriter} }

// Compare orders places as [cmp.Compare] does.
func (id *ChangeID) Compare(other *ChangeID) int {
	if id.TS != other.TS {
		return id.TS.Compare(other.TS)
	}
	return cmp.Or(id.Writer.Compare(other.Writer), CompareEnds(id.Key, other.Key))
}

// Passed returns the highest timestamp that has no change after id.
func (id *ChangeID) Passed() Timestamp {
	if id.Writer == lastWriter {
		return id.TS
	}
	return id.TS.Prev()
}

// Prev returns the timestamp just below t, or zero if t is zero.
func (t Timestamp) Prev() Timestamp {
	switch {
	case t.Logical > 0:
		return Timestamp{t.Oracle, t.Logical - 1}
	case t.Oracle > 0:
		return Timestamp{t.Oracle - 1, math.MaxUint64}
	default:
		return t
	}
}

// Append encodes id after b.
func (id *ChangeID) Append(b []byte) []byte {
	return wire.AppendBytes(id.Writer.Append(id.TS.Append(b)), id.Key)
}

// ReadChangeID decodes a place whose key aliases r's bytes.
func ReadChangeID(r *wire.Reader) ChangeID {
	return ChangeID{TS: ReadTimestamp(r), Writer: ReadRequestID(r), Key: r.Bytes()}
}

// Change is a committed write of a value, or the deletion of a key that had one.
type Change struct {
	ChangeID
	Value []byte // nil deletes
}

// Size is at least the length of the change's encoding.
func (c *Change) Size() int { return len(c.Key) + len(c.Value) + 48 }

// Append encodes c after b.
func (c *Change) Append(b []byte) []byte { return wire.AppendBytes(c.ChangeID.Append(b), c.Value) }

// Changes is packed changes, one after another.
type Changes []byte

// Cut returns the first change, which aliases cs, and the others. Nothing follows a malformed one.
func (cs Changes) Cut() (first Change, rest Changes, err error) {
	r := wire.NewReader(cs)
	first = Change{ChangeID: ReadChangeID(r), Value: r.Bytes()}
	rest = r.Rest()
	return first, rest, r.Err()
}

// All yields changes that this process has packed, and which are therefore well formed.
func (cs Changes) All(yield func(Change) bool) {
	for r := wire.NewReader(cs); r.More(); {
		if !yield(Change{ChangeID: ReadChangeID(r), Value: r.Bytes()}) {
			return
		}
	}
}

// Epoch counts the events after which a cluster's data need not follow from its earlier changes.
type Epoch struct {
	// Fenced is how many nodes unsafe recovery has fenced. Each recovery fences at least one.
	Fenced uint64
	// Restores is how many restores have begun.
	Restores uint64
}

// Exceeds reports whether e counts an event that other does not.
func (e Epoch) Exceeds(other Epoch) bool {
	return e.Fenced > other.Fenced || e.Restores > other.Restores
}
