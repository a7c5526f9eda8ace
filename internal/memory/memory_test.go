package memory

import (
	"runtime"
	"strings"
	"testing"
)

func TestEveryUseGrowsWithTheBudgetAndAllFitInIt(t *testing.T) {
	var last Plan
	for budget := int64(Least); budget < 1<<40; budget += budget / 7 {
		p, err := Divide(budget)
		total := p.Heap
		if !blocksInHeap {
			total += p.Blocks
		}
		if runtime.GOOS == "linux" {
			total += int64(p.Rows)
		}
		if err != nil || total >= budget || p.Blocks <= last.Blocks || p.Rows <= last.Rows || p.Queue < max(last.Queue, 1) {
			t.Fatalf("%d bytes are divided as %+v (%v), after %+v", budget, p, err, last)
		}
		last = p
	}
}

func TestDefaultAndRefusals(t *testing.T) {
	if p, err := Divide(0); err != nil || p.Blocks != 512<<20 || p.Rows != 384<<20 || p.Queue != 64<<20 {
		t.Errorf("the default is %+v (%v)", p, err)
	}
	for _, budget := range []int64{-1, 2, Least - 1} {
		if _, err := Divide(budget); err == nil || !strings.Contains(err.Error(), "at least 512 MiB") {
			t.Errorf("a budget of %d: %v", budget, err)
		}
	}
}
