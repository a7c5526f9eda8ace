package replica

import (
	"fmt"
	"math"
	"testing"
)

func TestHotKeyIsFoundAtAnyLoadAndForgotten(t *testing.T) {
	for _, perScan := range []int{40, 2048, 100_000} {
		var h hotKeys
		// Every fourth request is for the hot key, a pattern that even spacing would miss or overrate.
		for scan := range 2 * hotKeyScans {
			for i := range perScan {
				if i%4 == 1 {
					h.count([]byte("hot"))
				} else {
					h.count(fmt.Append(nil, scan, i))
				}
			}
			if n := len(h.current.keys); n > 10*wantedSamples {
				t.Errorf("of %d requests, %d were sampled", perScan, n)
			}
			h.endScan(ScanInterval)
		}
		want := float64(perScan) / 4 / ScanInterval.Seconds()
		if hot := h.hottest(); len(hot) != 1 || string(hot[0].Key) != "hot" || math.Abs(hot[0].Rate/want-1) > 0.25 {
			t.Errorf("with %v requests a second for one key, the hottest are %v", want, hot)
		}
		for range hotKeyScans {
			h.endScan(ScanInterval)
		}
		if hot := h.hottest(); len(hot) > 0 {
			t.Errorf("with no load, the hottest are %v", hot)
		}
	}
}
