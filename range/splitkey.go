package ranges

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// SplitPoint is where to split a range.
type SplitPoint struct {
	Key       []byte
	LeftBytes int64
}

// bucket is consecutive whole keys of a range. A split is made between two buckets.
type bucket struct {
	start []byte
	// bytesBefore is the size of all earlier buckets.
	bytesBefore int64
	// oldest and newest bound the timestamps of its versions.
	oldest, newest kv.Timestamp
}

const bucketsPerRange = 64

func (b bucket) writtenBefore(other bucket) bool { return b.newest.Less(other.oldest) }

// FindSplitKey chooses where to split a range that has outgrown a size limit. That is the
// middle, unless the keys were written in order: then the half left behind will grow no
// more, so it is left three quarters full. A range of one key cannot be split.
//
// It reads the whole range, so it belongs in a background task.
func FindSplitKey(v *store.View, s *State, limit int64) (point SplitPoint, ok bool) {
	buckets, total := divide(v, s.Desc.Span, s.Bytes/bucketsPerRange)
	n := len(buckets)
	if n < 2 {
		return point, false
	}
	wantLeft := total / 2
	if full := limit * 3 / 4; full < total && total < 3*limit {
		first, middle, last := buckets[0], buckets[n/2], buckets[n-1]
		if first.writtenBefore(middle) && middle.writtenBefore(last) {
			wantLeft = full
		} else if last.writtenBefore(middle) && middle.writtenBefore(first) {
			wantLeft = total - full
		}
	}
	distance := func(b bucket) int64 { return max(b.bytesBefore-wantLeft, wantLeft-b.bytesBefore) }
	best := slices.MinFunc(buckets[1:], func(a, b bucket) int { return cmp.Compare(distance(a), distance(b)) })
	return SplitPoint{Key: best.start, LeftBytes: best.bytesBefore}, true
}

// divide returns span as buckets of a little over bucketBytes each, and its total size.
func divide(v *store.View, span kv.Span, bucketBytes int64) (buckets []bucket, total int64) {
	var previousKey []byte
	for key, ver := range v.VersionInfos(span) {
		n := len(buckets)
		if n == 0 || (total-buckets[n-1].bytesBefore > bucketBytes && !bytes.Equal(key, previousKey)) {
			buckets = append(buckets, bucket{start: bytes.Clone(key), bytesBefore: total, oldest: ver.TS, newest: ver.TS})
		}
		b := &buckets[len(buckets)-1]
		b.newest = b.newest.Max(ver.TS)
		if ver.TS.Less(b.oldest) {
			b.oldest = ver.TS
		}
		total += ver.Size
		previousKey = append(previousKey[:0], key...)
	}
	return buckets, total
}
