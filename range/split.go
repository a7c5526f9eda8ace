package ranges

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// A split is one entry, and moves no data:
//
//  1. The leader gets an ID for the right half, and measures the left.
//  2. Applying the entry shrinks the range and writes the right half's state, in
//     one batch. A crash keeps both or neither.
//  3. Each node starts the right half's group, and the leader's campaigns at once.
//  4. What was written after the measuring is put down to the right half, so if
//     anything was, each half's leader counts it again.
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
	// Measured is an entry that had been applied when LeftBytes was measured.
	Measured kv.Index
}

func (Split) kind() kind { return kindSplit }

func (c Split) apply(b *batch, s *State, e *Effect) error {
	if err := s.pliable(c.Generation); err != nil {
		return err
	}
	if !s.Desc.Span.Contains(c.Key) {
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

	s.SizeEstimated = s.SizeEstimated || s.Applied.Index != c.Measured+1
	right := *s
	right.Desc, right.Applied = &rightDesc, multiraft.InitialPosition
	s.Bytes = min(s.Bytes, c.LeftBytes)
	right.Bytes -= s.Bytes
	whole := s.RangeTombstones
	for _, half := range []*State{s, &right} {
		half.RangeTombstones, half.GarbageBytes = half.RangeTombstones.keep(half.Desc.Span, kv.Timestamp{}), min(half.GarbageBytes, half.Bytes+1)
		if half.Locked {
			half.trimLocks()
		}
	}
	whole.replace(b.writer(), s.RangeTombstones, right.RangeTombstones)

	// A replica can apply a split late, when its right half has come and gone.
	if self, ok := rightDesc.Members.On(b.node); !ok || self.Replica < MinReplicaID(b.reader(), c.Right) {
		for _, extent := range spanExtents(rightDesc.Span) {
			b.writer().Clear(extent)
		}
		return nil
	}
	right.save(b.writer())
	e.Sibling = &right
	return nil
}

// Measure returns the size of the versions in span.
func Measure(v *store.View, span kv.Span) (size int64) {
	for _, ver := range v.VersionInfos(span) {
		size += ver.Size
	}
	return size
}

// slice is a run of whole keys of a range.
type slice struct {
	start          []byte
	before         int64 // the size of all earlier slices
	oldest, newest kv.Timestamp
}

const slicesPerRange = 64

// SplitPoint is where to split a range.
type SplitPoint struct {
	Key       []byte
	LeftBytes int64
}

// FindSplitKey returns a cut for a range that has outgrown a limit. It is in the middle,
// unless the keys were written in order: then the part left behind will grow no
// more, so it is left three quarters full. A range of one key has no cut.
func FindSplitKey(v *store.View, s *State, limit int64) (cut SplitPoint, ok bool) {
	var (
		parts []slice
		total int64
		last  []byte
	)
	for key, ver := range v.VersionInfos(s.Desc.Span) {
		n := len(parts)
		if n == 0 || (total-parts[n-1].before > s.Bytes/slicesPerRange && !bytes.Equal(key, last)) {
			parts, n = append(parts, slice{bytes.Clone(key), total, ver.TS, ver.TS}), n+1
		}
		p := &parts[n-1]
		p.newest = p.newest.Max(ver.TS)
		if ver.TS.Less(p.oldest) {
			p.oldest = ver.TS
		}
		total, last = total+ver.Size, append(last[:0], key...)
	}
	n := len(parts)
	if n < 2 {
		return cut, false
	}
	want, first, middle, end := total/2, parts[0], parts[n/2], parts[n-1]
	if full := limit * 3 / 4; full < total && total < 3*limit {
		if first.newest.Less(middle.oldest) && middle.newest.Less(end.oldest) {
			want = full
		} else if end.newest.Less(middle.oldest) && middle.newest.Less(first.oldest) {
			want = total - full
		}
	}
	distance := func(p slice) int64 { return max(p.before-want, want-p.before) }
	best := slices.MinFunc(parts[1:], func(a, b slice) int { return cmp.Compare(distance(a), distance(b)) })
	return SplitPoint{best.start, best.before}, true
}
