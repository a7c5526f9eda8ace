package store

import (
	"bytes"
	"encoding/binary"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// The first byte of a key says what it belongs to. docs/storage.md has the layout.
const (
	erasurePrefix   = 'e'
	tombstonePrefix = 'g'
	lockPrefix      = 'l'
	nodePrefix      = 'n'
	replicaPrefix   = 'r'
	systemPrefix    = 's'
	userPrefix      = 'u'
)

// A replica's own records follow its range ID.
const (
	appliedKind    = 'a'
	stateKind      = 'd'
	hardStateKind  = 'h'
	entryKind      = 'l'
	quarantineKind = 'q'
	truncatedKind  = 't'
)

// A user key is escaped, so that no encoded key starts another, and ends in
// 0x00 0x01. A version adds its inverted timestamp, so that the newest sorts
// first, and a last byte that tells it from a bare key.
const (
	escapedZero = 0xff
	keyEnd      = 0x01
	suffixSize  = 17
)

func replicaKey(b []byte, id kv.RangeID, kind byte) []byte {
	return append(wire.AppendFixed(append(b, replicaPrefix), id), kind)
}

func entryKey(b []byte, id kv.RangeID, index kv.Index) []byte {
	return wire.AppendFixed(replicaKey(b, id, entryKind), index)
}

// AppliedKey holds what changes with every entry that a replica applies.
func AppliedKey(id kv.RangeID) []byte { return replicaKey(make([]byte, 0, 10), id, appliedKind) }

// StateKey holds a replica's descriptor and whatever else seldom changes.
func StateKey(id kv.RangeID) []byte { return replicaKey(nil, id, stateKind) }

// QuarantineKey holds the ID of a replica whose data is known to be wrong, until it is rebuilt.
func QuarantineKey(id kv.RangeID) []byte { return replicaKey(nil, id, quarantineKind) }

// ReplicaTombstoneKey holds the lowest ID that a new replica of the range may have here.
func ReplicaTombstoneKey(id kv.RangeID) []byte { return wire.AppendFixed([]byte{tombstonePrefix}, id) }

// NodeKey holds a record of the node itself.
func NodeKey(name string) []byte { return append([]byte{nodePrefix}, name...) }

// SystemKey holds a record of the system range.
func SystemKey(kind byte, name []byte) []byte { return append([]byte{systemPrefix, kind}, name...) }

// SplitSystemKey undoes SystemKey.
func SplitSystemKey(key []byte) (kind byte, name []byte) { return key[1], key[2:] }

func prefixExtent(prefix byte) Extent { return Extent{[]byte{prefix}, []byte{prefix + 1}} }

// SystemExtent is all records of the system range.
func SystemExtent() Extent { return prefixExtent(systemPrefix) }

// MetadataExtents is every record that describes the node, its replicas or its cluster.
func MetadataExtents() []Extent {
	return []Extent{prefixExtent(tombstonePrefix), prefixExtent(nodePrefix), prefixExtent(replicaPrefix), SystemExtent()}
}

// ReplicaExtent is a replica's own records and Raft log, but not its data.
func ReplicaExtent(id kv.RangeID) Extent {
	return Extent{replicaKey(nil, id, 0), replicaKey(nil, id, 0xff)}
}

// UserExtent is every version of the keys in span.
func UserExtent(span kv.Span) Extent { return spanExtent(userPrefix, span) }

// LockExtent is the locks and verdicts of the keys in span.
func LockExtent(span kv.Span) Extent { return spanExtent(lockPrefix, span) }

// RangeTombstoneExtent is the range tombstones that start in span.
func RangeTombstoneExtent(span kv.Span) Extent { return spanExtent(erasurePrefix, span) }

// RangeTombstoneKey holds the range tombstone with a first key and a timestamp.
func RangeTombstoneKey(start []byte, stamp kv.Timestamp) []byte {
	return stamp.Append(appendEscaped(nil, erasurePrefix, start))
}

func spanExtent(prefix byte, span kv.Span) Extent {
	e := prefixExtent(prefix)
	if len(span.Start) > 0 {
		e.Lower = appendEscaped(nil, prefix, span.Start)
	}
	if len(span.End) > 0 {
		e.Upper = appendEscaped(nil, prefix, span.End)
	}
	return e
}

// AppendLockKey appends the engine key of the lock on key or, given a transaction,
// of that transaction's verdict.
func AppendLockKey(b, key []byte, verdictOf kv.RequestID) []byte {
	b = appendEscaped(b, lockPrefix, key)
	if verdictOf != (kv.RequestID{}) {
		b = verdictOf.Append(b)
	}
	return b
}

// VersionKey holds one version of key.
func VersionKey(key []byte, stamp kv.Timestamp) []byte {
	return appendSuffix(appendUserKey(make([]byte, 0, len(key)+3+suffixSize), key), stamp)
}

// VersionExtent is the versions of key up to stamp.
func VersionExtent(key []byte, stamp kv.Timestamp) Extent {
	return Extent{VersionKey(key, stamp), appendSuccessor(nil, appendUserKey(nil, key))}
}

// Contains reports whether an engine key lies in e.
func (e Extent) Contains(key []byte) bool {
	return bytes.Compare(e.Lower, key) <= 0 && bytes.Compare(key, e.Upper) < 0
}

func appendUserKey(b, key []byte) []byte { return appendEscaped(b, userPrefix, key) }

func appendEscaped(b []byte, prefix byte, key []byte) []byte {
	b = append(b, prefix)
	for {
		i := bytes.IndexByte(key, 0)
		if i < 0 {
			return append(append(b, key...), 0, keyEnd)
		}
		b = append(append(b, key[:i+1]...), escapedZero)
		key = key[i+1:]
	}
}

// decodeUserKey appends to b the user key that appendUserKey encoded as prefix.
func decodeUserKey(b, prefix []byte) []byte {
	rest := prefix[1 : len(prefix)-2]
	for {
		i := bytes.IndexByte(rest, 0)
		if i < 0 {
			return append(b, rest...)
		}
		b = append(b, rest[:i+1]...)
		rest = rest[i+2:]
	}
}

// wellFormed reports whether a key from elsewhere can be taken apart. It is not empty.
func wellFormed(key []byte) bool {
	switch key[0] {
	case systemPrefix:
		return len(key) >= 2
	case userPrefix:
		escaped, ended := bytes.CutSuffix(key[1:PrefixLen(key)], []byte{0, keyEnd})
		return ended && PrefixLen(key) < len(key) && bytes.Count(escaped, []byte{0}) == bytes.Count(escaped, []byte{0, escapedZero})
	default:
		return true
	}
}

func appendSuffix(b []byte, stamp kv.Timestamp) []byte {
	return append(wire.AppendFixed(wire.AppendFixed(b, ^stamp.Oracle), ^stamp.Logical), suffixSize)
}

func decodeSuffix(key []byte) kv.Timestamp {
	suffix := key[len(key)-suffixSize:]
	return kv.Timestamp{Oracle: kv.OracleTS(^binary.BigEndian.Uint64(suffix)), Logical: ^binary.BigEndian.Uint64(suffix[8:])}
}

// PrefixLen returns the length of an engine key without its timestamp, if any.
func PrefixLen(key []byte) int {
	if n := len(key); n > suffixSize && key[0] == userPrefix && key[n-1] == suffixSize {
		return n - suffixSize
	}
	return len(key)
}

// appendSuccessor appends the least prefix above prefix and all its versions.
func appendSuccessor(b, prefix []byte) []byte {
	b = append(b, prefix...)
	if n := len(prefix); n > 2 && prefix[0] == userPrefix && prefix[n-2] == 0 && prefix[n-1] == keyEnd {
		b[len(b)-1]++
		return b
	}
	return append(b, 0)
}
