//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base/memory"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/router"
)

var (
	overloadFor    = flag.Duration("overload.for", 45*time.Second, "how long BenchmarkOverload overloads")
	overloadMemory = flag.Int("overload.memory", 0, "each node's --memory in bytes, if not the default")
	overloadFill   = flag.Int("overload.fill", 600e6, "how much it first loads and reads, to fill the caches")
)

const (
	overloadRanges = 12
	// The callers are dealt over so many routers, each with a connection to every node.
	smallRouters, largeRouters = 100, 32
	// Each large router has writers and readers of 4 MiB values, and a slow scanner.
	smallCallers, largeWriters, largeReaders = 20_000, 8, 4
	largeTransactions                        = 6
)

// BenchmarkOverload fails if a node grows past its budget, exits, or loses or repeats a
// write, or if throughput stays under half of what it was. Run it with -benchtime 1x.
func BenchmarkOverload(b *testing.B) {
	budget := cmp.Or(*overloadMemory, memory.Default)
	c := startCluster(b, 3, "--memory", fmt.Sprint(budget))
	c.run("split", cuts(overloadRanges)...).succeeds()
	db, o := c.dial(), &overload{b: b, value: make([]byte, router.MaxValueSize)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(o.value)
	const fillBytes = 4000
	must(b, sched.Each(sched.Real{}, *overloadFill/fillBytes, 256, func(i int) error {
		return db.Put(b.Context(), overloadKey("fill", i), o.value[i:][:fillBytes])
	}))
	for _, err := range db.Scan(b.Context(), nil, nil) {
		must(b, err)
	}
	before := o.throughput(db)

	o.run(c)
	ended := time.Now()
	after := o.throughput(db)
	for ; after < 0.8*before && time.Since(ended) < time.Minute; after = o.throughput(db) {
		b.Logf("%.0f increments a second, %.0f s after the overload", after, time.Since(ended).Seconds())
	}
	b.ReportMetric(time.Since(ended).Seconds(), "recovery-s")
	b.ReportMetric(after/before, "after/before")
	b.Logf("%.0f increments a second before, and %.0f after", before, after)
	if after < before/2 {
		b.Error("throughput has not recovered")
	}
	must(b, sched.Each(sched.Real{}, len(o.tallies), 16, func(i int) error { return o.tallies[i].verify(db) }))
	c.run("check").succeeds()

	peak := 0
	for _, n := range c.nodes {
		peak = max(peak, n.peakBytes())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peak)/1e6, "peak-MB")
	if peak > budget {
		b.Errorf("a node grew to %d bytes, with a budget of %d", peak, budget)
	}
}

// peakBytes is the most memory that the node's process has had resident.
func (n *node) peakBytes() int {
	if n.hasExited() {
		n.t.Fatalf("%v has exited", n.process)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.cmd.Process.Pid))
	must(n.t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(n.t, err)
	return kib << 10
}

func overloadKey(kind string, i int) []byte {
	return fmt.Appendf(nil, "%05d/%s/%d", i%overloadRanges, kind, i)
}

type overload struct {
	b       *testing.B
	value   []byte
	tallies []*tally
}

// tally is a key that one caller writes, and the numbers that it may hold.
type tally struct {
	key         []byte
	least, most uint64
	doubtful    []uint64 // puts that may land at any time
	decode      func([]byte) (uint64, error)
}

func (t *tally) verify(db *router.DB) error {
	var n uint64
	value, err := db.Get(context.Background(), t.key)
	if err == nil {
		n, err = t.decode(value)
	}
	if (err != nil && !errors.Is(err, router.ErrNotFound)) || ((n < t.least || n > t.most) && !slices.Contains(t.doubtful, n)) {
		return fmt.Errorf("key %s holds %d, and should hold from %d to %d: %w", t.key, n, t.least, t.most, err)
	}
	return nil
}

func (o *overload) track(kind string, i int, decode func([]byte) (uint64, error)) *tally {
	o.tallies = append(o.tallies, &tally{key: overloadKey(kind, i), decode: decode})
	return o.tallies[len(o.tallies)-1]
}

func (o *overload) numbered(n uint64) []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, len(o.value)), n), o.value[8:]...)
}

func (o *overload) number(value []byte) (uint64, error) {
	if len(value) != len(o.value) || !bytes.Equal(value[8:], o.value[8:]) {
		return 0, errors.New("the value is damaged")
	}
	return binary.BigEndian.Uint64(value), nil
}

