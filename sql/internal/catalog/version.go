package catalog

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
)

// version is what VersionKey holds: a random number, a space, and how many entries the catalog
// has. Frontends rely on a version never standing for two catalogs, and a counter would repeat
// itself once a backup had been restored.
//
// It is nil in a new cluster. The first release stored a counter alone.
type version []byte

func newVersion(entries int) version { return fmt.Appendf(nil, "%d %d", rand.Uint64(), entries) }

// check refuses a catalog of which only some keys are there. A frontend would cache that
// under the version of the whole.
func (v version) check(entries int) error {
	_, count, counted := bytes.Cut(v, []byte(" "))
	if (counted && string(count) != strconv.Itoa(entries)) || (v == nil && entries > 0) {
		return fmt.Errorf("the SQL catalog is incomplete, as it is while a backup is being restored: it has %d definitions, and its version is %q", entries, v)
	}
	return nil
}
