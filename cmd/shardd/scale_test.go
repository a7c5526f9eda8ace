//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/router"
)

// These benchmarks run three nodes with every default. Each takes minutes, so run
// it once, with -benchtime 1x. Their figures are in docs/ranges.md.

var (
	scaleBytes  = flag.Int("scale.bytes", 2e9, "how much BenchmarkLoadAndDelete loads")
	scaleRanges = flag.Int("scale.ranges", 10_000, "how many ranges BenchmarkManyRanges makes")
)

func startDefaultCluster(b *testing.B) *cluster { return startCluster(b, 3) }

// dialDefault connects with the default timeout.
func (c *cluster) dialDefault() *router.DB {
	db, err := router.Dial(c.t.Context(), []string{c.addrs()})
	must(c.t, err)
	c.t.Cleanup(func() { must(c.t, db.Close()) })
	return db
}

// eventuallyInMinutes is eventually, for what takes minutes.
func eventuallyInMinutes(b *testing.B, what string, holds func() bool) {
	b.Helper()
	for limit := time.Now().Add(10 * time.Minute); !holds(); time.Sleep(time.Second) {
		if time.Now().After(limit) {
			b.Fatalf("timed out waiting until %s", what)
		}
	}
}

func BenchmarkLoadAndDelete(b *testing.B) {
	const valueBytes = 4000
	order := shuffled(*scaleBytes / valueBytes)
	b.Run("ascending", func(b *testing.B) { loadAndDelete(b, slices.Sorted(slices.Values(order)), valueBytes) })
	b.Run("random", func(b *testing.B) { loadAndDelete(b, order, valueBytes) })
}

func loadAndDelete(b *testing.B, order []int, valueBytes int) {
	c := startDefaultCluster(b)
	db, began := c.dialDefault(), time.Now()
	fill(b, db, order, valueBytes)
	b.ReportMetric(time.Since(began).Seconds(), "load-s")

	var split []int64
	eventuallyInMinutes(b, "no range is too large", func() bool {
		split = sizes(rangesOf(b, db))
		return slices.Max(split) <= 64<<20
	})
	b.ReportMetric(float64(len(split)), "ranges")
	for name, i := range map[string]int{"least": 0, "median": len(split) / 2, "most": len(split) - 1} {
		b.ReportMetric(float64(split[i])/(1<<20), name+"-MiB")
	}
	full := c.diskBytes()
	b.ReportMetric(float64(full)/3e6, "full-MB/node")

	began = time.Now()
	must(b, db.DeleteRange(b.Context(), nil, nil))
	b.ReportMetric(time.Since(began).Seconds(), "delete-s")
	eventuallyInMinutes(b, "90% of the space is back", func() bool { return c.diskBytes() <= full/10 })
	b.ReportMetric(time.Since(began).Seconds(), "freed-s")
	eventuallyInMinutes(b, "one range is left", func() bool { return len(rangesOf(b, db)) == 1 })
	b.ReportMetric(time.Since(began).Seconds(), "merged-s")
	b.ReportMetric(float64(c.diskBytes())/3e6, "left-MB/node")
	c.isWhole(1, 3)
}

// diskBytes counts the blocks of the nodes' files, as du does.
func (c *cluster) diskBytes() (total int64) {
	for _, n := range c.nodes {
		must(c.t, filepath.Walk(n.dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				total += info.Sys().(*syscall.Stat_t).Blocks * 512
			} else if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	return total
}

func BenchmarkManyRanges(b *testing.B) {
	c, keys := startDefaultCluster(b), cuts(*scaleRanges)
	began := time.Now()
	c.run("split", keys...).succeeds()
	b.Logf("split in %v", time.Since(began))
	keys = append(keys, "0")
	c.writeEach(keys)
	awaitBalance(b, c.dialDefault(), 3, 3)

	b.Run("idle", c.measureIdle)
	b.Run("restart", func(b *testing.B) {
		for b.Loop() {
			kill(c.nodes...)
			for _, n := range c.nodes {
				n.process = n.command().start()
			}
			c.writeEach(keys)
		}
	})
	b.Run("idle-again", c.measureIdle)
}

// writeEach increments every key, through a router that knows nothing yet.
func (c *cluster) writeEach(keys []string) {
	db := c.dial()
	callers, ctx := errgroup.WithContext(context.Background())
	callers.SetLimit(256)
	for _, key := range keys {
		callers.Go(func() error {
			_, err := db.Increment(ctx, []byte(key), 1)
			return err
		})
	}
	must(c.t, callers.Wait())
}

// measureIdle reports the costliest node. It first lets the last writes' garbage be collected.
func (c *cluster) measureIdle(b *testing.B) {
	const window = 30 * time.Second
	time.Sleep(5 * window)
	var before []time.Duration
	for _, n := range c.nodes {
		cpu, _ := n.usage()
		before = append(before, cpu)
	}
	time.Sleep(window)
	var share, resident float64
	for i, n := range c.nodes {
		cpu, bytes := n.usage()
		share, resident = max(share, float64(cpu-before[i])/float64(window)), max(resident, float64(bytes))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*share, "%core")
	b.ReportMetric(resident/1e6, "resident-MB")
}

// usage returns the processor time and the resident memory of the node's process.
func (n *node) usage() (cpu time.Duration, resident int) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", n.cmd.Process.Pid))
	must(n.t, err)
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	field := func(number int) int { // as proc(5) counts them
		value, err := strconv.Atoi(fields[number-2])
		must(n.t, err)
		return value
	}
	return time.Duration(field(14)+field(15)) * 10 * time.Millisecond, field(24) * os.Getpagesize()
}
