package sim

import (
	"errors"
	"testing"

	"github.com/shardd/shardd/router"
)

func TestAMinorityAnswersStaleReads(t *testing.T) {
	runUnrecorded(t, 3, 3, cut, func(sc scenario) {
		ms := sc.shuffledMachines()
		sc.put("a", 1)
		sc.put("b", 1)
		sc.put("z", 1)
		sc.watch.rangeTombstoneMinKeys = 0
		sc.must(sc.db.DeleteRange(sc.ctx, []byte("aa"), []byte("c")))
		sc.until("every replica has caught up", func() bool { return sc.checkIdle(sc.ctx, sc.db) == nil })

		expectStale := func(db *router.DB) {
			for _, key := range []string{"a", "z"} {
				value, err := db.Get(sc.ctx, []byte(key), router.Stale())
				sc.expect(err == nil && string(value) == "1", "%s reads as %q: %v", key, value, err)
			}
			_, err := db.Get(sc.ctx, []byte("b"), router.Stale())
			sc.expect(errors.Is(err, router.ErrNotFound), "a deleted key gives %v", err)
		}
		ms[0].crash(false)
		sc.cutLinks(sc.driver.name, ms[1]) // it is silent, where the other refuses connections
		sc.cutLinks(ms[1].addr, ms[2])
		expectStale(sc.db)
		_, err := sc.db.Get(sc.ctx, []byte("a"))
		sc.expect(errors.Is(err, router.ErrUnavailable), "a read that is not stale gives %v", err)

		ms[1].crash(false)
		sc.restart(ms[2])
		cold := sc.newActor()
		cold.spawn(func() { expectStale(cold.db) })
		cold.join()

		ms[2].crash(false)
		_, err = sc.db.Get(sc.ctx, []byte("a"), router.Stale())
		sc.expect(errors.Is(err, router.ErrUnavailable), "with no node up, a stale read gives %v", err)
	})
}
