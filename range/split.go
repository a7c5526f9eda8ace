package ranges

import (
	"bytes"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// A split is one entry, and moves no data:
//
//  1. The leader gets an ID for the right half, and measures the left.
//  2. Applying the entry shrinks the range and writes the right half's state, in
//     one batch. A crash keeps both or neither.
//  3. Each node starts the right half's group, and the leader's campaigns at once.
//
// A replica that a snapshot carries past the split never makes its right half.
// That one is found missing, and gets a snapshot of its own.

// Split cuts a range at Key. With the range's own start as Key, it only marks
// that cut as manual.
type Split struct {
	Generation kv.Generation
	Key        []byte
	Right      kv.RangeID
	LeftBytes  int64
	Manual     bool
}

func (Split) kind() kind { return kindSplit }

func (c Split) apply(b *batch, s *State, e *Effect) error {
	if c.Generation != s.Desc.Generation || !s.Desc.Span.Contains(c.Key) {
		return ErrStale
	}
	left := s.reshape(e)
	if bytes.Equal(c.Key, left.Span.Start) {
		left.Manual = c.Manual
		return nil
	}
	rightDesc := *left
	rightDesc.ID, rightDesc.Span.Start, rightDesc.Manual = c.Right, c.Key, c.Manual
	left.Span.End = c.Key

	right := *s
	right.Desc, right.Applied = &rightDesc, multiraft.Origin
	s.Bytes = min(s.Bytes, c.LeftBytes)
	right.Bytes -= s.Bytes

	// A replica can apply a split late, when its right half has come and gone.
	if self, ok := rightDesc.Members.On(b.node); !ok || self.Replica < Tombstone(b.reader(), c.Right) {
		b.clearSpan(rightDesc.Span)
		return nil
	}
	right.save(b.writer())
	e.Sibling = &right
	return nil
}

// Measure returns the size of the versions in span.
func Measure(v *store.View, span kv.Span) (size int64) {
	for key, ver := range v.History(span) {
		size += ver.Size(key)
	}
	return size
}
