package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/sql/internal/server"
)

const leastMemory = 64 << 20

// memoryBudget reads --memory. The default is less on a small host, and less again beside an embedded node.
func memoryBudget(flag string, embedded bool) (int64, error) {
	if flag != "" {
		bytes, err := humanize.ParseBytes(flag)
		if err != nil || bytes < leastMemory || bytes > math.MaxInt64 {
			return 0, fmt.Errorf("--memory must be a size of at least %s, such as 2GiB, which %q is not", humanize.IBytes(leastMemory), flag)
		}
		return int64(bytes), nil
	}
	budget, parts := uint64(server.DefaultMemory), uint64(2)
	if embedded {
		parts = 4
	}
	for _, source := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := source(); err == nil && limit > 0 {
			budget = min(budget, limit/parts)
		}
	}
	return int64(max(budget, leastMemory)), nil
}

// limitHeap has the collector keep the heap within the budget, until ctx ends. An embedded
// node shares the heap, so the limit gives way to what is live, or the collector would never rest.
func limitHeap(ctx context.Context, budget int64) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for tick := time.Tick(time.Second / 4); ctx.Err() == nil; <-tick {
		metrics.Read(live)
		debug.SetMemoryLimit(max(budget, int64(live[0].Value.Uint64())*3/2+leastMemory/2))
	}
}
