package mvcc

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
)

func TestRangeTombstonesFindWhatASearchOfAllWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	span := func() kv.Span {
		start := byte(random.IntN(180))
		if random.IntN(40) == 0 {
			return kv.Span{Start: []byte{start}}
		}
		return kv.Span{Start: []byte{start}, End: []byte{start + 1 + byte(random.IntN(1<<random.IntN(7)))}}
	}
	var (
		list  []RangeTombstone
		index RangeTombstones
	)
	for n := 1; n <= 150; n++ {
		list = append(list, RangeTombstone{span(), kv.OracleTS(n).Timestamp()})
		index = index.With(list[n-1])
		for range 50 {
			read, after, through := span(), kv.OracleTS(random.IntN(n+1)).Timestamp(), kv.OracleTS(random.IntN(n+2)).Timestamp()
			var last kv.Timestamp
			for _, e := range list {
				if e.Span.Contains(read.Start) && !through.Less(e.TS) {
					last = e.TS
				}
			}
			if got := index.DeletedAt(read.Start, through); got != last {
				t.Fatalf("of %d tombstones, %q was last hit at %v up to %v, not at %v", n, read.Start, last, through, got)
			}
			hits := func(span kv.Span) bool {
				return slices.ContainsFunc(list, func(e RangeTombstone) bool {
					return e.Span.Overlaps(span) && after.Less(e.TS) && !through.Less(e.TS)
				})
			}
			key := index.deletedBetween(read, after, through)
			if (key != nil) != hits(read) || (key != nil && (!read.Contains(key) || !hits(kv.Point(key)))) {
				t.Fatalf("of %d tombstones, those in (%v, %v] hit %v at %q", n, after, through, read, key)
			}
		}
	}
}
