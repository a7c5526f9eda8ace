package server_test

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
)

func TestLoadDataReadsEachFormat(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(5) DEFAULT 'none', n INT NOT NULL DEFAULT 9 CHECK (n < 100))")
	for i, load := range []struct{ file, clauses, want string }{
		{"1\ta\\tb\t1\n2\t\\N\t2\n3\tNULL\t3", "INTO TABLE t", "1,a\tb,1;2,-,2;3,NULL,3"},
		{"id,s,n\r\n1,\"a,\"\"b\",1\r\n2,NULL,2\r\n3,\"x\r\n\",3\r\n", `INTO TABLE t FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' LINES TERMINATED BY '\r\n' IGNORE 1 LINES`,
			"1,a,\"b,1;2,-,2;3,x\r\n,3"},
		{"skipped\n>1\ta\t1\nx>2\tb\t2\n", "INTO TABLE t LINES STARTING BY '>'", "1,a,1;2,b,2"},
		{"1\t4\n2\t5\n", "INTO TABLE t (id, @half) SET n = @half * 2", "1,none,8;2,none,10"},
		{"1\t\xe9\t1\n", "INTO TABLE t CHARACTER SET latin1", "1,é,1"},
		// Duplicates and rows that fail a check are skipped, and values are adjusted.
		{"1\ta\t1\n1\tb\t2\n2\tc\t200\n3\ttoo long\t\\N\n", "INTO TABLE t", "1,a,1;3,too l,0"},
		{"1\ta\t1\n1\tb\t2\n", "REPLACE INTO TABLE t", "1,b,2"},
	} {
		name := t.Name() + strconv.Itoa(i)
		mysql.RegisterReaderHandler(name, func() io.Reader { return strings.NewReader(load.file) })
		c.Run("DELETE FROM t", "LOAD DATA LOCAL INFILE 'Reader::"+name+"' "+load.clauses)
		c.Gives(load.want, "SELECT id, IFNULL(s, '-'), n FROM t")
	}
}
