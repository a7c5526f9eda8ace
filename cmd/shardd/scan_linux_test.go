package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/shardd/shardd/internal/base/sched"
)

// BenchmarkScanMemory scans 2 GB from a node, and reports the peak resident size of
// a client process that does nothing else.
func BenchmarkScanMemory(b *testing.B) {
	const pairs, valueBytes, limitMB = 500_000, 4000, 100
	if db := dialAsClient(b); db != nil {
		size := 0
		for pair, err := range db.Scan(b.Context(), nil, nil) {
			must(b, err)
			size += len(pair.Value)
		}
		if size != pairs*valueBytes {
			b.Fatalf("the scan gave %d bytes", size)
		}
		status, err := os.ReadFile("/proc/self/status") // the rusage of a child counts its parent's memory too
		must(b, err)
		fmt.Printf("%s", status)
		return
	}

	c := startAlone(b)
	db := c.dial()
	must(b, sched.Each(sched.Real{}, pairs, 256, func(i int) error {
		value := make([]byte, valueBytes)
		_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16)}).Read(value)
		return db.Put(b.Context(), fmt.Appendf(nil, "%08d", i), value)
	}))
	b.SetBytes(pairs * valueBytes)
	var peakMB float64
	for b.Loop() {
		status := c.client("-test.run=^$", "-test.bench=^"+b.Name()+"$", "-test.benchtime=1x").succeeds()
		kib, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1], 64)
		must(b, err)
		peakMB = max(peakMB, kib*1024/1e6)
	}
	b.ReportMetric(peakMB, "client-MB")
	if peakMB >= limitMB {
		b.Errorf("the client grew to %.0f MB, and the limit is %d", peakMB, limitMB)
	}
}
