// Package memory divides a node's budget of memory among its uses.
package memory

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"
)

const (
	// Default leaves room to spare under a cap of 2 GB.
	Default = 1792 << 20
	// Least is the smallest budget. A few of the largest values must fit, in every stage at once.
	Least = 512 << 20
)

// Plan is a budget, divided. The zero budget's is the default.
type Plan struct {
	// Blocks is the engine's cache, from which it also takes its memtables.
	Blocks int64
	// Rows is the cache of newest versions.
	Rows int
	// Queue is the unit by which everything that waits is bounded.
	Queue int
	// Heap is a soft limit for Go's runtime, and covers whichever caches live there.
	Heap int64
}

// Divide gives the caches a larger part of a larger budget: longer queues
// would only make callers wait longer.
func Divide(budget int64) (Plan, error) {
	if budget = cmp.Or(budget, Default); budget < Least {
		return Plan{}, fmt.Errorf("a node needs at least %s of memory, and was given %s", humanize.IBytes(Least), humanize.IBytes(uint64(max(budget, 0))))
	}
	const program = 64 << 20
	heap := max(min(budget*2/7, 1<<30+budget/8), Least/2)
	// C's allocator wastes up to half as much again as the blocks take, when their sizes are mixed.
	share := (budget - heap - program) / (8 + 6 + 5)
	p := Plan{Blocks: 8 * share, Rows: int(6 * share), Queue: int(min(heap/8, 256<<20)), Heap: heap}
	if blocksInHeap {
		p.Heap += (8 + 4) * share
	}
	if runtime.GOOS != "linux" {
		p.Heap += int64(p.Rows)
	}
	return p, nil
}
