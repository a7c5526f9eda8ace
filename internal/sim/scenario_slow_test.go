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
		m.disk.drag = 200 * time.Millisecond
		return func() { m.disk.drag = 0 }
	},
}

const sixCuts = "b c d e f"

// sixRanges holds a key of each range that sixCuts makes.
var sixRanges = []string{"a", "b", "c", "d", "e", "f"}

func (y play) ranges() []router.RangeInfo {
	infos, err := y.db.Ranges(y.ctx)
	y.must(err)
	return infos
}

func (y play) ledBy(m *machine) (count int) {
	for _, r := range y.ranges() {
		if r.Leader == m.id {
			count++
		}
	}
	return count
}

// terms changes whenever any user range's leadership does.
func (y play) terms() (terms string) {
	for _, r := range y.ranges() {
		terms += fmt.Sprint(r.Term, " ")
	}
	return terms
}

// writeFor writes to each of the six ranges in turn.
func (y play) writeFor(d time.Duration) {
	for i, end := 0, y.w.now+d; y.w.now < end; i++ {
		y.put(sixRanges[i%len(sixRanges)], i)
		y.director.sleep(100 * time.Millisecond)
	}
}

func (y play) awaitEvenLeaders() {
	y.until("leaders are even", func() bool {
		return y.ledBy(y.machines[0]) == 2 && y.ledBy(y.machines[1]) == 2 && y.ledBy(y.machines[2]) == 2
	})
}

func TestSlowNodeLosesItsLeaderships(t *testing.T) {
	for cause, slowDown := range slowdowns {
		for _, placer := range []int{0, 1} {
			t.Run(fmt.Sprint(cause, " with placement on node ", placer+1), func(t *testing.T) {
				perform(t, scaled(1, 2), 3, sixCuts, func(y play) {
					y.leadAll(y.machines[placer])
					y.awaitEvenLeaders()
					m := y.machines[0]
					release := slowDown(m)
					y.writeFor(8 * time.Second)
					y.expect(y.ledBy(m) == 0, "the slow node still leads %d ranges", y.ledBy(m))

					terms := y.terms()
					y.writeFor(15 * time.Second)
					y.director.sleep(30 * time.Second)
					y.expect(y.terms() == terms, "while it stayed slow, busy and idle, terms went from %v to %v", terms, y.terms())

					release()
					y.awaitEvenLeaders()
				})
			})
		}
	}
}

func TestLeadersStayWhenAllNodesAreSlow(t *testing.T) {
	for cause, slowDown := range slowdowns {
		t.Run(cause, func(t *testing.T) {
			perform(t, scaled(1, 2), 3, sixCuts, func(y play) {
				y.awaitEvenLeaders()
				terms := y.terms()
				for _, m := range y.machines {
					slowDown(m)
				}
				y.writeFor(30 * time.Second)
				y.expect(y.terms() == terms, "terms went from %v to %v", terms, y.terms())
			})
		})
	}
}

func TestLeadersStayThroughOnePause(t *testing.T) {
	perform(t, scaled(1, 2), 3, sixCuts, func(y play) {
		y.awaitEvenLeaders()
		terms := y.terms()
		y.machines[0].p.pausedUntil = y.w.now + 700*time.Millisecond
		y.writeFor(10 * time.Second)
		y.expect(y.terms() == terms, "terms went from %v to %v", terms, y.terms())
	})
}

// A hot range makes whichever node leads it slow, so moving it cures nothing.
func TestSlownessThatFollowsARangeMovesItEverLessOften(t *testing.T) {
	perform(t, 1, 3, "", func(y play) {
		var (
			leader  *machine
			release = func() {}
			moves   []time.Duration
		)
		began := y.w.now
		for ; y.w.now < began+5*time.Minute; y.director.sleep(time.Second) {
			for _, m := range y.machines {
				if m != leader && y.ledBy(m) == 1 {
					release()
					leader, release = m, m.p.throttle()
					moves = append(moves, y.w.now-began)
				}
			}
		}
		// With probations that did not grow, it would move every ten seconds or so.
		y.expect(len(moves) > 5 && moves[len(moves)-5] < 150*time.Second, "the range moved at %v", moves)
	})
}
