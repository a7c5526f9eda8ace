package server_test

import (
	"testing"

	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

// MySQL finds these rows only if it does not use the index, so its answers cannot be recorded.
func TestPrefixIndexesFindEqualTextsOfOtherLengths(t *testing.T) {
	addr, _ := servetest.Start(t)
	c := sqltest.Dial(t, addr)
	c.Run("CREATE DATABASE prefixes", "USE prefixes",
		"CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(8), b VARCHAR(8) COLLATE utf8mb4_unicode_ci, KEY (a(1)), KEY (b(1)))",
		"INSERT INTO t VALUES (1, 'ß', 'ß'), (2, 'ss', 'ss'), (4, 's', 's')")
	for _, column := range []string{"a", "b"} {
		for _, condition := range []string{" = 'ss'", " = 'ß'", " >= 'ß'", " BETWEEN 'sr' AND 'ss'"} {
			c.Gives("3", "SELECT SUM(id) FROM t FORCE INDEX ("+column+") WHERE "+column+condition)
		}
	}
}
