package ranges

import (
	"bytes"
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// A merge moves no data: both ranges must be on the same nodes. The left one's
// leader drives it, and its log holds the verdict.
//
//  1. The left logs BeginMerge, which holds its span and members still.
//  2. The right logs Freeze, and from then on serves nothing.
//  3. Every node confirms that it has applied both, durably.
//  4. The left logs CommitMerge. Each replica takes over the right's data, and in
//     the same batch gives it a tombstone. A crash may leave the right's records,
//     which the next start deletes.
//
// Otherwise the left logs AbortMerge, the right Thaw, and the left EndMerge. A new
// leader that finds a merge under way does that. Thaw raises the right's generation,
// so its descriptor names one attempt, and no late message can touch another.

var errCrowded = errors.New("a merge must wait until the range's deleted spans have been collected")

// Merge is the left range's record of an attempt.
type Merge struct {
	Right   *kv.Descriptor
	Aborted bool
}

// Awaits reports whether the range has begun to absorb the one with a descriptor.
func (s *Metadata) Awaits(right *kv.Descriptor) bool {
	return s.Merge != nil && same(s.Merge.Right, right)
}

// FrozenAs reports whether the range is frozen with a descriptor.
func (s *Metadata) FrozenAs(desc *kv.Descriptor) bool { return s.Frozen && same(s.Desc, desc) }

func same(a, b *kv.Descriptor) bool { return a.ID == b.ID && a.Generation == b.Generation }

// Mergeable reports whether two ranges are neighbours, at rest on the same nodes.
func Mergeable(left, right *kv.Descriptor) bool {
	return len(left.Span.End) > 0 && bytes.Equal(left.Span.End, right.Span.Start) &&
		left.Members.Stable() && right.Members.Stable() && slices.Equal(left.Members.Voters(), right.Members.Voters())
}

// BeginMerge starts an attempt.
type BeginMerge struct {
	Generation kv.Generation
	Right      *kv.Descriptor
}

func (BeginMerge) kind() kind { return kindBeginMerge }

func (c BeginMerge) apply(_ *batch, s *State, e *Effect) error {
	if err := s.pliable(c.Generation); err != nil {
		return err
	}
	if !Mergeable(s.Desc, c.Right) {
		return ErrStale
	}
	if s.RangeTombstones.crowded() {
		return errCrowded
	}
	s.Merge, e.MetadataChanged = &Merge{Right: c.Right}, true
	return nil
}

// Freeze stops the right range.
type Freeze struct{ Right *kv.Descriptor }

func (Freeze) kind() kind { return kindFreeze }

func (c Freeze) apply(_ *batch, s *State, e *Effect) error {
	switch {
	case !same(s.Desc, c.Right):
		return ErrStale
	case s.Merge != nil:
		return ErrMerging
	case s.RangeTombstones.crowded():
		return errCrowded
	}
	s.Frozen, e.MetadataChanged = true, true
	return nil
}

// CommitMerge is the verdict for an attempt.
type CommitMerge struct{ Right *kv.Descriptor }

func (CommitMerge) kind() kind { return kindCommitMerge }

func (c CommitMerge) apply(b *batch, s *State, e *Effect) error {
	if !s.Awaits(c.Right) || s.Merge.Aborted {
		return ErrStale
	}
	v := b.reader()
	right, ok := Load(v, c.Right.ID)
	if !ok || !right.FrozenAs(c.Right) {
		v.Fail(store.StateKey(c.Right.ID), errors.New("the range to be absorbed is not here, or not frozen"))
		return nil
	}
	desc := s.reshape(e)
	desc.Generation, desc.Span.End = max(desc.Generation, right.Desc.Generation+1), right.Desc.Span.End
	s.Merge, s.RangeTombstones = nil, s.RangeTombstones.join(right.RangeTombstones)
	s.GCThreshold, s.MinStartTS, s.SizeEstimated = s.GCThreshold.max(right.GCThreshold), max(s.MinStartTS, right.MinStartTS), s.SizeEstimated || right.SizeEstimated
	s.Bytes, s.GarbageBytes, s.MaxWriteTS = s.Bytes+right.Bytes, s.GarbageBytes+right.GarbageBytes, s.MaxWriteTS.Max(right.MaxWriteTS)
	s.CacheGeneration = b.rows.NewGeneration()
	if right.Locked {
		s.loadLocks(v)
	}
	store.Save(b.writer(), store.ReplicaTombstoneKey(right.Desc.ID), new(Gone))
	e.Absorbed = right.Desc.ID
	return nil
}

// AbortMerge is the verdict against an attempt.
type AbortMerge struct{ Right *kv.Descriptor }

func (AbortMerge) kind() kind { return kindAbortMerge }

func (c AbortMerge) apply(_ *batch, s *State, e *Effect) error {
	if !s.Awaits(c.Right) {
		return ErrStale
	}
	s.Merge, e.MetadataChanged = &Merge{Right: s.Merge.Right, Aborted: true}, true
	return nil
}

// Unfreeze ends an aborted attempt for the right range, frozen or not.
type Unfreeze struct{ Right *kv.Descriptor }

func (Unfreeze) kind() kind { return kindThaw }

func (c Unfreeze) apply(_ *batch, s *State, e *Effect) error {
	if same(s.Desc, c.Right) {
		s.reshape(e)
		s.Frozen = false
	}
	return nil
}

// EndMerge ends an aborted attempt for the left range.
type EndMerge struct{ Right *kv.Descriptor }

func (EndMerge) kind() kind { return kindEndMerge }

func (c EndMerge) apply(_ *batch, s *State, e *Effect) error {
	if s.Awaits(c.Right) && s.Merge.Aborted {
		s.Merge, e.MetadataChanged = nil, true
	}
	return nil
}
