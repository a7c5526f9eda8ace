package ranges

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
)

// ErrStale refuses a command that was made for an earlier state of its range.
var ErrStale = errors.New("the range has changed")

// ErrMerging refuses what has to wait for a merge to end.
var ErrMerging = errors.New("the range is being merged")

// State is all of a replica but its versions. What it points to is never changed in place,
// so a copy is a consistent picture of the replica as of one entry.
type State struct {
	Metadata
	AppliedState
	// Locks and RangeTombstones index records that are stored beside the versions. A
	// snapshot carries those records, so the indexes are not encoded.
	Locks           mvcc.Locks           `codec:"-"`
	RangeTombstones mvcc.RangeTombstones `codec:"-"`
	// CacheGeneration is that of the range's records in this node's row cache. It is set
	// only in states that come from the apply goroutine.
	CacheGeneration rowcache.Generation `codec:"-"`
}

// Metadata is the part of the state that seldom changes.
type Metadata struct {
	Desc *kv.Descriptor
	// Merge is set while the range is trying to absorb its right neighbour.
	Merge *Merge
	// Frozen is set while its left neighbour is trying to absorb it.
	Frozen bool
	// Format1RangeTombstones is where storage format 1 kept range tombstones. It is nil
	// once the directory has been upgraded.
	Format1RangeTombstones []mvcc.RangeTombstone
	// GCThreshold is how far garbage may have been collected.
	GCThreshold AgeMark
	// MinStartTS is the lowest start timestamp of a transaction that may still prewrite here.
	MinStartTS kv.OracleTS
	// SizeEstimated is set by a split that raced with writes, and cleared when a GC pass
	// has counted Bytes again.
	SizeEstimated bool
}

// AppliedState is the part of the state that changes with every entry. It is written
// in the same batch as that entry's effects.
type AppliedState struct {
	Applied kv.Position
	// Bytes is the size of all versions. It is exact unless SizeEstimated is set.
	Bytes int64
	// MaxWriteTS is the highest timestamp of any version or lock written.
	MaxWriteTS kv.Timestamp
	// GarbageBytes is about how many of Bytes may be garbage.
	GarbageBytes int64
	// Locked is set if the range has any lock or transaction record. Otherwise Load need
	// not look for them.
	Locked bool
}

// NewState returns the state of an empty range whose log has yet to begin.
func NewState(desc *kv.Descriptor) State {
	return State{Metadata: Metadata{Desc: desc}, AppliedState: AppliedState{Applied: kv.InitialPosition}}
}

// CheckServing refuses a request that was made for another generation of the descriptor,
// or for a range that is now frozen.
func (m *Metadata) CheckServing(generation kv.Generation) error {
	switch {
	case generation != m.Desc.Generation:
		return ErrStale
	case m.Frozen:
		return ErrMerging
	default:
		return nil
	}
}

// checkReconfigurable is CheckServing for a command that would change the range's span or
// members, which must stay as they are during a merge.
func (m *Metadata) checkReconfigurable(generation kv.Generation) error {
	if m.Merge != nil {
		return ErrMerging
	}
	return m.CheckServing(generation)
}

// CheckReadable refuses a read timestamp whose versions may have been collected. Zero
// stands for the present.
func (m *Metadata) CheckReadable(at kv.OracleTS) error {
	if at != 0 && at < m.GCThreshold.OracleTS {
		return fmt.Errorf("%w: %v has collected versions that the reader needs, which was silent for longer than the history setting; start again",
			kv.ErrTooOld, m.Desc)
	}
	return nil
}

// nextDescriptor replaces the descriptor with a copy of the next generation, and returns
// that for the caller to edit.
func (m *Metadata) nextDescriptor(out *Outcome) *kv.Descriptor {
	next := *m.Desc
	next.Generation++
	m.Desc = &next
	out.MetadataChanged = true
	return &next
}

// SetLocks replaces the range's locks, and keeps Locked in step.
func (s *State) SetLocks(locks mvcc.Locks) {
	s.Locks = locks
	s.Locked = !locks.Empty()
}
