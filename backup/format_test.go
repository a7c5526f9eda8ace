package backup_test

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/shardd/shardd/backup"
)

var newFixture = flag.Bool("new-fixture", false, "make the fixture of the current format, which must not exist")

// fixtureMoments is what each backup of a fixture holds.
var fixtureMoments = []string{
	"\x00=zero a=1 b= c=3 d=4 \xff=\x00\xff",
	"\x00=zero a=1 b= c=changed e=5 \xff=\x00\xff",
	"\x00=zero a=1 b= c=changed e=5 \xff=\x00\xff",
}

func fixture(format int) backup.Dir { return backup.Dir(fmt.Sprint("testdata/format-", format)) }

func makeFixture(t *testing.T, store backup.Dir) {
	if _, err := os.Stat(string(store)); err == nil {
		t.Fatalf("%s exists, and a fixture is never rewritten", store)
	}
	c := open(t, "c")
	c.put(fixtureMoments[0])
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
			c.clear()
		}
	}
}
