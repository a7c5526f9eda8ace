package ranges

import (
	"bytes"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/raftcmd"
)

// A split is one entry, and moves no data:
//
//  1. The leader gets an ID for the right half, and measures the left.
//  2. Applying the entry shrinks the range and writes the right half's state, in
//     one batch. A crash keeps both or neither.
//  3. Each node starts the right half's Raft group. The old leader's node campaigns at once.
//  4. Anything written after the measurement is counted as the right half's. If there was
//     such a write, both sizes are estimates until each half's leader has counted again.
//
// A replica that a snapshot carries past the split never creates its right half. That
// half's leader finds the replica missing, and sends it a snapshot of its own.

// Split splits a range at Key. If Key is the range's own start, it only sets whether that
// boundary is manual.
type Split struct {
	Generation kv.Generation
	Key        []byte
	Right      kv.RangeID
	LeftBytes  int64
	Manual     bool
	// Measured is an entry that had been applied when LeftBytes was measured.
	Measured kv.Index
}

// Kind implements raftcmd.Command.
func (Split) Kind() raftcmd.Kind { return raftcmd.Split }

func (c Split) apply(b *Batch, s *State, out *Outcome) error {
	if err := s.checkReconfigurable(c.Generation); err != nil {
		return err
	}
	if !s.Desc.Span.Contains(c.Key) {
		return ErrStale
	}
	leftDesc := s.nextDescriptor(out)
	if bytes.Equal(c.Key, leftDesc.Span.Start) {
		leftDesc.Manual = c.Manual
		return nil
	}
	rightDesc := *leftDesc
	rightDesc.ID = c.Right
	rightDesc.Span.Start = c.Key
	rightDesc.Manual = c.Manual
	leftDesc.Span.End = c.Key

	if s.Applied.Index != c.Measured+1 {
		s.SizeEstimated = true
	}
	right := *s
	right.Desc = &rightDesc
	right.Applied = kv.InitialPosition
	s.Bytes = min(s.Bytes, c.LeftBytes)
	right.Bytes -= s.Bytes

	// A range tombstone may cross the split key, so each half stores its own part anew.
	s.RangeTombstones.Delete(b.Writer())
	for _, half := range []*State{s, &right} {
		half.RangeTombstones = half.RangeTombstones.Clip(half.Desc.Span)
		half.RangeTombstones.Save(b.Writer())
		half.SetLocks(half.Locks.Clip(half.Desc.Span))
		// The garbage could be in either half. Even one that seems empty keeps a byte of it.
		half.GarbageBytes = min(half.GarbageBytes, half.Bytes+1)
	}

	// A replica can apply a split so late that the right half's replica on this node has
	// already been created by a snapshot and removed again. It must not come back.
	self, isMember := rightDesc.Members.On(b.node)
	if !isMember || self.Replica < MinReplicaID(b.view(), c.Right) {
		ClearSpan(b.Writer(), rightDesc.Span)
		return nil
	}
	right.Save(b.Writer())
	out.Sibling = &right
	return nil
}
