// Package memory chooses a node's budget of memory, and divides it among its uses.
// Its values never change, so any goroutine may use them.
package memory

import (
	"fmt"
	"runtime"

	"github.com/dustin/go-humanize"
)

const (
	// Default is the budget on a host that has that much to spare. It fits under a cap of 2 GiB.
	Default = 1792 << 20
	// Least is the smallest budget that a node can keep to under any load: a few of the largest
	// values must fit in every stage of a write at once. Only the default on a small host may be
	// lower.
	Least = 512 << 20
	// leastDefault still gives the engine a cache that is larger than its memtables.
	leastDefault = 128 << 20
)

// Plan divides a node's memory budget among its uses. All fields are in bytes.
type Plan struct {
	Budget int64
	// Blocks is the engine's cache, from which it also takes its memtables.
	Blocks int64
	// Rows is the cache of newest versions.
	Rows int
	// Queue is the base size from which the limits of the node's queues are derived.
	Queue int
	// Heap is a soft limit for Go's runtime, and covers whichever caches live there.
	Heap int64

	// leastHeap is the lowest that HeapLimit returns. Below it, the garbage collector would run
	// continuously.
	leastHeap int64
	// margin is kept free for a heap that passes its soft limit, as it does when
	// allocation outruns the collector.
	margin int64
}

// Divide divides a budget, or the host's default if it is zero. It gives the caches a
// larger part of a larger budget: longer queues would only make callers wait longer.
func Divide(budget int64, host Host) (Plan, error) {
	if budget == 0 {
		budget = host.defaultBudget()
	} else if budget < Least {
		return Plan{}, fmt.Errorf("a node needs at least %s of memory, and was given %s", humanize.IBytes(Least), humanize.IBytes(uint64(max(budget, 0))))
	}
	program := min(64<<20, budget/8)
	heap := max(min(budget*2/7, 1<<30+budget/8), min(budget, Least)/2)
	// C's allocator wastes up to half as much again as the blocks take, when their sizes are mixed.
	share := (budget - heap - program) / (8 + 6 + 5)
	p := Plan{Budget: budget, Blocks: 8 * share, Rows: int(6 * share), Queue: int(min(heap/8, 256<<20)), Heap: heap, margin: heap / 4}
	if blocksInHeap {
		p.Heap += (8 + 4) * share
	}
	if runtime.GOOS != "linux" {
		p.Heap += int64(p.Rows)
	}
	p.leastHeap = p.Heap - heap/2
	return p, nil
}

// HeapLimit returns Heap, lowered as needed to stay within the budget. The argument is the
// process's resident memory outside Go's runtime. It has to be measured, since it depends on the
// sizes of values and on C's allocator.
func (p Plan) HeapLimit(outside int64) int64 {
	return max(min(p.Heap, p.Budget-p.margin-outside), p.leastHeap)
}
