package rowcache

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
)

func newCache(t *testing.T, size int) *Cache {
	c, err := New(size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestNeverReturnsAnOldRecord(t *testing.T) {
	for _, size := range []int{1, 100 << 10, 4 << 20} {
		c, rng, newest, hits := newCache(t, size), rand.New(rand.NewPCG(1, 1)), map[string][]byte{}, 0
		for i := range c.shards { // so that offsets start again during the test
			ring := uint64(len(c.shards[i].ring))
			c.shards[i].head = 1<<offsetBits - 3*ring
		}
		generation := c.NewGeneration()
		for n := range 30_000 {
			key := fmt.Append(nil, rng.IntN(1+rng.IntN(3000)))
			if got, ok := c.Get(nil, generation, key); ok && !bytes.Equal(got, newest[string(key)]) {
				t.Fatalf("size %d: key %s has %.20q and the cache %.20q", size, key, newest[string(key)], got)
			} else if ok {
				hits++
			}
			head, tail := fmt.Append(nil, n), bytes.Repeat([]byte{byte(n)}, rng.IntN([]int{10, 10, 300, 300, 300, 2 * maxRecord}[rng.IntN(6)]))
			if rng.IntN(3) == 0 {
				c.Refresh(generation, key, head, tail)
			} else {
				c.Set(generation, key, head, tail)
			}
			newest[string(key)] = append(head, tail...)
		}
		if hits < 100 {
			t.Errorf("size %d: only %d hits", size, hits)
		}
	}
}

func TestRefreshFillsUnusedRoomAndEvictsNothing(t *testing.T) {
	c, value := newCache(t, 1<<20), make([]byte, 300)
	generation := c.NewGeneration()
	c.Set(generation, []byte("led"), value, nil)
	for i := range 20_000 {
		c.Refresh(generation, fmt.Append(nil, i), value, nil)
	}
	for key, want := range map[string]bool{"led": true, "0": true, "100": true, "19999": false} {
		if _, cached := c.Get(nil, generation, []byte(key)); cached != want {
			t.Errorf("key %s is cached: %v", key, cached)
		}
	}
}

func TestRefreshThatAddsNoKeyStillRefusesOldOffers(t *testing.T) {
	c, key := newCache(t, 1<<16), []byte("k")
	generation := c.NewGeneration()
	for i := range 10_000 { // which uses up its room
		c.Set(generation, fmt.Append(nil, i), nil, nil)
	}
	c.EndRound()
	before := c.Round()
	c.Refresh(generation, key, []byte("new"), nil)
	c.EndRound()
	c.Offer(before, generation, key, []byte("old"), nil)
	if got, ok := c.Get(nil, generation, key); ok {
		t.Errorf("the cache has %q", got)
	}
}

func TestOffersYieldToSets(t *testing.T) {
	c, key := newCache(t, 1<<16), []byte("k")
	generation := c.NewGeneration()
	expect := func(generation Generation, want string) {
		t.Helper()
		if got, _ := c.Get(nil, generation, key); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	before := c.Round()
	c.Set(generation, key, []byte("new"), nil)
	c.Offer(c.Round(), generation, key, []byte("uncommitted"), nil)
	c.EndRound()
	c.Offer(before, generation, key, []byte("old"), nil)
	expect(generation, "new")

	next := c.NewGeneration()
	expect(next, "")
	c.Offer(c.Round(), next, key, []byte("found"), nil)
	expect(next, "found")
}