func (o *overload) throughput(db *router.DB) float64 {
	const window = 3 * time.Second
	var calls atomic.Int64
	began := time.Now()
	must(o.b, sched.Each(sched.Real{}, 256, 256, func(i int) (err error) {
		for key := overloadKey("probe", i); err == nil && time.Since(began) < window; calls.Add(1) {
			_, err = db.Increment(o.b.Context(), key, 1)
		}
		return err
	}))
	return float64(calls.Load()) / time.Since(began).Seconds()
}

// outcomes counts one kind of call.
type outcomes struct{ done, refused, unknown atomic.Int64 }

func (o *overload) run(c *cluster) {
	var (
		callers sync.WaitGroup
		routers []*router.DB
		counts  = map[string]*outcomes{}
	)
	for range smallRouters + largeRouters + largeTransactions {
		routers = append(routers, c.dialDefault())
	}
	ctx, end := context.Background(), time.Now().Add(*overloadFor)
	repeat := func(kind string, call func() error) {
		counts[kind] = cmp.Or(counts[kind], &outcomes{})
		count := counts[kind]
		callers.Go(func() {
			for time.Now().Before(end) && !o.b.Failed() {
				switch err := call(); {
				case err == nil:
					count.done.Add(1)
				case errors.Is(err, router.ErrUnknownOutcome):
					count.unknown.Add(1)
				case errors.Is(err, router.ErrUnavailable):
					count.refused.Add(1)
				default:
					o.b.Errorf("%s: %v", kind, err)
				}
			}
		})
	}
	for i := range smallCallers {
		db, t := routers[i%smallRouters], o.track("count", i, func(v []byte) (uint64, error) { return strconv.ParseUint(string(v), 10, 64) })
		repeat("increments", func() error {
			_, err := db.Increment(ctx, t.key, 1)
			if err == nil {
				t.least++
			}
			if err == nil || errors.Is(err, router.ErrUnknownOutcome) {
				t.most++
			}
			return err
		})
	}
	write := func(kind string, tallies []*tally, put func(value []byte) error) {
		var n uint64
		repeat(kind, func() error {
			n++
			err := put(o.numbered(n))
			for _, t := range tallies {
				if err == nil {
					t.least, t.most = n, n
				} else if errors.Is(err, router.ErrUnknownOutcome) {
					t.doubtful = append(t.doubtful, n)
				}
			}
			return err
		})
	}
	for r, db := range routers[smallRouters:][:largeRouters] {
		for i := range largeWriters {
			t := o.track("large", r*largeWriters+i, o.number)
			write("large puts", []*tally{t}, func(value []byte) error { return db.Put(ctx, t.key, value) })
		}
		for range largeReaders {
			repeat("large gets", func() error {
				value, err := db.Get(ctx, overloadKey("large", rand.IntN(largeRouters*largeWriters)))
				if errors.Is(err, router.ErrNotFound) {
					time.Sleep(time.Second) // until there is one
					return nil
				} else if err == nil {
					_, err = o.number(value)
				}
				return err
			})
		}
		repeat("slow scans", func() error {
			for _, err := range db.Scan(ctx, fmt.Appendf(nil, "%05d/fill/9", r%overloadRanges), nil) {
				time.Sleep(time.Millisecond)
				if err != nil || time.Now().After(end) {
					return err
				}
			}
			return nil
		})
	}
	for x := range largeTransactions {
		var tallies []*tally
		for i := range router.MaxTxnSize/router.MaxValueSize - 1 {
			tallies = append(tallies, o.track(fmt.Sprint("txn", x), i, o.number))
		}
		db := routers[smallRouters+largeRouters+x]
		write("60 MiB transactions", tallies, func(value []byte) error {
			return db.Update(ctx, func(tx *router.Txn) (err error) {
				for _, t := range tallies {
					err = errors.Join(err, tx.Put(t.key, value))
				}
				return err
			})
		})
	}
	callers.Wait()
	for kind, n := range counts {
		o.b.Logf("%s: %d done, %d refused, %d unknown", kind, n.done.Load(), n.refused.Load(), n.unknown.Load())
	}
	if counts["increments"].done.Load() == 0 || counts["large puts"].done.Load() == 0 {
		o.b.Error("the overload stopped all writes of a kind")
	}
}

// BenchmarkBudget fails if a node with the least budget grows past it, under values that
// churn its block cache from many threads. Run it with -benchtime 1x.
func BenchmarkBudget(b *testing.B) {
	b.Setenv("GOMAXPROCS", "8")
	c := &cluster{t: b}
	n := c.add("--memory", fmt.Sprint(memory.Least))
	n.start()
	c.run("bench", "--keys", "20000", "--value-size", "8000", "--workload", "get,cas,scan", "--duration", "15s").succeeds()
	peak := n.peakBytes()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	if peak > memory.Least {
		b.Errorf("the node grew to %d bytes, with a budget of %d", peak, memory.Least)
	}
}
