package sim

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

// TestRoundTrips counts the sequential round trips of each kind of call. Every link has the same
// delay, which dwarfs the time of disks and of scheduling, so a call's duration gives the count.
func TestRoundTrips(t *testing.T) {
	const (
		oneWay  = 20 * time.Millisecond
		samples = 9
	)
	calls := []struct {
		name string
		most float64
		call func(scenario)
	}{
		{"a put", 2, func(sc scenario) { sc.put("a1", 1) }},
		{"a get", 1, func(sc scenario) { sc.number(sc.db, "a1") }},
		{"a read-write transaction in one range", 4, func(sc scenario) { sc.swap("a1", "a2") }},
		{"a read-write transaction across ranges", 4, func(sc scenario) { sc.swap("a1", "b1") }},
		{"a scan of four ranges", 4, func(sc scenario) { sc.expectPairs("a", "e", 5) }},
	}
	runUnrecorded(t, 1, 3, "b c d", func(sc scenario) {
		for _, key := range []string{"a1", "a2", "b1", "c1", "d1"} {
			sc.put(key, 1)
		}
		sc.delayEveryLink(oneWay)
		sc.driver.sleep(time.Minute) // placement spreads the leaders
		for _, c := range calls {
			var took []time.Duration
			for range samples {
				start := sc.w.now
				c.call(sc)
				took = append(took, sc.w.now-start)
				sc.driver.sleep(10 * oneWay) // so that no call waits for what the last left to do
			}
			slices.Sort(took)
			// A message one way is the smallest step, so the count is rounded to a half.
			trips := math.Round(float64(took[samples/2])/float64(oneWay)) / 2
			t.Logf("%4.1f round trips for %s", trips, c.name)
			if trips > c.most {
				t.Errorf("%s takes %v round trips, want at most %v", c.name, trips, c.most)
			}
		}
	})
}

// delayEveryLink makes d the time between any two processes, and disks all but instant.
func (sc scenario) delayEveryLink(d time.Duration) {
	sc.net.latency = time.Microsecond
	for _, m := range sc.machines {
		m.disk.latency = time.Microsecond
	}
	names := append(sc.addrs(), sc.driver.name)
	for _, from := range names {
		for _, to := range names {
			if from != to {
				sc.net.delays[[2]string{from, to}] = d
			}
		}
	}
}

// swap reads two keys at once and writes both, in a transaction.
func (sc scenario) swap(a, b string) {
	sc.must(sc.db.Update(sc.ctx, func(tx *router.Txn) error {
		values, err := tx.GetMany(sc.ctx, [][]byte{[]byte(a), []byte(b)})
		if err != nil {
			return err
		}
		if err := tx.Put([]byte(a), values[1]); err != nil {
			return err
		}
		return tx.Put([]byte(b), values[0])
	}))
}

// expectPairs scans a span that holds so many pairs.
func (sc scenario) expectPairs(from, to string, want int) {
	pairs := 0
	for _, err := range sc.db.Scan(sc.ctx, []byte(from), []byte(to)) {
		sc.must(err)
		pairs++
	}
	sc.expect(pairs == want, "the scan from %q to %q found %d pairs, want %d", from, to, pairs, want)
}
