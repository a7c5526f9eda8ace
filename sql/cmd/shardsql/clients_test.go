//go:build unix

package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/sqltest"
)

// PyMySQL turns autocommit off only if the greeting says that it is on.
func TestPyMySQLRollsBack(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import pymysql").Run() != nil {
		t.Skip("PyMySQL is not installed")
	}
	p := frontend(t, "--dir", t.TempDir())
	c := sqltest.Dial(t, p.addr)
	c.Run("CREATE TABLE t (s VARCHAR(9))")
	tool(t, `import pymysql, sys
db = pymysql.connect(host="127.0.0.1", port=int(sys.argv[1]), user="root", database="d")
db.cursor().execute("INSERT INTO t VALUES (%s)", "undone")
db.rollback()
db.cursor().execute("INSERT INTO t VALUES (%s)", "kept")
db.commit()
`, python, "-", p.port())
	c.Gives("kept", "SELECT s FROM t")
}

func TestTheClientPreparesStatements(t *testing.T) {
	t.Parallel()
	p := frontend(t, "--dir", t.TempDir())
	require.Equal(t, "3\n", p.mariadb(t, "PREPARE s FROM 'SELECT ? + 1'; SET @n = 2; EXECUTE s USING @n; DEALLOCATE PREPARE s", "mariadb", "-N"))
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
