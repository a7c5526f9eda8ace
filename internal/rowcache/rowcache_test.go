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
		for i := range c.shards { // so that places start again during the test
			ring := uint64(len(c.shards[i].ring))
			c.shards[i].head = 1<<placeBits - 3*ring
		}
		tenure := c.NewGeneration()
		for n := range 30_000 {
			key := fmt.Append(nil, rng.IntN(1+rng.IntN(3000)))
			if got, ok := c.Get(nil, tenure, key); ok && !bytes.Equal(got, newest[string(key)]) {
				t.Fatalf("size %d: key %s has %.20q and the cache %.20q", size, key, newest[string(key)], got)
			} else if ok {
				hits++
			}
			head, tail := fmt.Append(nil, n), bytes.Repeat([]byte{byte(n)}, rng.IntN([]int{10, 10, 300, 300, 300, 2 * maxRecord}[rng.IntN(6)]))
			c.Set(tenure, key, head, tail)
			newest[string(key)] = append(head, tail...)
		}
		if hits < 100 {
			t.Errorf("size %d: only %d hits", size, hits)
		}
	}
}

func TestOffersYieldToSets(t *testing.T) {
	c, key := newCache(t, 1<<16), []byte("k")
	tenure := c.NewGeneration()
	expect := func(tenure Generation, want string) {
		t.Helper()
		if got, _ := c.Get(nil, tenure, key); string(got) != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	before := c.Settled()
	c.Set(tenure, key, []byte("new"), nil)
	c.Offer(c.Settled(), tenure, key, []byte("uncommitted"), nil)
	c.Settle()
	c.Offer(before, tenure, key, []byte("old"), nil)
	expect(tenure, "new")

	next := c.NewGeneration()
	expect(next, "")
	c.Offer(c.Settled(), next, key, []byte("found"), nil)
	expect(next, "found")
}
