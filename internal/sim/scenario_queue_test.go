package sim

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/events"
	"github.com/shardd/shardd/router"
)

var queueStart, queueEnd = []byte("q/"), []byte("q0")

func itemKey(i int) string { return fmt.Sprintf("%s%05d", queueStart, i) }

// scanner is a router, a transaction or a snapshot.
type scanner interface {
	Scan(ctx context.Context, from, to []byte, opts ...router.ScanOption) iter.Seq2[router.KeyValue, error]
}

func (sc scenario) queuedKeys(from scanner, opts ...router.ScanOption) (keys []string) {
	for pair, err := range from.Scan(sc.ctx, queueStart, queueEnd, opts...) {
		sc.must(err)
		keys = append(keys, string(pair.Key))
	}
	return keys
}

func (sc scenario) enqueue(items int) {
	pairs := make([]router.KeyValue, items)
	for i := range pairs {
		pairs[i].Key = []byte(itemKey(i))
	}
	sc.must(sc.db.PutMany(sc.ctx, pairs))
}

// diskMoves returns how many seeks and steps all nodes' iterators make while f runs.
func (sc scenario) diskMoves(f func()) (moves int64) {
	for _, m := range sc.machines {
		moves -= m.disk.moves
	}
	f()
	for _, m := range sc.machines {
		moves += m.disk.moves
	}
	return moves
}

// Each replica checks, as the commit applies, the span that the transaction scanned.
func TestDrainingAQueueInTransactionsIsLinear(t *testing.T) {
	const items, batch = 3000, 10
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.enqueue(items)
		snapshot, err := sc.db.Snapshot(sc.ctx) // nothing can be collected while it is open
		sc.must(err)
		defer snapshot.Close()
		head := 0
		drainAThird := func() {
			for end := head + items/3; head < end; head += batch {
				sc.must(sc.db.Update(sc.ctx, func(tx *router.Txn) error {
					for i, key := range sc.queuedKeys(tx, router.Limit(batch)) {
						sc.expect(key == itemKey(head+i), "took %s for item %d", key, head+i)
						sc.must(tx.Delete([]byte(key)))
					}
					return nil
				}))
			}
		}
		first := sc.diskMoves(drainAThird)
		drainAThird()
		last := sc.diskMoves(drainAThird)
		sc.expect(last < 2*first, "the first third took %d moves, and the last %d", first, last)
		sc.expect(len(sc.queuedKeys(sc.db)) == 0 && len(sc.queuedKeys(snapshot)) == items, "the items are not in the snapshot alone")
	})
}

// Scans of the present and of snapshots are compared with a model, while deleted keys are written
// again, collected, and moved among ranges and leaders.
func TestScansSkipOnlyWhatIsDeleted(t *testing.T) {
	const items = 400
	runUnrecorded(t, scaled(1, 3), 3, "", func(sc scenario) {
		live := map[string]bool{}
		sc.enqueue(items)
		for i := range items {
			live[itemKey(i)] = true
		}
		compare := func(from scanner, want []string) {
			limit := 1 + sc.w.IntN(20)
			opts := []router.ScanOption{router.Limit(limit)}
			want = slices.Clone(want)
			if sc.w.chance(0.5) {
				opts = append(opts, router.Reverse())
				slices.Reverse(want)
			}
			want = want[:min(limit, len(want))]
			got := sc.queuedKeys(from, opts...)
			sc.expect(slices.Equal(got, want), "scanned %q, want %q", got, want)
		}
		change := func() {
			first := sc.w.IntN(items)
			if sc.w.chance(0.5) {
				sc.put(itemKey(first), 1)
				live[itemKey(first)] = true
				return
			}
			sc.must(sc.db.Update(sc.ctx, func(tx *router.Txn) error {
				for i := first - 80; i < first+80; i++ {
					sc.must(tx.Delete([]byte(itemKey(i))))
					delete(live, itemKey(i))
				}
				return nil
			}))
		}
		for round := range 24 {
			snapshot, err := sc.db.Snapshot(sc.ctx)
			sc.must(err)
			then := slices.Sorted(maps.Keys(live))
			for range 3 {
				change()
				compare(snapshot, then)
				compare(sc.db, slices.Sorted(maps.Keys(live)))
				compare(snapshot, then)
			}
			snapshot.Close()
			middle := []byte(itemKey(items / 2))
			switch round % 12 {
			case 3:
				sc.must(sc.db.Split(sc.ctx, middle))
			case 5:
				to := pick(sc.w, sc.machines...)
				sc.until(to.addr+" leads", func() bool { return sc.db.Transfer(sc.ctx, queueStart, to.id) == nil })
			case 7:
				sc.must(sc.db.Merge(sc.ctx, middle))
			case 9:
				sc.driver.sleep(20 * time.Second)
			}
		}
		sc.expect(sc.traced(events.GarbageCollected) > 0, "nothing was collected")
	})
}
