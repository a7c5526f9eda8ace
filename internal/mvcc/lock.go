package mvcc

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// Lock is a prewritten value, which waits for its transaction to commit or abort.
//
// With a CommitTS it is instead a transaction record: it says that Txn has committed, is
// kept at that transaction's primary key, and locks nothing.
type Lock struct {
	Key []byte
	Txn kv.RequestID

	// These fields are set in a lock.

	Kind LockKind
	// TS is when the lock was taken. Its transaction commits above it, or if async perhaps at it.
	TS      kv.Timestamp
	StartTS kv.OracleTS
	Primary []byte
	Value   []byte // nil deletes the key
	// Deadline is when the value expires. An ordinary lock stores it only if it is set.
	Deadline kv.WallTime

	// These fields are set in a transaction record.

	CommitTS kv.Timestamp
	// Spans is where the transaction may still have locks. The primary lock of an async commit
	// has it too, with one span for each key.
	Spans kv.Spans
}

// LockKind says whether a lock counts towards an async commit. The numbers are stored.
type LockKind uint8

// The kinds of lock. An async lock may become one of the others, which never change.
const (
	OrdinaryLock LockKind = iota
	AsyncLock
	PinnedLock // an async lock that a resolver has counted
)

// IsAsync reports whether l counts towards an async commit. A nil lock does not.
func (l *Lock) IsAsync() bool { return l != nil && l.Kind != OrdinaryLock }

// IsTxnRecord reports whether l is a transaction record.
func (l *Lock) IsTxnRecord() bool { return !l.CommitTS.IsZero() }

// Blocks reports whether a read at a timestamp must wait for the lock to be resolved.
// A nil lock blocks nothing.
func (l *Lock) Blocks(at kv.Timestamp) bool { return l != nil && !l.IsTxnRecord() && l.TS.Less(at) }

// Append encodes l after b, as it is stored.
func (l *Lock) Append(b []byte) []byte {
	b = wire.AppendBytes(b, l.Key)
	b = l.Txn.Append(b)
	b = l.TS.Append(b)
	b = wire.AppendUint(b, l.StartTS)
	b = wire.AppendBytes(b, l.Primary)
	b = wire.AppendBytes(b, l.Value)
	b = wire.AppendUint(b, l.CommitTS.Oracle)
	b = l.Spans.Append(b)
	switch {
	case l.IsAsync():
		return append(wire.AppendUint(b, l.Deadline), byte(l.Kind))
	case l.Deadline != 0:
		return wire.AppendUint(b, l.Deadline)
	default:
		return kv.AppendCommitLogical(b, l.CommitTS)
	}
}

// readLock decodes a lock whose bytes alias r's.
func readLock(r *wire.Reader) *Lock {
	l := &Lock{
		Key:      r.Bytes(),
		Txn:      kv.ReadRequestID(r),
		TS:       kv.ReadTimestamp(r),
		StartTS:  kv.OracleTS(r.Uint()),
		Primary:  r.Bytes(),
		Value:    r.Bytes(),
		CommitTS: kv.OracleTS(r.Uint()).Timestamp(),
		Spans:    kv.ReadSpans(r),
	}
	l.CommitTS = kv.ReadCommitLogical(r, l.CommitTS)
	if !l.IsTxnRecord() && r.More() {
		l.Deadline = kv.WallTime(r.Uint())
		if r.More() {
			l.Kind = LockKind(r.Byte())
		}
	}
	return l
}
