package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/shardd/shardd/internal/memory"
)

const (
	trimPeriod = 3 * time.Second
	// A process is resting if it allocates less than this in a period.
	restingBytes = 2 << 20
	// trimBytes is how much must have been allocated for another trim to be worth its collection.
	trimBytes = 64 << 20
)

// limitMemory keeps garbage and freed blocks from taking the process past its budget.
func limitMemory(budget int64) error {
	memory.ReturnLargeBlocks()
	plan, err := memory.Divide(budget)
	if err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(plan.Heap)
	}
	return err
}

// trimWhenResting gives memory back once the node has gone quiet. The runtime would
// keep room for a heap several times the live one, for good.
func trimWhenResting(ctx context.Context) {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, trimmed uint64
	for tick := time.Tick(trimPeriod); ctx.Err() == nil; <-tick {
		metrics.Read(sample)
		allocated := sample[0].Value.Uint64()
		if allocated-before < restingBytes && allocated-trimmed > trimBytes {
			debug.FreeOSMemory()
			trimmed = allocated
		}
		before = allocated
	}
}
