//go:build unix

package main

import (
	"archive/zip"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

// A fixture holds a data directory that a release filled from shop.sql, and the rows
// that it then gave. Once released, it is never written again.

var newFixture = flag.String("new-fixture", "", "write a fixture at this `path`, such as testdata/format-2.zip")

func TestOpensTheTablesOfEveryFormat(t *testing.T) {
	t.Parallel()
	if *newFixture != "" {
		writeFixture(t, *newFixture)
	}
	paths, err := filepath.Glob("testdata/format-*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		dir := t.TempDir()
		archive, err := zip.OpenReader(path)
		require.NoError(t, err)
		require.NoError(t, os.CopyFS(dir, archive))
		require.NoError(t, archive.Close())
		want, err := os.ReadFile(filepath.Join(dir, "rows"))
		require.NoError(t, err)

		p := frontend(t, "--dir", filepath.Join(dir, "data"))
		c := sqltest.Dial(t, p.addr)
		// The first release printed a FLOAT with more digits than MySQL's six.
		require.Equal(t, strings.Replace(string(want), "1.6777216e+07", "1.67772e+07", 1), shopRows(c), path)
		c.Gives("1", "SELECT f = 16777216 FROM `every type` WHERE i8 = 0")
		c.Gives("shop.customers,check,status,OK;shop.bills,check,status,OK;shop.every type,check,status,OK", "CHECK TABLE customers, bills, `every type`")
		c.Gives("1", "SELECT id FROM customers WHERE name = 'ZOE'")
		c.Run("INSERT INTO customers (name) VALUES ('new')", "DELETE FROM customers WHERE id = 1")
		c.Gives("5", "SELECT id FROM customers WHERE name = 'new'")
		c.Gives("2", "SELECT customer FROM bills")
		p.stop(t)

		db, err := shardd.Open(t.Context(), filepath.Join(dir, "data"))
		require.NoError(t, err)
		_, err = sqltest.CheckIndexes(t.Context(), db)
		require.NoError(t, err, path)
		require.NoError(t, db.Close())
	}
}

func shopRows(c sqltest.Conn) string {
	var all []string
	c.Run("USE shop")
	for table := range strings.SplitSeq(c.Ask("SHOW TABLES"), ";") {
		all = append(all, slices.Sorted(strings.SplitSeq(c.Ask("SELECT * FROM `"+table+"`"), ";"))...)
	}
	return strings.Join(all, "\n")
}

func writeFixture(t *testing.T, path string) {
	script, err := os.ReadFile("testdata/shop.sql")
	require.NoError(t, err)
	dir := t.TempDir()
	p := frontend(t, "--dir", filepath.Join(dir, "data"))
	p.mariadb(t, string(script), "mariadb")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rows"), []byte(shopRows(sqltest.Dial(t, p.addr))), 0o600))
	p.stop(t)

	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	archive := zip.NewWriter(out)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, out.Close())
}
