package kv

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base/wire"
)

// Mutation is a transaction's write of one key.
type Mutation struct {
	Key   []byte
	Value []byte // nil deletes
	// Read is set if the transaction read the key, which then must not have changed.
	Read bool
	Op   MutationOp
	// Expiry is when the key expires.
	Expiry Expiry
}

// MutationOp says how a mutation's value is applied. The numbers are stored in Raft logs.
type MutationOp uint8

// The ways to apply a value.
const (
	MutationSet       MutationOp = iota // the value replaces the key's
	MutationInsert                      // the same, and the key must have no value
	MutationIncrement                   // the value is a counter, which is added to the key's
	mutationOps
)

// Over returns the key's value after the mutation, given its value before. Nil is no value.
func (m *Mutation) Over(old []byte) ([]byte, error) {
	if m.Op != MutationIncrement {
		return m.Value, nil
	}
	delta, err := parseCounter(m.Key, m.Value)
	if err != nil {
		return nil, err
	}
	return AddToCounter(m.Key, old, delta)
}

// Size is about the length of the mutation's encoding.
func (m *Mutation) Size() int { return len(m.Key) + len(m.Value) + 8 }

// Priority orders the transactions that have claimed keys, and the writes that wait
// for them: the lower goes first. Zero is no priority, and goes last.
type Priority uint64

// TxnStep is the body of a write that belongs to a transaction. Each kind of write
// uses only some of it.
type TxnStep struct {
	// ReadTS is the timestamp of the transaction's reads, or zero if it made none.
	ReadTS OracleTS
	// StartTS is a timestamp fetched before the transaction's first prewrite was sent.
	StartTS OracleTS
	// CommitTS is the timestamp of the transaction's versions, or zero if it has not committed.
	CommitTS Timestamp
	// Primary is the written key whose range decides whether the transaction commits.
	Primary []byte
	// Spans is the read set in a OnePhaseCommit. In a Commit, a LastAgentCommit or a ResolveLocks,
	// it covers the transaction's locks. It has one span for each key to pin in a PinLocks, and for
	// each key of the transaction in the AsyncPrewrite of its primary.
	Spans Spans
	// Mutations is in key order.
	Mutations []Mutation
	// ResolvedRecords names the records of other transactions that have no locks left. Any step
	// may carry them to their range, which drops them.
	ResolvedRecords []TxnRecordID
}

// TxnRecordID names the record of a transaction's commit.
type TxnRecordID struct {
	Primary []byte
	Txn     RequestID
}

// maxStepSize is large enough for the largest value, and small enough for one frame.
const maxStepSize = 2 * MaxValueSize

// Encode returns s in a buffer of its own.
func (s *TxnStep) Encode() []byte {
	size := 96 + len(s.Primary) + s.Spans.Size()
	for i := range s.Mutations {
		size += s.Mutations[i].Size()
	}
	b := make([]byte, 0, size)
	b = wire.AppendUint(b, s.ReadTS)
	b = wire.AppendUint(b, s.StartTS)
	b = wire.AppendUint(b, s.CommitTS.Oracle)
	b = wire.AppendBytes(b, s.Primary)
	b = s.Spans.Append(b)
	b = wire.AppendUint(b, uint64(len(s.Mutations)))
	for _, m := range s.Mutations {
		b = wire.AppendBytes(b, m.Key)
		b = wire.AppendBytes(b, m.Value)
		b = wire.AppendBool(b, m.Read)
		b = append(b, byte(m.Op)|m.Expiry.flag())
		b = m.Expiry.append(b)
	}
	b = wire.AppendUint(b, uint64(len(s.ResolvedRecords)))
	for _, record := range s.ResolvedRecords {
		b = wire.AppendBytes(b, record.Primary)
		b = record.Txn.Append(b)
	}
	return AppendCommitLogical(b, s.CommitTS)
}

// AppendCommitLogical ends an encoding with the logical part of a commit timestamp. Only a
// last agent or an async commit gives it one, and zero is left out, as it is in format 1.
func AppendCommitLogical(b []byte, commitTS Timestamp) []byte {
	if commitTS.Logical == 0 {
		return b
	}
	return wire.AppendUint(b, commitTS.Logical)
}

