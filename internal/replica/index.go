package replica

import (
	"bytes"
	"slices"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// index finds a node's replicas by ID and by key. It is the one owner of the node's
// keyspace: no two of its replicas and reservations share a key.
type index struct {
	byID    map[kv.RangeID]*replica
	inOrder btree.Map[kv.RangeID, *replica]
	// byStart has the replicas of user ranges, by their first key.
	byStart btree.Map[string, *replica]
	// reserved has the descriptors of the replicas that are being received or recovered.
	reserved []*kv.Descriptor
}

func newIndex() *index { return &index{byID: map[kv.RangeID]*replica{}} }

func (x *index) add(r *replica) {
	x.byID[r.id] = r
	x.inOrder.Set(r.id, r)
	if r.id != kv.SystemRange {
		x.byStart.Set(string(r.state.Desc.Span.Start), r)
	}
}

func (x *index) delete(r *replica) {
	delete(x.byID, r.id)
	x.inOrder.Delete(r.id)
	x.releaseSpan(r)
}

// releaseSpan lets another replica have r's keys, while r can still be found by its ID.
func (x *index) releaseSpan(r *replica) {
	start := string(r.state.Desc.Span.Start)
	if holder, _ := x.byStart.Get(start); holder == r {
		x.byStart.Delete(start)
	}
}

// all yields the replicas in order of range ID.
func (x *index) all(yield func(*replica) bool) {
	x.inOrder.Scan(func(_ kv.RangeID, r *replica) bool { return yield(r) })
}

// holder returns the replica that holds a target's key, if one is here.
func (x *index) holder(target api.Target) (found *replica) {
	visit := func(_ string, r *replica) bool {
		span := r.state.Desc.Span
		if target.In(span) {
			found = r
		}
		// The keys before a range's start belong to the next one down.
		return target.Before && bytes.Equal(span.Start, target.Key)
	}
	if target.Before && len(target.Key) == 0 {
		x.byStart.Reverse(visit)
	} else {
		x.byStart.Descend(string(target.Key), visit)
	}
	return found
}

// overlapping returns the replicas of other ranges that hold any of desc's keys.
func (x *index) overlapping(desc *kv.Descriptor) (found []*replica) {
	if desc.ID == kv.SystemRange {
		return nil
	}
	from := desc.Span.Start
	if r := x.holder(api.Target{Key: from}); r != nil {
		from = r.state.Desc.Span.Start
	}
	x.byStart.Ascend(string(from), func(_ string, r *replica) bool {
		overlaps := r.state.Desc.Span.Overlaps(desc.Span)
		if overlaps && r.id != desc.ID {
			found = append(found, r)
		}
		return overlaps
	})
	return found
}

// beingAbsorbed reports whether r's left neighbour here may yet absorb it, and so needs its data.
func (x *index) beingAbsorbed(r *replica) bool {
	start := r.state.Desc.Span.Start
	if len(start) == 0 {
		return false
	}
	left := x.holder(api.Target{Key: start, Before: true})
	return left != nil && left.state.Awaits(r.state.Desc)
}

// betweenManualSplits reports whether users have split the range off on both sides, so
// that it will not merge however cold it is.
func (x *index) betweenManualSplits(r *replica) bool {
	desc := r.state.Desc
	right, _ := x.byStart.Get(string(desc.Span.End))
	return desc.Manual && right != nil && right.state.Desc.Manual
}

// isReserved reports whether a reservation has desc's range, or any of its keys.
func (x *index) isReserved(desc *kv.Descriptor) bool {
	return slices.ContainsFunc(x.reserved, func(other *kv.Descriptor) bool {
		bothUser := other.ID != kv.SystemRange && desc.ID != kv.SystemRange
		return other.ID == desc.ID || (bothUser && other.Span.Overlaps(desc.Span))
	})
}

func (x *index) reserve(descs ...*kv.Descriptor) { x.reserved = append(x.reserved, descs...) }

func (x *index) unreserve(descs ...*kv.Descriptor) {
	x.reserved = slices.DeleteFunc(x.reserved, func(desc *kv.Descriptor) bool { return slices.Contains(descs, desc) })
}
