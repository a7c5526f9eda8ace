package tuple_test

import (
	"bytes"
	"fmt"
	"log"
	"slices"

	"github.com/shardd/shardd/tuple"
)

// An index of scores by player, with each player's best first.
func Example() {
	entry := func(player string, score int64) []byte {
		return tuple.AppendInt(tuple.AppendString(nil, player, tuple.Asc), score, tuple.Desc)
	}
	keys := [][]byte{entry("anna", 70), entry("ann", -3), entry("ann", 1000), entry("ann", 9)}
	slices.SortFunc(keys, bytes.Compare) // as a scan returns them

	ann := tuple.AppendString(nil, "ann", tuple.Asc)
	for _, key := range keys {
		d := tuple.NewDecoder(key)
		player, err := d.String()
		if err != nil {
			log.Fatal(err)
		}
		score, err := d.Int()
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(player, score, bytes.HasPrefix(key, ann))
	}
	// Output:
	// ann 1000 true
	// ann 9 true
	// ann -3 true
	// anna 70 false
}