// maxCommitLogical leaves a range that takes on a commit timestamp room to count on from it.
const maxCommitLogical = 1 << 62

// ReadCommitLogical undoes AppendCommitLogical, and returns the whole commit timestamp.
func ReadCommitLogical(r *wire.Reader, commitTS Timestamp) Timestamp {
	if commitTS.Oracle != 0 && r.More() {
		commitTS.Logical = r.Uint()
		if commitTS.Logical == 0 || commitTS.Logical > maxCommitLogical {
			r.Fail()
		}
	}
	return commitTS
}

// DecodeTxnStep returns the step of w, whose bytes it aliases, or says what is wrong with it.
func DecodeTxnStep(w *Write) (s TxnStep, err error) {
	if len(w.Value) > maxStepSize {
		return s, fmt.Errorf("%w: one step of a transaction has %d bytes and the limit is %d", ErrTooLarge, len(w.Value), maxStepSize)
	}
	r := wire.NewReader(w.Value)
	s = TxnStep{ReadTS: OracleTS(r.Uint()), StartTS: OracleTS(r.Uint()), CommitTS: OracleTS(r.Uint()).Timestamp(), Primary: r.Bytes(), Spans: ReadSpans(r)}
	count := r.Count(5)
	s.Mutations = slices.Grow(s.Mutations, count)
	for i := range count {
		m := Mutation{Key: r.Bytes(), Value: r.Bytes(), Read: r.Bool()}
		op := r.Byte()
		m.Op, m.Expiry = MutationOp(op&^expiryFlag), readExpiry(r, op)
		if err := cmp.Or(CheckKey(m.Key), CheckValue(m.Key, m.Value), m.Expiry.check()); err != nil {
			return s, err
		}
		if m.Op >= mutationOps || i > 0 && bytes.Compare(s.Mutations[i-1].Key, m.Key) >= 0 {
			r.Fail()
		}
		s.Mutations = append(s.Mutations, m)
	}
	count = r.Count(10)
	s.ResolvedRecords = slices.Grow(s.ResolvedRecords, count)
	for range count {
		s.ResolvedRecords = append(s.ResolvedRecords, TxnRecordID{Primary: r.Bytes(), Txn: ReadRequestID(r)})
	}
	s.CommitTS = ReadCommitLogical(r, s.CommitTS)
	if r.Err() != nil || w.ID == (RequestID{}) || !s.validFor(w) {
		return s, fmt.Errorf("%w: a transaction's step of kind %d is malformed", ErrInvalid, w.Kind)
	}
	return s, nil
}

// validFor reports whether s has the fields that w's kind needs, and agrees with w's key.
func (s *TxnStep) validFor(w *Write) bool {
	switch w.Kind {
	case OnePhaseCommit, LastAgentCommit:
		return s.startsAt(w.Key)
	case Prewrite:
		return s.startsAt(w.Key) && CheckKey(s.Primary) == nil
	case AsyncPrewrite, DemotedPrewrite:
		writesPrimary := slices.ContainsFunc(s.Mutations, func(m Mutation) bool { return bytes.Equal(m.Key, s.Primary) })
		return s.startsAt(w.Key) && CheckKey(s.Primary) == nil && s.spansArePoints() && (!writesPrimary || s.Spans.Contains(s.Primary))
	case PinLocks:
		return s.spansArePoints() && s.Spans.Contains(w.Key)
	case Commit:
		return s.CommitTS.Oracle != 0 && s.Spans.Contains(w.Key)
	default:
		return true
	}
}

func (s *TxnStep) startsAt(key []byte) bool {
	return len(s.Mutations) > 0 && bytes.Equal(s.Mutations[0].Key, key)
}

func (s *TxnStep) spansArePoints() bool {
	return !slices.ContainsFunc(s.Spans, func(span Span) bool { return !span.IsPoint() })
}

// UnresolvedTxn is a transaction that has locks left.
type UnresolvedTxn struct {
	Txn     RequestID
	Primary []byte
	StartTS OracleTS
	// CommitTS is set if it has committed, and Spans then holds all of its locks.
	CommitTS Timestamp
	Spans    Spans
}
