package sim

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/router"
)

func TestDeleteRangeNeverWaitsForCollection(t *testing.T) {
	const prefixes = 400
	prefix := func(i int) string { return fmt.Sprintf("%086d", i) }
	perform(t, 1, 3, "", func(y play) {
		y.watch.fewKeys = 0 // so that each call stores an erasure
		for i := range prefixes {
			y.put(prefix(i)+"/key", 1)
		}
		snapshot, err := y.db.Snapshot(y.ctx) // nothing can be collected while it is open
		y.must(err)
		defer snapshot.Close()
		for i := range prefixes {
			y.must(y.db.DeleteRange(y.ctx, []byte(prefix(i)), router.PrefixEnd([]byte(prefix(i)))))
		}
		for i := range prefixes {
			key := prefix(i) + "/key"
			y.expect(y.number(snapshot, key) == 1 && y.number(y.db, key) == 0, "key %d is not in the snapshot alone", i)
		}
	})
}
