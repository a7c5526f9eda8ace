//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

// counter is a key under Increment load, and what its callers were told.
type counter struct {
	key []byte

	mu      sync.Mutex
	totals  map[int64]bool // one for each acknowledged increment
	unknown int
}

// increment adds one, again and again until ctx ends. It cuts no call short.
func (c *counter) increment(ctx context.Context, t *testing.T, db *router.DB, timeout time.Duration) {
	for ctx.Err() == nil {
		call, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		total, err := db.Increment(call, c.key, 1)
		cancel()
		c.mu.Lock()
		switch {
		case err == nil && c.totals[total]:
			t.Errorf("two increments of %s returned %d", c.key, total)
		case err == nil:
			c.totals[total] = true
		case errors.Is(err, router.ErrUnknownOutcome):
			c.unknown++
		case !errors.Is(err, router.ErrUnavailable):
			t.Errorf("incrementing %s: %v", c.key, err)
		}
		c.mu.Unlock()
	}
}

func (c *counter) acked() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.totals)
}

// verify needs the callers to have stopped.
func (c *counter) verify(t *testing.T, db *router.DB) {
	value, err := db.Get(t.Context(), c.key)
	must(t, err)
	total, err := strconv.Atoi(string(value))
	must(t, err)
	t.Logf("%s: total %d, acknowledged %d, unknown %d", c.key, total, c.acked(), c.unknown)
	if total < c.acked() || total > c.acked()+c.unknown {
		t.Errorf("%s is %d, after %d acknowledged increments and %d of unknown outcome", c.key, total, c.acked(), c.unknown)
	}
	for returned := range c.totals {
		if returned < 1 || returned > int64(total) {
			t.Errorf("an increment of %s returned %d, and it ends at %d", c.key, returned, total)
		}
	}
}

func TestIncrementsSurviveKills(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.run("split", "b", "c").succeeds()
	db := c.dial()

	// Patient callers retry through every crash, so their keys must come out exact.
	// Hasty ones give up during failovers, and leave outcomes unknown.
	var (
		counters []*counter
		callers  sync.WaitGroup
	)
	ctx, stop := context.WithCancel(t.Context())
	defer callers.Wait()
	defer stop()
	for i, start := range []string{"a", "b", "c"} {
		c.run("transfer", start, c.nodes[i].id()).succeeds() // so every kill takes a leader
		for _, timeout := range []time.Duration{waitTimeout, 300 * time.Millisecond} {
			k := &counter{key: fmt.Appendf(nil, "%s/%v", start, timeout), totals: map[int64]bool{}}
			counters = append(counters, k)
			for range 4 {
				callers.Go(func() { k.increment(ctx, t, db, timeout) })
			}
		}
	}
	progress := func(when string) {
		for _, k := range counters {
			goal := k.acked() + 50
			eventually(t, fmt.Sprintf("%s is incremented %s", k.key, when), func() bool { return k.acked() >= goal })
		}
	}

	progress("at first")
	for _, n := range c.nodes {
		kill(n)
		progress("without " + n.addr)
		n.start()
		progress("with " + n.addr + " back")
	}
	kill(c.nodes...)
	for _, n := range c.nodes {
		n.start()
	}
	progress("after all were killed")
	stop()
	callers.Wait()

	for _, k := range counters {
		k.verify(t, db)
	}
	c.awaitServing()
	c.run("check").prints("ok: 3 ranges, 9 replicas, no differences and no gaps\n")
}

func TestCatchUpBySnapshot(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3, "--raft-log-size", "16kb")
	db := c.dial()
	stored := map[string][]byte{}
	fill := func(round byte) {
		for i := range 64 {
			key, value := fmt.Sprintf("%c/%d", 'a'+i%4, i), bytes.Repeat([]byte{round, byte(i)}, 16<<10)
			must(t, db.Put(t.Context(), []byte(key), value))
			stored[key] = value
		}
	}
	fill(1)

	late := c.nodes[2]
	kill(late)
	fill(2)
	c.run("split", "b", "c", "d").succeeds()
	fill(3)
	c.run("delete", "a/0").succeeds()
	delete(stored, "a/0")

	check := c.run("check")
	if status := check.wait(); status != exitFailed || !strings.Contains(check.stdout.String(), "could not be compared") {
		t.Errorf("with a node down, check exited with %d:\n%s%s", status, &check.stdout, &check.stderr)
	}

	late.start()
	late.await("snapshot installed")
	// A node can lead a range only once it has caught up, and it then serves the reads.
	for _, start := range []string{"a", "b", "c", "d"} {
		c.run("transfer", start, late.id()).succeeds()
	}
	c.awaitServing()
	c.run("check").prints("ok: 4 ranges, 12 replicas, no differences and no gaps\n")
	for pair, err := range db.Scan(t.Context(), nil, nil) {
		must(t, err)
		if !bytes.Equal(pair.Value, stored[string(pair.Key)]) {
			t.Errorf("%s does not hold its last value", pair.Key)
		}
		delete(stored, string(pair.Key))
	}
	if len(stored) > 0 {
		t.Errorf("%d keys are missing", len(stored))
	}
}
