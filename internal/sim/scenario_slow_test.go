package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

// slowdowns each make a machine slow, and return the function that ends that.
var slowdowns = map[string]func(*machine) (release func()){
	"processor": func(m *machine) func() { return m.p.throttle() },
	"disk": func(m *machine) func() {
		m.disk.extraSyncLatency = 200 * time.Millisecond
		return func() { m.disk.extraSyncLatency = 0 }
	},
}

const sixCuts = "b c d e f"

// sixRanges holds a key of each range that sixCuts makes.
var sixRanges = []string{"a", "b", "c", "d", "e", "f"}

func (sc scenario) ranges() []router.RangeInfo {
	infos, err := sc.db.Ranges(sc.ctx)
	sc.must(err)
	return infos
}

func (sc scenario) ledBy(m *machine) (count int) {
	for _, r := range sc.ranges() {
		if r.Leader == m.id {
			count++
		}
	}
	return count
}

// terms changes whenever any user range's leadership does.
func (sc scenario) terms() (terms string) {
	for _, r := range sc.ranges() {
		terms += fmt.Sprint(r.Term, " ")
	}
	return terms
}

// writeFor writes to each of the six ranges in turn.
func (sc scenario) writeFor(d time.Duration) {
	for i, end := 0, sc.w.now+d; sc.w.now < end; i++ {
		sc.put(sixRanges[i%len(sixRanges)], i)
		sc.driver.sleep(100 * time.Millisecond)
	}
}

func (sc scenario) awaitEvenLeaders() {
	sc.until("leaders are even", func() bool {
		return sc.ledBy(sc.machines[0]) == 2 && sc.ledBy(sc.machines[1]) == 2 && sc.ledBy(sc.machines[2]) == 2
	})
}

func TestSlowNodeLosesItsLeaderships(t *testing.T) {
	for cause, slowDown := range slowdowns {
		for _, systemLeader := range []int{0, 1} {
			t.Run(fmt.Sprint(cause, " with placement on node ", systemLeader+1), func(t *testing.T) {
				runUnrecorded(t, scaled(1, 2), 3, sixCuts, func(sc scenario) {
					sc.leadAll(sc.machines[systemLeader])
					sc.awaitEvenLeaders()
					m := sc.machines[0]
					release := slowDown(m)
					sc.writeFor(8 * time.Second)
					sc.expect(sc.ledBy(m) == 0, "the slow node still leads %d ranges", sc.ledBy(m))

					terms := sc.terms()
					sc.writeFor(15 * time.Second)
					sc.driver.sleep(30 * time.Second)
					sc.expect(sc.terms() == terms, "while it stayed slow, busy and idle, terms went from %v to %v", terms, sc.terms())

					release()
					sc.awaitEvenLeaders()
				})
			})
		}
	}
}

func TestLeadersStayWhenAllNodesAreSlow(t *testing.T) {
	for cause, slowDown := range slowdowns {
		t.Run(cause, func(t *testing.T) {
			runUnrecorded(t, scaled(1, 2), 3, sixCuts, func(sc scenario) {
				sc.awaitEvenLeaders()
				terms := sc.terms()
				for _, m := range sc.machines {
					slowDown(m)
				}
				sc.writeFor(30 * time.Second)
				sc.expect(sc.terms() == terms, "terms went from %v to %v", terms, sc.terms())
			})
		})
	}
}

func TestLeadersStayThroughOnePause(t *testing.T) {
	runUnrecorded(t, scaled(1, 2), 3, sixCuts, func(sc scenario) {
		sc.awaitEvenLeaders()
		terms := sc.terms()
		sc.machines[0].p.pausedUntil = sc.w.now + 700*time.Millisecond
		sc.writeFor(10 * time.Second)
		sc.expect(sc.terms() == terms, "terms went from %v to %v", terms, sc.terms())
	})
}

// A hot range makes whichever node leads it slow, so moving it cures nothing.
func TestSlownessThatFollowsARangeMovesItEverLessOften(t *testing.T) {
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		var (
			leader  *machine
			release = func() {}
			moves   []time.Duration
		)
		began := sc.w.now
		for ; sc.w.now < began+5*time.Minute; sc.driver.sleep(time.Second) {
			for _, m := range sc.machines {
				if m != leader && sc.ledBy(m) == 1 {
					release()
					leader, release = m, m.p.throttle()
					moves = append(moves, sc.w.now-began)
				}
			}
		}
		// With probations that did not grow, it would move every ten seconds or so.
		sc.expect(len(moves) > 5 && moves[len(moves)-5] < 150*time.Second, "the range moved at %v", moves)
	})
}
