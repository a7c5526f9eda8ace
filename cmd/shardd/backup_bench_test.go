//go:build linux

package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/router"
)

var (
	backupBytes      = flag.Int("backup.bytes", 2e9, "how much BenchmarkBackup backs up")
	backupValueBytes = flag.Int("backup.value", 256, "the size of BenchmarkBackup's values")
)

// putting has 512 callers put random values at the keys that next picks, until it returns false.
func putting(ctx context.Context, db *router.DB, puts *atomic.Int64, next func() (int, bool)) error {
	var callers errgroup.Group
	for caller := range 512 {
		callers.Go(func() error {
			random := rand.NewChaCha8([32]byte{byte(caller), byte(caller >> 8), byte(rand.Uint32()), byte(rand.Uint32())})
			value := make([]byte, *backupValueBytes)
			for i, ok := next(); ok; i, ok = next() {
				_, _ = random.Read(value)
				if err := db.Put(ctx, fmt.Appendf(nil, "data/%09d", i), value); err != nil {
					return err
				}
				puts.Add(1)
			}
			return nil
		})
	}
	return callers.Wait()
}

// putEvery puts every step-th of so many keys, in ascending order.
func putEvery(b *testing.B, db *router.DB, keys, step int) {
	var taken atomic.Int64
	must(b, putting(b.Context(), db, new(atomic.Int64), func() (int, bool) {
		i := int(taken.Add(1)-1) * step
		return i, i < keys
	}))
}

func seconds(f func()) float64 {
	began := time.Now()
	f()
	return time.Since(began).Seconds()
}

var peakResident = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// measure runs the process, and returns its time and its peak resident size. It samples the
// latter, since the rusage of a child counts its parent's memory too.
func (p *process) measure() (elapsed, peakMB float64) {
	elapsed = seconds(func() {
		for p.start(); !p.hasExited(); time.Sleep(10 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)) // it may just have exited
			if match := peakResident.FindSubmatch(status); match != nil {
				kib, _ := strconv.ParseFloat(string(match[1]), 64)
				peakMB = max(peakMB, kib*1024/1e6)
			}
		}
	})
	p.succeeds()
	return elapsed, peakMB
}

// BenchmarkBackup compares backups with a scan, and restores and imports with puts, on three
// nodes with every default. Run it once, with -benchtime 1x. Its figures are in docs/backups.md.
func BenchmarkBackup(b *testing.B) {
	keys := *backupBytes / *backupValueBytes
	dir := b.TempDir()
	dest, dump := filepath.Join(dir, "backups"), filepath.Join(dir, "pairs.jsonl")
	// report measures a command, and returns its time.
	report := func(name string, p *process) float64 {
		elapsed, peakMB := p.measure()
		b.ReportMetric(elapsed, name+"-s")
		b.ReportMetric(peakMB, name+"-MB")
		return elapsed
	}
	scan := func(db *router.DB) {
		found := 0
		for _, err := range db.Scan(b.Context(), nil, nil) {
			must(b, err)
			found++
		}
		if found != keys {
			b.Fatalf("the scan found %d keys, of %d", found, keys)
		}
	}
	discard := func(c *cluster) {
		kill(c.nodes...)
		for _, n := range c.nodes {
			must(b, os.RemoveAll(n.dir))
		}
	}

	source := startDefaultCluster(b)
	db := source.dialDefault()
	putSeconds := seconds(func() { putEvery(b, db, keys, 1) })
	b.ReportMetric(putSeconds, "put-s")
	scan(db) // so that neither of the next two is the one to wait for compactions
	scanSeconds := seconds(func() { scan(db) })
	b.ReportMetric(scanSeconds, "scan-s")
	b.ReportMetric(report("backup", source.run("backup", "create", dest))/scanSeconds, "backup/scan")
	whole := source.backUp(dest)

	putEvery(b, db, keys, 100)
	b.ReportMetric(100*float64(source.backUp(dest, "--incremental").Bytes)/float64(whole.Bytes), "incremental-%")

	out, err := os.Create(dump)
	must(b, err)
	printing := source.run("scan", "--json")
	printing.cmd.Stdout = out
	printing.measure()
	must(b, out.Close())

	b.ReportMetric(100*putRateKept(b, source, db, keys), "puts-kept-%")
	discard(source)

	for _, load := range [][]string{{"restore", dest, "--backup", whole.ID}, {"import", dump}} {
		target := startDefaultCluster(b)
		b.ReportMetric(putSeconds/report(load[0], target.run(load[0], load[1:]...)), load[0]+"-x-puts")
		scan(target.dialDefault())
		discard(target)
	}
	target := startDefaultCluster(b)
	report("restore-incremental", target.run("restore", dest))
	b.ReportMetric(0, "ns/op")
}

// putRateKept returns the rate of random puts during a full backup, as a share of their mean
// rate just before and just after.
func putRateKept(b *testing.B, c *cluster, db *router.DB, keys int) float64 {
	pause := func() { time.Sleep(5 * time.Second) }
	load, dest := startPutLoad(b, db, keys), b.TempDir()
	pause()
	before := load.rate(pause)
	during := load.rate(func() {
		elapsed, _ := c.run("backup", "create", dest).measure()
		b.ReportMetric(elapsed, "busy-backup-s")
	})
	after := load.rate(pause)
	load.stop()
	must(b, os.RemoveAll(dest))
	return during / ((before + after) / 2)
}

// putLoad is 512 callers that put at random among some keys.
type putLoad struct {
	b       *testing.B
	puts    atomic.Int64
	stopped atomic.Bool
	callers errgroup.Group
}

func startPutLoad(b *testing.B, db *router.DB, keys int) *putLoad {
	l := &putLoad{b: b}
	l.callers.Go(func() error {
		return putting(b.Context(), db, &l.puts, func() (int, bool) { return rand.IntN(keys), !l.stopped.Load() })
	})
	return l
}

// rate returns the puts a second while a function runs.
func (l *putLoad) rate(during func()) float64 {
	before := l.puts.Load()
	elapsed := seconds(during)
	return float64(l.puts.Load()-before) / elapsed
}

func (l *putLoad) stop() {
	l.stopped.Store(true)
	must(l.b, l.callers.Wait())
}
