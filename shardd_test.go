package shardd_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *router.DB {
	t.Helper()
	db, err := shardd.Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

// holds checks a key's value. Nil means that it has none.
func holds(t *testing.T, db *router.DB, key, want []byte) {
	t.Helper()
	got, err := db.Get(t.Context(), key)
	if want == nil && errors.Is(err, router.ErrNotFound) {
		return
	}
	if err != nil || want == nil || got == nil || !bytes.Equal(got, want) {
		t.Errorf("key %.40q: got %.40q, %v; want %.40q (absent: %v)", key, got, err, want, want == nil)
	}
}

func TestAnyBytesAreAKeyOrAValue(t *testing.T) {
	db, ctx := open(t, t.TempDir()), t.Context()
	pairs := map[string][]byte{
		"\x00": {}, "\x00\x00": {0}, "\x00\x01": {0xff}, "\xff\xff": []byte("last"),
		strings.Repeat("\x00", router.MaxKeySize): bytes.Repeat([]byte{0, 1}, router.MaxValueSize/2),
	}
	for key, value := range pairs {
		holds(t, db, []byte(key), nil)
		must(t, db.Put(ctx, []byte(key), value))
	}
	for key, value := range pairs {
		holds(t, db, []byte(key), value)
		for range 2 {
			must(t, db.Delete(ctx, []byte(key)))
			holds(t, db, []byte(key), nil)
		}
	}
	must(t, db.Put(ctx, []byte("nil"), nil))
	holds(t, db, []byte("nil"), []byte{})
}

func TestBadInputIsRefusedAndWritesNothing(t *testing.T) {
	db, ctx := open(t, t.TempDir()), t.Context()
	key, big := []byte("k"), make([]byte, router.MaxValueSize+1)
	for want, key := range map[error][]byte{router.ErrInvalid: {}, router.ErrTooLarge: big[:router.MaxKeySize+1]} {
		_, get := db.Get(ctx, key)
		_, getMany := db.GetMany(ctx, [][]byte{{1}, key})
		_, swap := db.CompareAndSwap(ctx, key, nil, nil)
		_, increment := db.Increment(ctx, key, 1)
		for i, err := range []error{get, getMany, swap, increment, db.Put(ctx, key, nil), db.Delete(ctx, key), db.Split(ctx, key)} {
			if !errors.Is(err, want) {
				t.Errorf("call %d with a key of %d bytes: got %v, want %v", i, len(key), err, want)
			}
		}
	}
	_, swap := db.CompareAndSwap(ctx, key, nil, big)
	for _, err := range []error{swap, db.Put(ctx, key, big)} {
		if !errors.Is(err, router.ErrTooLarge) || !strings.Contains(err.Error(), "4 MiB") {
			t.Errorf("a value past the limit: %v", err)
		}
	}
	if _, err := scan(t, db, nil, nil, router.Limit(-1)); !errors.Is(err, router.ErrInvalid) {
		t.Errorf("a negative limit: %v", err)
	}
	if keys, err := scan(t, db, nil, nil); len(keys) > 0 || err != nil {
		t.Errorf("the store holds %.40q, %v", keys, err)
	}
}

func TestCompareAndSwapTellsAbsentFromEmpty(t *testing.T) {
	db, ctx := open(t, t.TempDir()), t.Context()
	key, states := []byte("k"), [][]byte{nil, {}, []byte("v")}
	for i, now := range states {
		for j, old := range states {
			must(t, db.Put(ctx, key, now))
			if now == nil {
				must(t, db.Delete(ctx, key))
			}
			swapped, err := db.CompareAndSwap(ctx, key, old, []byte("new"))
			if err != nil || swapped != (i == j) {
				t.Errorf("holding %#v and expecting %#v: got %v, %v", now, old, swapped, err)
			}
			if swapped {
				holds(t, db, key, []byte("new"))
			} else {
				holds(t, db, key, now)
			}
		}
	}
}

func TestIncrement(t *testing.T) {
	db, ctx := open(t, t.TempDir()), t.Context()
	for i, c := range []struct {
		before []byte
		delta  int64
		after  string // empty if refused
	}{
		{nil, -5, "-5"},
		{nil, 0, "0"},
		{[]byte("41"), 1, "42"},
		{[]byte("-1"), math.MinInt64 + 1, "-9223372036854775808"},
		{[]byte("-1"), math.MinInt64, ""},
		{[]byte("1"), math.MaxInt64, ""},
		{[]byte("9223372036854775808"), -1, ""},
		{[]byte("1.5"), 1, ""},
		{[]byte{}, 1, ""},
	} {
		key := fmt.Append(nil, "counter", i)
		if c.before != nil {
			must(t, db.Put(ctx, key, c.before))
		}
		total, err := db.Increment(ctx, key, c.delta)
		switch {
		case c.after != "" && err == nil && strconv.FormatInt(total, 10) == c.after:
			holds(t, db, key, []byte(c.after))
		case c.after == "" && errors.Is(err, router.ErrInvalid) && strings.Contains(err.Error(), string(key)):
			holds(t, db, key, c.before)
		default:
			t.Errorf("%q plus %d: got %d, %v", c.before, c.delta, total, err)
		}
	}
}

// valueOf is large enough that a few dozen fill a page.
func valueOf(key string) []byte { return bytes.Repeat([]byte(key), 4<<10) }

// scan returns the keys of a scan, whose values must be those of valueOf.
func scan(t *testing.T, db *router.DB, from, to []byte, opts ...router.ScanOption) (keys []string, err error) {
	for pair, err := range db.Scan(t.Context(), from, to, opts...) {
		if err != nil {
			return keys, err
		}
		keys = append(keys, string(pair.Key))
		if !bytes.Equal(pair.Value, valueOf(string(pair.Key))) {
			t.Errorf("key %q has the value %.20q", pair.Key, pair.Value)
		}
	}
	return keys, nil
}

func TestReadsCrossPagesRangesAndRestarts(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	db, stored := open(t, dir), map[string]bool{}
	var all [][]byte
	for i := range 120 {
		key := fmt.Sprintf("%03d", i)
		all = append(all, []byte(key))
		must(t, db.Put(ctx, all[i], valueOf(key)))
		stored[key] = true
		if i%7 == 0 || i/10 == 8 {
			must(t, db.Delete(ctx, all[i]))
			delete(stored, key)
		}
	}
	// Among the ranges are one of several pages, one of only tombstones, and empty ones.
	cuts := []string{"\x00", "010", "010\x00", "080", "090", "090", "z"}
	for _, cut := range cuts {
		must(t, db.Split(ctx, []byte(cut)))
	}

	rng := rand.New(rand.NewPCG(1, 1))
	bounds := append(cuts, "", "", "", "005", "0455", "085", "119")
	for range 2 {
		for range 60 {
			from, to := bounds[rng.IntN(len(bounds))], bounds[rng.IntN(len(bounds))]
			want := slices.DeleteFunc(slices.Sorted(maps.Keys(stored)), func(key string) bool { return key < from || (to != "" && key >= to) })
			var opts []router.ScanOption
			if rng.IntN(2) == 0 {
				opts = append(opts, router.Reverse())
				slices.Reverse(want)
			}
			if limit := rng.IntN(len(want) + 2); rng.IntN(2) == 0 {
				opts, want = append(opts, router.Limit(limit)), want[:min(limit, len(want))]
			}
			if got, err := scan(t, db, []byte(from), []byte(to), opts...); err != nil || !slices.Equal(got, want) {
				t.Fatalf("from %q to %q: got %q, %v; want %q", from, to, got, err, want)
			}
		}
		must(t, db.Close())
		db = open(t, dir)

		keys := append(all, all[3], []byte("never written"))
		rng.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		values, err := db.GetMany(ctx, keys)
		must(t, err)
		for i, key := range keys {
			if present := values[i] != nil; present != stored[string(key)] || (present && !bytes.Equal(values[i], valueOf(string(key)))) {
				t.Errorf("GetMany has %.20q for %q", values[i], key)
			}
		}
	}
}

// A synctest bubble fails if any goroutine outlives it.
func TestDirectoryInUseIsRefusedAndNothingLeaks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		db := open(t, dir)
		if _, err := shardd.Open(t.Context(), dir); !errors.Is(err, store.ErrInUse) || !strings.Contains(err.Error(), dir) {
			t.Errorf("a second Open: %v", err)
		}
		must(t, db.Split(t.Context(), []byte("k")))
		must(t, db.Put(t.Context(), []byte("k"), []byte("v")))
		holds(t, db, []byte("k"), []byte("v"))
	})
}

