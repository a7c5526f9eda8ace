package ranges

import (
	"bytes"
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/store"
)

// A merge moves no data, so both ranges must be on the same nodes. The left range's leader
// drives it, and the left range's log decides it.
//
//  1. The left logs BeginMerge, after which its span and members cannot change.
//  2. The right logs Freeze, and from then on serves nothing.
//  3. Every node confirms that it has applied both, durably.
//  4. The left logs CommitMerge. Each replica takes over the right's data, and in the same
//     batch gives the right a replica tombstone. A crash may leave the right's own records,
//     which the next start deletes.
//
// To abort, the left logs AbortMerge, the right Unfreeze, and the left EndMerge. A new leader
// that finds a merge under way aborts it. Unfreeze raises the right's generation, so the
// right's descriptor identifies one attempt, and no late message can affect another.

var errTooManyTombstones = errors.New("a merge must wait until the range's deleted spans have been collected")

// Merge is the left range's record of an attempt.
type Merge struct {
	Right   *kv.Descriptor
	Aborted bool
}

// Awaits reports whether the range has begun to absorb the range with the given descriptor.
func (m *Metadata) Awaits(right *kv.Descriptor) bool {
	return m.Merge != nil && sameDescriptor(m.Merge.Right, right)
}

// FrozenAs reports whether the range is frozen, and has the given descriptor.
func (m *Metadata) FrozenAs(desc *kv.Descriptor) bool {
	return m.Frozen && sameDescriptor(m.Desc, desc)
}

func sameDescriptor(a, b *kv.Descriptor) bool { return a.ID == b.ID && a.Generation == b.Generation }

// Mergeable reports whether two ranges are neighbours, and have only voters, on the same nodes.
func Mergeable(left, right *kv.Descriptor) bool {
	neighbours := len(left.Span.End) > 0 && bytes.Equal(left.Span.End, right.Span.Start)
	return neighbours && left.Members.Stable() && right.Members.Stable() &&
		slices.Equal(left.Members.Voters(), right.Members.Voters())
}

// BeginMerge starts an attempt, in the left range.
type BeginMerge struct {
	Generation kv.Generation
	Right      *kv.Descriptor
}

// Kind implements raftcmd.Command.
func (BeginMerge) Kind() raftcmd.Kind { return raftcmd.BeginMerge }

func (c BeginMerge) apply(_ *Batch, s *State, out *Outcome) error {
	if err := s.checkReconfigurable(c.Generation); err != nil {
		return err
	}
	if !Mergeable(s.Desc, c.Right) {
		return ErrStale
	}
	if tooMany(s.RangeTombstones) {
		return errTooManyTombstones
	}
	s.Merge = &Merge{Right: c.Right}
	out.MetadataChanged = true
	return nil
}

// Freeze stops the right range from serving.
type Freeze struct{ Right *kv.Descriptor }

// Kind implements raftcmd.Command.
func (Freeze) Kind() raftcmd.Kind { return raftcmd.Freeze }

func (c Freeze) apply(_ *Batch, s *State, out *Outcome) error {
	switch {
	case !sameDescriptor(s.Desc, c.Right):
		return ErrStale
	case s.Merge != nil:
		return ErrMerging
	case tooMany(s.RangeTombstones):
		return errTooManyTombstones
	}
	s.Frozen = true
	out.MetadataChanged = true
	return nil
}

// CommitMerge makes the left range absorb the right.
type CommitMerge struct{ Right *kv.Descriptor }

// Kind implements raftcmd.Command.
func (CommitMerge) Kind() raftcmd.Kind { return raftcmd.CommitMerge }

func (c CommitMerge) apply(b *Batch, s *State, out *Outcome) error {
	if !s.Awaits(c.Right) || s.Merge.Aborted {
		return ErrStale
	}
	v := b.view()
	right, ok := Load(v, c.Right.ID)
	if !ok || !right.FrozenAs(c.Right) {
		// Other replicas will merge, so this cannot be a refusal. It fails the batch's commit.
		v.Fail(store.StateKey(c.Right.ID), errors.New("the range to be absorbed is not here, or not frozen"))
		return nil
	}
	desc := s.nextDescriptor(out)
	desc.Generation = max(desc.Generation, right.Desc.Generation+1)
	desc.Span.End = right.Desc.Span.End

	s.Merge = nil
	s.GCThreshold = s.GCThreshold.max(right.GCThreshold)
	s.MinStartTS = max(s.MinStartTS, right.MinStartTS)
	s.SizeEstimated = s.SizeEstimated || right.SizeEstimated
	s.Bytes += right.Bytes
	s.GarbageBytes += right.GarbageBytes
	s.MaxWriteTS = s.MaxWriteTS.Max(right.MaxWriteTS)
	s.RangeTombstones = s.RangeTombstones.Join(right.RangeTombstones)
	s.CacheGeneration = b.rows.NewGeneration()
	if right.Locked {
		s.SetLocks(mvcc.LoadLocks(v, desc.Span))
	}
	SetMinReplicaID(b.Writer(), right.Desc.ID, Gone)
	out.Absorbed = right.Desc.ID
	return nil
}

// AbortMerge decides, in the left range, that an attempt will never commit.
type AbortMerge struct{ Right *kv.Descriptor }

// Kind implements raftcmd.Command.
func (AbortMerge) Kind() raftcmd.Kind { return raftcmd.AbortMerge }

func (c AbortMerge) apply(_ *Batch, s *State, out *Outcome) error {
	if !s.Awaits(c.Right) {
		return ErrStale
	}
	s.Merge = &Merge{Right: s.Merge.Right, Aborted: true}
	out.MetadataChanged = true
	return nil
}

// Unfreeze ends an aborted attempt for the right range, whether or not it was frozen.
type Unfreeze struct{ Right *kv.Descriptor }

// Kind implements raftcmd.Command.
func (Unfreeze) Kind() raftcmd.Kind { return raftcmd.Unfreeze }

func (c Unfreeze) apply(_ *Batch, s *State, out *Outcome) error {
	if sameDescriptor(s.Desc, c.Right) {
		s.nextDescriptor(out)
		s.Frozen = false
	}
	return nil
}

// EndMerge ends an aborted attempt for the left range.
type EndMerge struct{ Right *kv.Descriptor }

// Kind implements raftcmd.Command.
func (EndMerge) Kind() raftcmd.Kind { return raftcmd.EndMerge }

func (c EndMerge) apply(_ *Batch, s *State, out *Outcome) error {
	if s.Awaits(c.Right) && s.Merge.Aborted {
		s.Merge = nil
		out.MetadataChanged = true
	}
	return nil
}
