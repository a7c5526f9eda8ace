package server_test

import (
	"testing"

	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

func TestWritesThatMySQLMakesIrregularlyAreRefused(t *testing.T) {
	addr, _ := servetest.Start(t)
	c := sqltest.Dial(t, addr)
	c.Run("CREATE DATABASE irregular", "USE irregular",
		`CREATE TABLE t (u INT UNSIGNED, f FLOAT(5,2), tm TIME, y YEAR DEFAULT 0, e ENUM('a'), s VARCHAR(9) UNIQUE, parent VARCHAR(9),
			KEY ((u + 1)), FOREIGN KEY (parent) REFERENCES t (s))`,
		"INSERT INTO t (u, f, tm) VALUES (1, 1, '00:00:00')")
	for _, statement := range []string{
		"UPDATE IGNORE t SET u = 4294967295",
		"UPDATE t SET s = f",
		"UPDATE t SET s = y",
		"UPDATE t SET e = x'61ff'",
		"SELECT f FROM t UNION SELECT s FROM t",
		"ALTER TABLE t MODIFY tm BIT(4)",
		"ALTER TABLE t MODIFY parent DATE",
		"ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
		"ALTER TABLE t MODIFY f DOUBLE, ALGORITHM=INPLACE",
		"ALTER TABLE t ADD KEY (f), ALGORITHM=INSTANT",
		"ALTER TABLE t ADD CHECK (u > 0), LOCK=NONE",
		"ALTER TABLE t ADD KEY (f DESC) USING HASH",
	} {
		c.Fails(sqltest.Unsupported, statement)
	}
	c.Run("CREATE TABLE c (id INT, s VARCHAR(4), CHECK (s <> 'a'))", "INSERT INTO c VALUES (1, 'a ')", "SET sql_mode = ''")
	c.Fails(sqltest.Unsupported, "ALTER TABLE c MODIFY s VARCHAR(4) COLLATE utf8mb4_general_ci")
	c.Fails(sqltest.Unsupported, "ALTER TABLE c ADD PRIMARY KEY (id), ALGORITHM=INPLACE")
}
