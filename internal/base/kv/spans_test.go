package kv

import (
	"bytes"
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"

	"github.com/shardd/shardd/internal/base/wire"
)

func anySpan(r *rand.Rand) Span { return Span{keys[r.IntN(len(keys))], keys[r.IntN(len(keys))]} }

func containedInAny(spans []Span) (set uint) {
	for _, s := range spans {
		set |= contained(s)
	}
	return set
}

// eachSet calls f with seeded unions, the bit set that each stands for, and some span.
func eachSet(f func(ss Spans, set uint, s Span)) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		spans := make([]Span, r.IntN(6))
		for i := range spans {
			spans[i] = anySpan(r)
		}
		cut := r.IntN(len(spans) + 1)
		f(Union(spans[:cut], spans[cut:]), containedInAny(spans), anySpan(r))
	}
}

func TestUnionActsAsASet(t *testing.T) {
	eachSet(func(ss Spans, set uint, s Span) {
		if runs := bits.OnesCount(set &^ (set << 1)); containedInAny(ss) != set || len(ss) != runs {
			t.Fatalf("%v is not the fewest spans that hold %b", ss, set)
		}
		for i, key := range keys {
			rest := set >> i
			next, ok := ss.Seek(key)
			if ss.Contains(key) != (rest&1 == 1) || ok != (rest != 0) || (ok && !bytes.Equal(next, keys[i+bits.TrailingZeros(rest)])) {
				t.Fatalf("%v contains %q: %v; from it comes %q, %v", ss, key, ss.Contains(key), next, ok)
			}
		}
		if in := contained(s); in != 0 && (ss.Covers(s) != (in&^set == 0) || ss.Overlaps(s) != (in&set != 0) || ss.Inside(s) != (set&^in == 0)) {
			t.Fatalf("%v covers %v: %v; overlaps it: %v; is inside it: %v", ss, s, ss.Covers(s), ss.Overlaps(s), ss.Inside(s))
		}
		if set != 0 && contained(ss.Hull()) != 1<<bits.Len(set)-1<<bits.TrailingZeros(set) {
			t.Fatalf("the hull of %v is %v", ss, ss.Hull())
		}
	})
}

func TestWithinGivesEveryKeyOnceAtAnySize(t *testing.T) {
	eachSet(func(ss Spans, set uint, s Span) {
		for _, size := range []int{1, 10, math.MaxInt} {
			var given uint
			for rest := s; !rest.Empty(); {
				part, end := ss.Within(rest, size)
				if in := containedInAny(part); in != set&contained(Span{rest.Start, end}) || (size == 1 && len(part) > 1) {
					t.Fatalf("%d bytes of %v within %v are %v, up to %q", size, ss, rest, part, end)
				}
				given |= containedInAny(part)
				if bytes.Equal(end, s.End) {
					break
				}
				if len(part) == 0 {
					t.Fatalf("%v within %v makes no progress", ss, rest)
				}
				rest.Start = end
			}
			if given != set&contained(s) {
				t.Fatalf("%v within %v gave %b in parts of %d bytes", ss, s, given, size)
			}
		}
	})
}

func TestOnlySetsOfSpansDecode(t *testing.T) {
	eachSet(func(ss Spans, set uint, s Span) {
		r := wire.NewReader(ss.Append(nil))
		if got := ReadSpans(r); r.Err() != nil || containedInAny(got) != set {
			t.Fatalf("%v came back as %v, %v", ss, got, r.Err())
		}
		longer, in := append(ss, s), contained(s)
		r = wire.NewReader(longer.Append(nil))
		ReadSpans(r)
		if (r.Err() == nil) != (in != 0 && bits.TrailingZeros(in) >= bits.Len(set)) {
			t.Fatalf("decoding %v: %v", longer, r.Err())
		}
	})
}