func TestCloseEndsCallsWithTrueOutcomes(t *testing.T) {
	dir, ctx, key := t.TempDir(), t.Context(), []byte("counter")
	db := open(t, dir)
	var (
		callers       sync.WaitGroup
		done, unknown atomic.Int64
		busy          = make(chan struct{})
	)
	for range 32 {
		callers.Go(func() {
			_, err := db.Increment(ctx, key, 1)
			for ; err == nil; _, err = db.Increment(ctx, key, 1) {
				if done.Add(1) == 300 {
					close(busy)
				}
			}
			if errors.Is(err, router.ErrUnknownOutcome) {
				unknown.Add(1)
			} else if !errors.Is(err, router.ErrClosed) {
				t.Errorf("a call ended with %v", err)
			}
		})
	}
	<-busy
	must(t, db.Split(ctx, key))
	must(t, db.Close())
	callers.Wait()
	if _, err := db.Get(ctx, key); !errors.Is(err, router.ErrClosed) {
		t.Errorf("a call after Close: %v", err)
	}
	total, err := open(t, dir).Increment(ctx, key, 0)
	if err != nil || total < done.Load() || total > done.Load()+unknown.Load() {
		t.Errorf("%d increments were done and %d unknown, and the total is %d, %v", done.Load(), unknown.Load(), total, err)
	}
}
