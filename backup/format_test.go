package backup_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
)

var newFixture = flag.Bool("new-fixture", false, "make the fixture of the current format, which must not exist")

// fixtureMoments is what each backup of a fixture holds.
var fixtureMoments = []string{
	"\x00=zero a=1 b= c=3 d=4 \xff=\x00\xff",
	"\x00=zero a=1 b= c=changed e=5 \xff=\x00\xff",
	"\x00=zero a=1 b= c=changed e=5 \xff=\x00\xff",
}

// fixtureDeadline is that of key a. No TTL reaches so far, and a nearer one would pass.
const fixtureDeadline = 1 << 47

func fixture(format int) backup.Dir { return backup.Dir(fmt.Sprint("testdata/format-", format)) }

func makeFixture(t *testing.T, store backup.Dir) {
	if _, err := os.Stat(string(store)); err == nil {
		t.Fatalf("%s exists, and a fixture is never rewritten", store)
	}
	c := open(t, "c")
	c.put(fixtureMoments[0])
	lasting := kv.Write{Kind: kv.Put, ID: client.Of(c.db).NewRequestID(), Key: []byte("a"), Value: []byte("1"), Expiry: kv.ExpireAt(fixtureDeadline)}
	_, err := client.Of(c.db).Write(t.Context(), &lasting, nil)
	must(t, err)
	c.backUp(store, full)
	c.put("c=changed e=5")
	must(t, c.db.Delete(t.Context(), []byte("d")))
	c.backUp(store, incremental)
	c.backUp(store, incremental)
}

func TestRestoresTheBackupsOfEveryFormat(t *testing.T) {
	t.Parallel()
	if *newFixture {
		makeFixture(t, fixture(backup.Format))
	}
	c := open(t)
	for format := 1; format <= backup.Format; format++ {
		infos, err := backup.Verify(t.Context(), fixture(format), backup.VerifyOptions{})
		must(t, err)
		if len(infos) != len(fixtureMoments) {
			t.Fatalf("format %d has %d backups", format, len(infos))
		}
		for i, info := range infos {
			must(t, c.restore(fixture(format), info.ID))
			c.holds(fixtureMoments[i])
			c.hasTTL("a", router.MaxTTL)
			c.hasTTL("c", 0)
			c.clear()
		}
	}
}
