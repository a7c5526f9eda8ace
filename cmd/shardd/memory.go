package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/prometheus/procfs"

	"github.com/shardd/shardd/internal/base/memory"
)

const (
	measurePeriod = 500 * time.Millisecond
	trimPeriod    = 3 * time.Second
	// A process is idle if it allocates less than this in a period.
	idleBytes = 2 << 20
	// trimBytes is how much must have been allocated for another trim to be worth its collection.
	trimBytes = 64 << 20
)

// limitHeap sets Go's soft memory limit so that garbage cannot take the process past its budget.
// Where the resident size can be measured, it lowers the limit as memory outside Go's runtime
// grows. It runs on a goroutine of its own until ctx ends.
func limitHeap(ctx context.Context, plan memory.Plan) {
	if os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	debug.SetMemoryLimit(plan.Heap)
	self, err := procfs.Self()
	if err != nil {
		return
	}
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	limit := plan.Heap
	for tick := time.Tick(measurePeriod); ctx.Err() == nil; <-tick {
		stat, err := self.Stat()
		if err != nil {
			continue
		}
		metrics.Read(samples)
		inside := int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
		// Setting the limit stops the world, so small changes are left out.
		next := plan.HeapLimit(int64(stat.ResidentMemory()) - inside)
		if next>>20 != limit>>20 {
			limit = next
			debug.SetMemoryLimit(limit)
		}
	}
}

// trimWhenIdle returns free memory to the operating system once the node is idle. The runtime
// would otherwise keep several times the live heap indefinitely. It runs on a goroutine of its
// own until ctx ends.
func trimWhenIdle(ctx context.Context) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, trimmed uint64
	for tick := time.Tick(trimPeriod); ctx.Err() == nil; <-tick {
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-before < idleBytes && allocated-trimmed > trimBytes {
			debug.FreeOSMemory()
			trimmed = allocated
		}
		before = allocated
	}
}
