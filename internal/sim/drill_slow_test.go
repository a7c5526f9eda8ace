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
				setup{}.rehearse(t, func(d drill) {
					ms := d.cast()
					d.lead(high, ms[0])
					for _, m := range ms {
						m.disk.drag = drag
					}
					ctx, cancel := d.director.WithTimeout(d.ctx, time.Minute)
					defer cancel()
					if cause == "split" {
						d.must(d.db.Split(ctx, []byte(cut)))
					} else {
						ms[0].crash(false)
					}
					began := d.w.now
					d.must(d.c.get(ctx, high))
					d.expect(d.w.now-began < 2*time.Second+syncs*drag, "a read took %v", d.w.now-began)
					for _, m := range ms {
						m.disk.drag = 0
					}
				})
			})
		}
	}
}
