package sim

import (
	"testing"
	"time"
)

// An election takes three syncs in a row, and each may wait behind another. However
// slow the disks, short of stalled, a few syncs' time must be enough.
func TestElectsOnSlowDisks(t *testing.T) {
	const syncs = 12
	for _, cause := range []string{"split", "crash"} {
		for _, drag := range []time.Duration{300 * time.Millisecond, 700 * time.Millisecond, 1500 * time.Millisecond} {
			t.Run(cause+" "+drag.String(), func(t *testing.T) {
				setup{}.run(t, func(sc scenario) {
					ms := sc.shuffledMachines()
					sc.transferLeader(high, ms[0])
					for _, m := range ms {
						m.disk.extraSyncLatency = drag
					}
					ctx, cancel := sc.driver.WithTimeout(sc.ctx, time.Minute)
					defer cancel()
					if cause == "split" {
						sc.must(sc.db.Split(ctx, []byte(cut)))
					} else {
						ms[0].crash(false)
					}
					began := sc.w.now
					sc.must(sc.c.get(ctx, high))
					sc.expect(sc.w.now-began < 2*time.Second+syncs*drag, "a read took %v", sc.w.now-began)
					for _, m := range ms {
						m.disk.extraSyncLatency = 0
					}
				})
			})
		}
	}
}
