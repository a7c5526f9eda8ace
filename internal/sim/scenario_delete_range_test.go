package sim

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/router"
)

func TestDeleteRangeNeverWaitsForCollection(t *testing.T) {
	const prefixes = 400
	prefix := func(i int) string { return fmt.Sprintf("%086d", i) }
	runUnrecorded(t, 1, 3, "", func(sc scenario) {
		sc.watch.rangeTombstoneMinKeys = 0 // so that each call stores a range tombstone
		for i := range prefixes {
			sc.put(prefix(i)+"/key", 1)
		}
		snapshot, err := sc.db.Snapshot(sc.ctx) // nothing can be collected while it is open
		sc.must(err)
		defer snapshot.Close()
		for i := range prefixes {
			sc.must(sc.db.DeleteRange(sc.ctx, []byte(prefix(i)), router.PrefixEnd([]byte(prefix(i)))))
		}
		for i := range prefixes {
			key := prefix(i) + "/key"
			sc.expect(sc.number(snapshot, key) == 1 && sc.number(sc.db, key) == 0, "key %d is not in the snapshot alone", i)
		}
	})
}
