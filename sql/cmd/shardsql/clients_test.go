//go:build unix

package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

func TestADumpLoadsBack(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("testdata/shop.sql")
	require.NoError(t, err)
	from, to := frontend(t, "--dir", t.TempDir()), frontend(t, "--dir", t.TempDir())
	from.mariadb(t, string(script), "mariadb")
	require.Equal(t, "Zoë\t-0.0002\n", from.mariadb(t, "", "mariadb", "-N", "shop", "-e", "SELECT * FROM owed WHERE name = 'ZOE'"))

	// The driver reads them, so a value that the dump tool lost cannot pass for equal.
	contents := func(p process) (all []string) {
		c := sqltest.Dial(t, p.addr)
		c.Run("USE shop")
		for table := range strings.SplitSeq(c.Ask("SHOW TABLES"), ";") {
			all = append(all, slices.Sorted(strings.SplitSeq(c.Ask("SELECT * FROM `"+table+"`"), ";"))...)
			if table != "owed" {
				all = append(all, c.Ask("SHOW CREATE TABLE `"+table+"`"))
			}
		}
		return all
	}
	want := contents(from)
	for _, options := range [][]string{nil, {"--single-transaction", "--hex-blob", "--skip-extended-insert"}} {
		to.mariadb(t, from.mariadb(t, "", "mariadb-dump", append(options, "--databases", "shop")...), "mariadb")
		require.Equal(t, want, contents(to), "with options %v", options)
		to.mariadb(t, "DROP DATABASE shop", "mariadb")
	}
}

func TestAnEmbeddedNodeKeepsItsRows(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := frontend(t, "--dir", dir)
	c := sqltest.Dial(t, p.addr)
	c.Run("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)", "INSERT INTO t VALUES ()", "BEGIN", "INSERT INTO t VALUES ()")
	p.stop(t)

	p = frontend(t, "--dir", dir)
	sqltest.Dial(t, p.addr).Run("INSERT INTO t VALUES ()")
	p.kill()

	sqltest.Dial(t, frontend(t, "--dir", dir).addr).Gives("1;3", "SELECT id FROM t")
}

func TestSysbenchRuns(t *testing.T) {
	t.Parallel()
	p := frontend(t, "--dir", t.TempDir())
	c := sqltest.Dial(t, p.addr)
	for _, step := range [][]string{{"oltp_read_write", "prepare"}, {"oltp_point_select", "run"}, {"oltp_read_write", "run"}} {
		tool(t, "", "sysbench", append([]string{"--mysql-host=127.0.0.1", "--mysql-port=" + p.port(), "--mysql-user=root", "--mysql-db=d",
			"--table-size=2000", "--threads=2", "--events=20", "--time=0"}, step...)...)
	}
	c.Gives("2000,1,2000", "SELECT COUNT(*), MIN(id), MAX(id) FROM sbtest1")
}
