package store

import (
	"bytes"
	"encoding/binary"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// This file encodes engine keys. Its functions are pure.
//
// A user key's zero bytes are escaped and 0x00 0x01 is appended, so that no encoded key is a
// prefix of another. The key of an MVCC version then has a suffix: the inverted timestamp, so
// that the newest version sorts first, and a last byte that distinguishes it from a key without
// a timestamp.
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

// AppliedKey returns the key of a replica's applied state, which changes with every entry.
func AppliedKey(id kv.RangeID) []byte { return replicaKey(make([]byte, 0, 10), id, appliedKind) }

// StateKey returns the key of a replica's descriptor and its other seldom-changed metadata.
func StateKey(id kv.RangeID) []byte { return replicaKey(nil, id, stateKind) }

// QuarantineKey returns the key that holds the ID of a replica whose data is known to be wrong.
// The record stays until the replica is rebuilt.
func QuarantineKey(id kv.RangeID) []byte { return replicaKey(nil, id, quarantineKind) }

// ReplicaTombstoneKey returns the key that holds the lowest ID that a new replica of the range
// may have on this node.
func ReplicaTombstoneKey(id kv.RangeID) []byte {
	return wire.AppendFixed([]byte{replicaTombstonePrefix}, id)
}

// NodeKey returns the key of a record that belongs to the node itself.
func NodeKey(name string) []byte { return append([]byte{nodePrefix}, name...) }

// SystemKey returns the key of a record of the system range.
func SystemKey(kind byte, name []byte) []byte { return append([]byte{systemPrefix, kind}, name...) }

// SplitSystemKey undoes SystemKey.
func SplitSystemKey(key []byte) (kind byte, name []byte) { return key[1], key[2:] }

// SystemExtent is all records of the system range.
func SystemExtent() Extent { return prefixExtent(systemPrefix) }

// MetadataExtents is every record that describes the node, its replicas or its cluster.
func MetadataExtents() []Extent {
	return []Extent{prefixExtent(replicaTombstonePrefix), prefixExtent(nodePrefix), prefixExtent(replicaPrefix), SystemExtent()}
}

// ReplicaExtent is a replica's own records and Raft log, but not its data.
func ReplicaExtent(id kv.RangeID) Extent {
	return Extent{replicaKey(nil, id, 0), replicaKey(nil, id, 0xff)}
}

// UserExtent is every version of the keys in span.
func UserExtent(span kv.Span) Extent { return spanExtent(userPrefix, span) }

// LockExtent is the locks and transaction records of the keys in span.
func LockExtent(span kv.Span) Extent { return spanExtent(lockPrefix, span) }

// RangeTombstoneExtent is the range tombstones that start in span.
func RangeTombstoneExtent(span kv.Span) Extent { return spanExtent(rangeTombstonePrefix, span) }

// RangeTombstoneKey returns the key of the range tombstone with a start key and a timestamp.
func RangeTombstoneKey(start []byte, ts kv.Timestamp) []byte {
	return ts.Append(appendEscaped(nil, rangeTombstonePrefix, start))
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
// of that transaction's record.
func AppendLockKey(b, key []byte, recordOf kv.RequestID) []byte {
	b = appendEscaped(b, lockPrefix, key)
	if recordOf != (kv.RequestID{}) {
		b = recordOf.Append(b)
	}
	return b
}

// VersionKey returns the engine key of one version of key.
func VersionKey(key []byte, ts kv.Timestamp) []byte {
	return appendSuffix(appendUserKey(make([]byte, 0, len(key)+3+suffixSize), key), ts)
}

// VersionExtent is the versions of key up to a timestamp.
func VersionExtent(key []byte, ts kv.Timestamp) Extent {
	return Extent{VersionKey(key, ts), appendSuccessor(nil, appendUserKey(nil, key))}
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

// hasVersionLayout reports whether key begins with userPrefix and has a user key's terminator
// just before where a timestamp suffix would begin. It takes constant time.
func hasVersionLayout(key []byte) bool {
	end := len(key) - suffixSize
	return end >= 3 && key[0] == userPrefix && key[end-2] == 0 && key[end-1] == keyEnd
}

// isVersionKey reports whether VersionKey could have returned key.
func isVersionKey(key []byte) bool {
	end := PrefixLen(key)
	return end < len(key) && isEscaped(key[1:end-2])
}

// isEscaped reports whether every zero byte is followed by escapedZero.
func isEscaped(b []byte) bool {
	for {
		i := bytes.IndexByte(b, 0)
		if i < 0 {
			return true
		}
		if i+1 == len(b) || b[i+1] != escapedZero {
			return false
		}
		b = b[i+2:]
	}
}

// wellFormed reports whether a key that another node sent, in one of shardd's own extents, is
// safe to decode. The key must not be empty.
func wellFormed(key []byte) bool {
	switch key[0] {
	case systemPrefix:
		return len(key) >= 2
	case userPrefix:
		return isVersionKey(key)
	default:
		return true
	}
}

// isNodeExtent reports whether e starts as the extents of a shardd node do: at a prefix,
// or at an encoded user key. Another state machine's extent holds keys of any form.
func isNodeExtent(e Extent) bool {
	escaped, ended := bytes.CutSuffix(e.Lower, []byte{0, keyEnd})
	return len(e.Lower) == 1 || (ended && isEscaped(escaped))
}

func appendSuffix(b []byte, ts kv.Timestamp) []byte {
	return append(wire.AppendFixed(wire.AppendFixed(b, ^ts.Oracle), ^ts.Logical), suffixSize)
}

func decodeSuffix(key []byte) kv.Timestamp {
	suffix := key[len(key)-suffixSize:]
	return kv.Timestamp{Oracle: kv.OracleTS(^binary.BigEndian.Uint64(suffix)), Logical: ^binary.BigEndian.Uint64(suffix[8:])}
}

// PrefixLen returns the length of an engine key without its timestamp. Only versions have one.
func PrefixLen(key []byte) int {
	if hasVersionLayout(key) && key[len(key)-1] == suffixSize {
		return len(key) - suffixSize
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
