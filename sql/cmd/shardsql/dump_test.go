//go:build unix

package main

import (
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/differential/writegen"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

var schemas = flag.Int("schemas", 20, "how many generated schemas to dump and load")

// contents returns all that a client can see of the current database. The driver reads it, so a
// value that the dump tool lost cannot pass for equal.
func contents(c sqltest.Conn) (all []string) {
	for table := range strings.SplitSeq(c.Ask("SHOW TABLES"), ";") {
		if table != "" {
			name := "`" + table + "`"
			all = append(all, c.Ask("SHOW CREATE TABLE "+name), c.Ask("SHOW FULL COLUMNS FROM "+name), c.Ask("CHECK TABLE "+name))
			all = append(all, slices.Sorted(strings.SplitSeq(c.Ask("SELECT * FROM "+name), ";"))...)
		}
	}
	return all
}

func TestGeneratedSchemasSurviveADump(t *testing.T) {
	t.Parallel()
	p := frontend(t, "--dir", t.TempDir())
	for seed := range uint64(*schemas) {
		c, statements := sqltest.Dial(t, p.addr), writegen.Schema(rand.New(rand.NewPCG(seed, 0)))
		for _, s := range statements {
			_, err := c.Try(s.SQL.String())
			require.NotContains(t, []int{1064, 1105}, sqltest.Number(err), "%s: %v", s.SQL, err)
		}
		want, dump := contents(c), p.mariadb(t, "", "mariadb-dump", "--databases", "d")
		for i := range want { // As from MySQL, a dump has JSON as text, in which a DECIMAL reads back as a DOUBLE.
			want[i] = strings.ReplaceAll(want[i], "[1.50]", "[1.5]")
		}
		c.Run("DROP DATABASE d")
		p.mariadb(t, dump, "mariadb")
		c.Run("USE d")
		require.Equal(t, want, contents(c), "seed %d:\n%s", seed, statements)
		c.Run("DROP DATABASE d")
		require.NoError(t, c.Close())
	}
}

func TestADumpLoadsBack(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("testdata/shop.sql")
	require.NoError(t, err)
	from, to := frontend(t, "--dir", t.TempDir()), frontend(t, "--dir", t.TempDir())
	from.mariadb(t, string(script), "mariadb")
	require.Equal(t, "Zoë\t-0.0002\n", from.mariadb(t, "", "mariadb", "-N", "shop", "-e", "SELECT * FROM owed WHERE name = 'ZOE'"))

	shop := func(p process) []string {
		c := sqltest.Dial(t, p.addr)
		c.Run("USE shop")
		return contents(c)
	}
	want := shop(from)
	for _, options := range [][]string{nil, {"--single-transaction", "--hex-blob", "--skip-extended-insert"}} {
		to.mariadb(t, from.mariadb(t, "", "mariadb-dump", append(options, "--databases", "shop")...), "mariadb")
		require.Equal(t, want, shop(to), "with options %v", options)
		to.mariadb(t, "DROP DATABASE shop", "mariadb")
	}
}
