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
	// Insert is set if the key must have no value.
	Insert bool
}

// Size is about the length of the mutation's encoding.
func (m *Mutation) Size() int { return len(m.Key) + len(m.Value) + 8 }

// Priority orders the transactions that have claimed keys, and the writes that wait
// for them: the lower goes first. Zero is no rank, and goes last.
type Priority uint64

// TxnStep is the body of a write that belongs to a transaction. Each kind of write
// uses only some of it.
type TxnStep struct {
	// ReadTS is the tick of the transaction's reads, or zero if it made none.
	ReadTS OracleTS
	// StartTS is a tick fetched before any of its locks was asked for.
	StartTS OracleTS
	// CommitTS is its verdict: the tick of its versions, or zero for none.
	CommitTS OracleTS
	// Primary is the written key whose range gives the verdict.
	Primary []byte
	// Spans is what a Commit read, or where the locks of a Decide or Resolve are.
	Spans Spans
	// Mutations is in key order.
	Mutations []Mutation
	// ResolvedRecords is verdicts of other transactions, which any step may carry to their range.
	ResolvedRecords []TxnRecordID
}

// TxnRecordID names the record of a transaction's commit.
type TxnRecordID struct {
	Primary []byte
	Txn     RequestID
}

// maxStepSize leaves room for the largest value, and keeps within one frame.
const maxStepSize = 2 * MaxValueSize

// Encode returns s in a buffer of its own.
func (s *TxnStep) Encode() []byte {
	size := 96 + len(s.Primary) + s.Spans.Size()
	for i := range s.Mutations {
		size += s.Mutations[i].Size()
	}
	b := wire.AppendUint(wire.AppendUint(wire.AppendUint(make([]byte, 0, size), s.ReadTS), s.StartTS), s.CommitTS)
	b = s.Spans.Append(wire.AppendBytes(b, s.Primary))
	b = wire.AppendUint(b, uint64(len(s.Mutations)))
	for _, m := range s.Mutations {
		b = wire.AppendBool(wire.AppendBool(wire.AppendBytes(wire.AppendBytes(b, m.Key), m.Value), m.Read), m.Insert)
	}
	b = wire.AppendUint(b, uint64(len(s.ResolvedRecords)))
	for _, v := range s.ResolvedRecords {
		b = v.Txn.Append(wire.AppendBytes(b, v.Primary))
	}
	return b
}

// DecodeTxnStep returns the step of w, whose bytes it aliases, or says what is wrong with it.
func DecodeTxnStep(w *Write) (s TxnStep, err error) {
	if len(w.Value) > maxStepSize {
		return s, fmt.Errorf("%w: one step of a transaction has %d bytes and the limit is %d", ErrTooLarge, len(w.Value), maxStepSize)
	}
	r := wire.NewReader(w.Value)
	s = TxnStep{ReadTS: OracleTS(r.Uint()), StartTS: OracleTS(r.Uint()), CommitTS: OracleTS(r.Uint()), Primary: r.Bytes(), Spans: ReadSpans(r)}
	count := r.Count(5)
	s.Mutations = slices.Grow(s.Mutations, count)
	for i := range count {
		m := Mutation{Key: r.Bytes(), Value: r.Bytes(), Read: r.Bool(), Insert: r.Bool()}
		if err := cmp.Or(CheckKey(m.Key), CheckValue(m.Key, m.Value)); err != nil {
			return s, err
		}
		if i > 0 && bytes.Compare(s.Mutations[i-1].Key, m.Key) >= 0 {
			r.Fail()
		}
		s.Mutations = append(s.Mutations, m)
	}
	count = r.Count(10)
	s.ResolvedRecords = slices.Grow(s.ResolvedRecords, count)
	for range count {
		s.ResolvedRecords = append(s.ResolvedRecords, TxnRecordID{r.Bytes(), ReadRequestID(r)})
	}
	if r.Err() != nil || w.ID == (RequestID{}) || !s.suits(w) {
		return s, fmt.Errorf("%w: a transaction's step of kind %d is malformed", ErrInvalid, w.Kind)
	}
	return s, nil
}

func (s *TxnStep) suits(w *Write) bool {
	switch w.Kind {
	case OnePhaseCommit, Prewrite:
		return len(s.Mutations) > 0 && bytes.Equal(s.Mutations[0].Key, w.Key) && (w.Kind == OnePhaseCommit || CheckKey(s.Primary) == nil)
	case Commit:
		return s.CommitTS != 0 && s.Spans.Contains(w.Key)
	default:
		return true
	}
}
