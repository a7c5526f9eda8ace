package memory

import (
	"runtime"
	"strings"
	"testing"
)

const mib, gib = 1 << 20, 1 << 30

// caches is how much of a plan's caches lies outside Go's heap.
func caches(p Plan) (bytes int64) {
	if !blocksInHeap {
		bytes += p.Blocks
	}
	if runtime.GOOS == "linux" {
		bytes += int64(p.Rows)
	}
	return bytes
}

func TestEveryUseGrowsWithTheBudgetAndAllFitInIt(t *testing.T) {
	var last Plan
	for budget := int64(leastDefault); budget < 1<<40; budget += budget / 7 {
		p, err := Divide(budget, Host{})
		if budget < Least {
			p, err = Divide(0, Host{Machine: 2 * budget})
		}
		if err != nil || p.Heap+caches(p) >= budget || p.Blocks <= last.Blocks || p.Rows <= last.Rows || p.Queue < max(last.Queue, 1) {
			t.Fatalf("%d bytes are divided as %+v (%v), after %+v", budget, p, err, last)
		}
		last = p
	}
}

func TestDefaultFollowsTheHost(t *testing.T) {
	for host, want := range map[Host]int64{
		{}:                                     Default,
		{Machine: 64 * gib}:                    Default,
		{Cgroup: 2 * gib, Machine: 64 * gib}:   Default,
		{Cgroup: gib, Machine: 64 * gib}:       896 * mib,
		{Cgroup: 256 * mib, Machine: 64 * gib}: 224 * mib,
		{Machine: 2 * gib}:                     gib,
		{Cgroup: 8 * gib, Machine: gib}:        512 * mib,
		{Cgroup: mib}:                          leastDefault,

		Host{Machine: 64 * gib}.Shared():              Default,
		Host{Cgroup: gib, Machine: 64 * gib}.Shared(): 448 * mib,
	} {
		if p, err := Divide(0, host); err != nil || p.Budget != want {
			t.Errorf("on %+v the budget is %d (%v), want %d", host, p.Budget, err, want)
		}
	}
	if host := ThisHost(); runtime.GOOS == "linux" && host.Machine < leastDefault {
		t.Errorf("this host is %+v", host)
	}
}

func TestHeapGivesWayToWhatIsOutsideIt(t *testing.T) {
	const code = 32 * mib
	for _, budget := range []int64{Least, gib, Default, 16 * gib} {
		p, _ := Divide(budget, Host{})
		if limit := p.HeapLimit(code + caches(p)); limit != p.Heap && !blocksInHeap {
			t.Errorf("of %d bytes, the heap gets %d and not its %d, though nothing is wasted", budget, limit, p.Heap)
		}
		// The plan allows for half as much again as the block cache. C's allocator has
		// been seen to take twice the size of a small one.
		outside := code + caches(p)
		if !blocksInHeap {
			outside += max(p.Blocks/2, min(p.Blocks, 512*mib))
		}
		overshoot := int64(p.Queue)
		if limit := p.HeapLimit(outside); outside+limit+overshoot > budget {
			t.Errorf("of %d bytes, the heap gets %d beside %d", budget, limit, outside)
		}
		if limit := p.HeapLimit(budget); limit < 4*int64(p.Queue) {
			t.Errorf("of %d bytes, the heap is cut to %d, too little for queues of %d", budget, limit, p.Queue)
		}
	}
}

func TestDefaultAndRefusals(t *testing.T) {
	if p, err := Divide(0, Host{}); err != nil || p.Blocks != 512*mib || p.Rows != 384*mib || p.Queue != 64*mib {
		t.Errorf("the default is %+v (%v)", p, err)
	}
	for _, budget := range []int64{-1, 2, Least - 1} {
		if _, err := Divide(budget, Host{}); err == nil || !strings.Contains(err.Error(), "at least 512 MiB") {
			t.Errorf("a budget of %d: %v", budget, err)
		}
	}
}
