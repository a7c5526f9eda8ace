package router_test

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/router"
)

// model is what a source should show.
type model map[string]string

func (m model) scan(from, to string, reverse bool, limit int) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if key >= from && (to == "" || key < to) {
			pairs = append(pairs, key+"="+m[key])
		}
	}
	if reverse {
		slices.Reverse(pairs)
	}
	return strings.Join(pairs[:min(limit, len(pairs))], " ")
}

// anyKey is often a cut, or next to one.
func anyKey(r *rand.Rand) string {
	return string(rune('a'+r.IntN(5))) + []string{"", "\x00", "\xff", fmt.Sprint(r.IntN(5)), fmt.Sprint(r.IntN(300))}[r.IntN(5)]
}

func anyBound(r *rand.Rand) string {
	if r.IntN(3) == 0 {
		return ""
	}
	return anyKey(r)
}

// agrees makes one read of each kind.
func (s store) agrees(r *rand.Rand, in source, m model) {
	s.Helper()
	from, to, reverse, limit := anyBound(r), anyBound(r), r.IntN(2) == 0, len(m)
	var opts []router.ScanOption
	if reverse {
		opts = append(opts, router.Reverse())
	}
	if r.IntN(2) == 0 {
		limit = r.IntN(1 << r.IntN(10))
		opts = append(opts, router.Limit(limit))
	}
	if got, want := s.scan(in, from, to, opts...), m.scan(from, to, reverse, limit); got != want {
		s.Fatalf("%T from %q to %q, reverse %v, limit %d:\n got %q\nwant %q", in, from, to, reverse, limit, got, want)
	}
	keys := make([][]byte, r.IntN(8))
	for i := range keys {
		keys[i] = []byte(anyKey(r))
	}
	values, err := in.GetMany(s.ctx, keys)
	s.must(err)
	for i, key := range keys {
		want, exists := m[string(key)]
		if (values[i] != nil) != exists || string(values[i]) != want {
			s.Fatalf("%T has %q for %q, want %q (exists: %v)", in, values[i], key, want, exists)
		}
		if !exists {
			want = absent
		}
		s.equal(s.get(in, string(key)), want)
	}
}

func TestReadsAgreeWithAModel(t *testing.T) {
	inBothLayouts(t, func(s store) {
		r, stored := rand.New(rand.NewPCG(1, 2)), model{}
		for range 12 {
			snapshot, err := s.db.Snapshot(s.ctx)
			s.must(err)
			before, own, tx := maps.Clone(stored), maps.Clone(stored), s.begin()
			savepoint, saved := tx.Savepoint(), maps.Clone(own)
			for range 25 {
				for range r.IntN(60) {
					if key := anyKey(r); r.IntN(3) == 0 {
						s.must(tx.Delete([]byte(key)))
						delete(own, key)
					} else {
						own[key] = strings.Repeat("v", r.IntN(4))
						s.must(tx.Put([]byte(key), []byte(own[key])))
					}
				}
				switch r.IntN(10) {
				case 0:
					s.must(tx.RollbackTo(savepoint))
					own = maps.Clone(saved)
				case 1, 2:
					savepoint, saved = tx.Savepoint(), maps.Clone(own)
				}
				s.agrees(r, tx, own)
			}
			s.agrees(r, s.db, stored)
			s.must(tx.Commit(s.ctx))
			stored = own
			if r.IntN(2) == 0 {
				from, to := anyKey(r), anyBound(r)
				s.must(s.db.DeleteRange(s.ctx, []byte(from), []byte(to)))
				maps.DeleteFunc(stored, func(key, _ string) bool { return key >= from && key < cmp.Or(to, "z") })
			}
			for range 5 {
				s.agrees(r, s.db, stored)
				s.agrees(r, snapshot, before)
			}
			snapshot.Close()
		}
	})
}

func TestScanDoesNotShowWritesMadeInItsLoop(t *testing.T) {
	inBothLayouts(t, func(s store) {
		s.put("a=1 c=1")
		tx := s.begin()
		s.set(tx, "b=1")
		for pair, err := range tx.Scan(s.ctx, nil, nil) {
			s.must(err)
			s.equal(string(pair.Value), "1")
			s.set(tx, string(pair.Key)+"x=2 c=2")
			clear(pair.Key) // the bytes are the caller's
		}
		s.must(tx.Commit(s.ctx))
		s.holds("a=1 ax=2 b=1 bx=2 c=2 cx=2")
	})
}

func TestScanOfManyPagesIsOneView(t *testing.T) {
	inBothLayouts(t, func(s store) {
		keys := strings.Fields("a1 a2 b1 b2 c1 c2 d1 d2")
		fill := func(round byte) {
			for _, key := range keys {
				s.must(s.db.Put(s.ctx, []byte(key), bytes.Repeat([]byte{round}, 200<<10)))
			}
		}
		fill(0)
		for round, opts := range [][]router.ScanOption{nil, {router.Reverse()}, {router.Limit(8)}, {router.Limit(8), router.Reverse()}} {
			seen := 0
			for pair, err := range s.db.Scan(s.ctx, nil, nil, opts...) {
				s.must(err)
				if pair.Value[0] != byte(round) {
					s.Fatalf("scan %d saw %s of round %d", round, pair.Key, pair.Value[0])
				}
				seen++
				if seen == 1 {
					s.must(s.db.Split(s.ctx, []byte("c2")))
					fill(byte(round + 1))
					s.must(s.db.Merge(s.ctx, []byte("c2")))
				}
			}
			if seen != len(keys) {
				s.Errorf("scan %d saw %d pairs", round, seen)
			}
		}
	})
}

func TestDeleteRange(t *testing.T) {
	inBothLayouts(t, func(s store) {
		for _, keys := range []int{3, 1000} { // few are deleted one by one, and many in one stroke
			s.must(s.db.Update(s.ctx, func(tx *router.Txn) error {
				for i := range keys {
					s.set(tx, fmt.Sprintf("b%d=1 c%[1]d=1", i))
				}
				s.set(tx, "a=1 b=1 d=1")
				return nil
			}))
			all := s.scan(s.db, "", "")
			reader := s.begin()
			s.equal(s.get(reader, "c2"), "1")
			snapshot, err := s.db.Snapshot(s.ctx)
			s.must(err)

			s.must(s.db.DeleteRange(s.ctx, []byte("d"), []byte("a")))
			s.holds(all)
			s.must(s.db.DeleteRange(s.ctx, []byte("b"), []byte("d")))
			s.holds("a=1 d=1")
			s.equal(s.scan(snapshot, "", ""), all)
			snapshot.Close()
			s.set(reader, "a=2")
			s.fails(reader.Commit(s.ctx), router.ErrConflict, `"c2"`)

			s.must(s.db.Update(s.ctx, func(tx *router.Txn) error { return tx.Insert([]byte("b1"), []byte("2")) }))
			_, err = s.db.Increment(s.ctx, []byte("c1"), 5)
			s.must(err)
			s.holds("a=1 b1=2 c1=5 d=1")
			s.fails(s.db.DeleteRange(s.ctx, nil, make([]byte, 2*router.MaxKeySize)), router.ErrTooLarge)
			s.must(s.db.DeleteRange(s.ctx, nil, nil))
			s.holds("")
		}
	})
}
