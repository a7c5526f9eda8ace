//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/router"
)

// These benchmarks run three nodes with every default. Run each once, with -benchtime 1x.
// Their figures are in docs/expiry.md.

var expiryKeys = flag.Int("expiry.keys", 1_000_000, "how many keys BenchmarkMassExpiry has come due at once")

// BenchmarkExpiryLateness has 20,000 keys come due over ten seconds, and watches them go. A
// key's lateness runs from its TTL after the start of its put, to the arrival of its deletion.
func BenchmarkExpiryLateness(b *testing.B) {
	const keys, spread = 20_000, 10 * time.Second
	db := startDefaultCluster(b).dialDefault()
	time.Sleep(replica.ExpiryGrace)
	due := make([]atomic.Pointer[time.Time], keys)
	var writers errgroup.Group
	write := func() error {
		return sched.Each(sched.Real{}, keys, 64, func(i int) error {
			ttl := time.Second + rand.N(spread)
			due[i].Store(new(time.Now().Add(ttl)))
			return db.Put(b.Context(), fmt.Appendf(nil, "%d", i), nil, router.TTL(ttl))
		})
	}

	var lateness []time.Duration
	started := false
	for event, err := range db.Watch(b.Context(), nil, nil) {
		must(b, err)
		if !started { // the first event says that the watch has begun
			started = true
			writers.Go(write)
		}
		for _, change := range event.Changes {
			if change.Deleted {
				var i int
				_, err := fmt.Sscan(string(change.Key), &i)
				must(b, err)
				lateness = append(lateness, time.Since(*due[i].Load()))
			}
		}
		if len(lateness) == keys {
			break
		}
	}
	must(b, writers.Wait())
	slices.Sort(lateness)
	for name, i := range map[string]int{"least": 0, "p50": keys / 2, "p99": keys * 99 / 100, "most": keys - 1} {
		b.ReportMetric(float64(lateness[i].Microseconds())/1000, name+"-late-ms")
	}
	b.ReportMetric(0, "ns/op")
	if lateness[0] < 0 {
		b.Errorf("a key expired %v early", -lateness[0])
	}
}

// BenchmarkMassExpiry has many keys come due within a moment, while 512 callers put others.
func BenchmarkMassExpiry(b *testing.B) {
	const batch, warmUp, window = 10_000, 10 * time.Second, 5 * time.Second
	db, ctx := startDefaultCluster(b).dialDefault(), b.Context()
	toWrite := 10*time.Second + time.Duration(*expiryKeys)*20*time.Microsecond
	due := time.Now().Add(toWrite + warmUp + window)
	for first := 0; first < *expiryKeys; first += batch {
		var pairs []router.KeyValue
		for i := first; i < min(first+batch, *expiryKeys); i++ {
			pairs = append(pairs, router.KeyValue{Key: fmt.Appendf(nil, "session/%09d", i), Value: make([]byte, 64)})
		}
		must(b, db.PutMany(ctx, pairs, router.TTL(time.Until(due))))
	}
	if time.Until(due) < warmUp+window {
		b.Fatal("the keys were written too slowly to measure puts before they are due")
	}

	time.Sleep(time.Until(due) - warmUp - window)
	load := startPutLoad(b, db, 1_000_000)
	time.Sleep(warmUp)
	before := load.rate(func() { time.Sleep(time.Until(due)) })
	during := load.rate(func() { must(b, awaitNoKeys(ctx, db, []byte("session/"))) })
	b.ReportMetric(time.Since(due).Seconds(), "gone-s")
	load.stop()
	b.ReportMetric(before, "puts/s-before")
	b.ReportMetric(100*during/before, "puts-kept-%")
	b.ReportMetric(0, "ns/op")
}

// awaitNoKeys returns once no key has a prefix. Each look starts at the first key that the last
// one found, so that it passes few tombstones.
func awaitNoKeys(ctx context.Context, db *router.DB, prefix []byte) error {
	for from, limit := prefix, time.Now().Add(10*time.Minute); time.Now().Before(limit); time.Sleep(500 * time.Millisecond) {
		found := false
		for pair, err := range db.Scan(ctx, from, router.PrefixEnd(prefix), router.Limit(1)) {
			if err != nil {
				return err
			}
			from, found = pair.Key, true
		}
		if !found {
			return nil
		}
	}
	return errors.New("keys are left after ten minutes")
}
