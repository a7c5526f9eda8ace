package kv

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base/wire"
)

// Bounds and keys are both drawn from these, so two spans that differ do so at one of them.
var keys = [][]byte{nil, {0}, {0, 0}, []byte("a"), []byte("a\x00"), []byte("b"), {0xff}, {0xff, 0xff}}

// members returns the keys in [keys[from], keys[to]) as a bit set; to == 0 is the open end.
func members(from, to int) uint {
	if to == 0 {
		to = len(keys)
	}
	return (1<<to - 1) &^ (1<<from - 1)
}

func contained(s Span) (set uint) {
	for i, key := range keys {
		if s.Contains(key) {
			set |= 1 << i
		}
	}
	return set
}

func TestSpansActAsSets(t *testing.T) {
	n := len(keys)
	for i := range n * n {
		s, inS := Span{keys[i/n], keys[i%n]}, members(i/n, i%n)
		if contained(s) != inS || s.Empty() != (inS == 0) {
			t.Fatalf("%v holds %b, want %b; empty: %v", s, contained(s), inS, s.Empty())
		}
		for j := range n * n {
			u, inU := Span{keys[j/n], keys[j%n]}, members(j/n, j%n)
			if contained(s.Intersect(u)) != inS&inU {
				t.Fatalf("%v and %v intersect in %v", s, u, s.Intersect(u))
			}
			if inS != 0 && inU != 0 && (s.Overlaps(u) != (inS&inU != 0) || s.Covers(u) != (inS&inU == inU)) {
				t.Fatalf("%v overlaps %v: %v; covers it: %v", s, u, s.Overlaps(u), s.Covers(u))
			}
		}
	}
}

func TestAfterLeavesItsArgumentAlone(t *testing.T) {
	buffer := []byte("ab")
	if after := After(buffer[:1]); string(after) != "a\x00" || string(buffer) != "ab" {
		t.Errorf("got %q, and the buffer became %q", after, buffer)
	}
}

func TestIntervalMapAgreesWithModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var intervals IntervalMap[RangeID]
		model := make([]*Descriptor, len(keys))
		stored := map[string]Interval[RangeID]{}
		for id := range RangeID(12) {
			desc := &Descriptor{ID: id, Generation: Generation(id/2) + Generation(rng.IntN(3))}
			desc.Span = (Span{keys[rng.IntN(len(keys))], keys[rng.IntN(len(keys))]})
			if desc.Span.Empty() {
				continue
			}
			next, newer := slices.Clone(model), true
			for i, old := range model {
				if desc.Span.Contains(keys[i]) {
					next[i], newer = desc, newer && (old == nil || old.Generation < desc.Generation)
				}
			}
			if newer {
				model = next
			}
			written, removed := intervals.Learn(desc, id)
			if (written != nil) != newer {
				t.Fatalf("%v was learnt: %v, want %v", desc, written != nil, newer)
			}

			// What Learn reports must be enough to rebuild the map.
			for _, start := range removed {
				delete(stored, string(start))
			}
			for _, p := range written {
				stored[string(p.Start)] = p
			}
			var rebuilt IntervalMap[RangeID]
			for _, p := range stored {
				rebuilt.Restore(p)
			}
			for i, key := range keys {
				if p := intervals.At(key); p.Desc != model[i] || (p.Desc != nil && p.Value != p.Desc.ID) || rebuilt.At(key).Desc != model[i] {
					t.Fatalf("%q is in %v, or %v once rebuilt; want %v", key, p.Desc, rebuilt.At(key).Desc, model[i])
				}
				if got, want := intervals.Before(key).Desc, model[(i+len(keys)-1)%len(keys)]; got != want {
					t.Fatalf("before %q is %v, want %v", key, got, want)
				}
			}
		}
	}
}

func TestQuorum(t *testing.T) {
	for _, c := range []struct {
		roles []Role
		up    string
		want  bool
	}{
		{[]Role{Voter}, "+", true},
		{[]Role{Voter, Voter}, "+-", false},
		{[]Role{Voter, Voter, Voter}, "+-+", true},
		{[]Role{Voter, Voter, Voter, Learner, Learner}, "+--++", false},
		{[]Role{Voter, Learner, Learner}, "+--", true},
		{[]Role{Voter, Voter, Outgoing, Incoming}, "++--", true},
		{[]Role{Voter, Voter, Outgoing, Incoming}, "+-+-", false},
		{[]Role{Voter, Voter, Outgoing, Incoming}, "+--+", false},
		{[]Role{Voter, Voter, Outgoing, Incoming}, "+-++", true},
		{[]Role{Voter, Incoming, Incoming}, "-++", false},
		{nil, "", false},
	} {
		var ms Members
		for i, role := range c.roles {
			ms = append(ms, Member{Replica: ReplicaID(i), Role: role})
		}
		if got := ms.Quorum(func(m Member) bool { return c.up[m.Replica] == '+' }); got != c.want {
			t.Errorf("roles %v with %s up: got %v", c.roles, c.up, got)
		}
	}
}

func TestWritesRoundTrip(t *testing.T) {
	writes := []Write{
		{Kind: Put, ID: RequestID{math.MaxUint64, math.MaxUint64}, Key: []byte{0}, Value: []byte{}},
		{Kind: Delete, Retry: true, Since: Timestamp{7, 300}, Key: []byte("k")},
		{Kind: CompareAndSwap, Key: []byte("k"), Value: []byte("v")},
		{Kind: CompareAndSwap, Key: []byte("k"), Old: []byte{}},
		{Kind: Increment, Key: []byte("k"), Delta: math.MinInt64},
	}
	var entry []byte
	for _, w := range writes {
		encoded := w.Encode()
		entry = append(entry, encoded...)
		for n := range encoded {
			r := wire.NewReader(encoded[:n])
			ReadWrite(r)
			if r.Err() == nil {
				t.Errorf("the first %d bytes of %+v decode", n, w)
			}
		}
	}
	r := wire.NewReader(entry)
	for _, want := range writes {
		if got := ReadWrite(r); !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v, want %#v", got, want)
		}
	}
	if err := r.Err(); err != nil {
		t.Error(err)
	}
}

func TestWriteLimits(t *testing.T) {
	big := bytes.Repeat([]byte("x"), MaxValueSize+1)
	for i, c := range []struct {
		Write
		want error
	}{
		{Write{Kind: CompareAndSwap, Key: big[:MaxKeySize], Value: big[1:], Old: big[1:]}, nil},
		{Write{Kind: Put}, ErrInvalid},
		{Write{Key: big[:1]}, ErrInvalid},
		{Write{Kind: 200, Key: big[:1]}, ErrInvalid},
		{Write{Kind: Put, Key: big[:MaxKeySize+1]}, ErrTooLarge},
		{Write{Kind: Put, Key: big[:MaxKeySize], Value: big}, ErrTooLarge},
		{Write{Kind: CompareAndSwap, Key: big[:1], Old: big}, ErrTooLarge},
	} {
		if err := c.Check(); !errors.Is(err, c.want) || (err != nil && len(err.Error()) > 300) {
			t.Errorf("case %d: got %.400v, want a short %v", i, err, c.want)
		}
	}
}
