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
	c.Refuses(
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
		"ALTER TABLE t COMMENT '', ALGORITHM=INSTANT",
		"ALTER TABLE t ADD day DATE NOT NULL, ALGORITHM=INSTANT",
		"ALTER TABLE t ADD at DATETIME(3) NOT NULL, ALGORITHM=INSTANT",
		"UPDATE t SET s = 123456789012e0",
		"CREATE TABLE inferred AS SELECT HEX(s) FROM t",
		"CREATE TABLE compared (n BIGINT CHECK (n <> 'A'))",
		"CREATE TABLE compared (day DATE, late BOOL AS (day > 1))",
		"ALTER TABLE t ADD adjusted TINYINT AS (u + 1000) VIRTUAL",
	)
	c.Run("CREATE TABLE p (id INT NOT NULL UNIQUE, d DATE, j JSON, v TINYINT AS (id) VIRTUAL)",
		"CREATE TABLE child (id INT, g TINYINT AS (id) STORED, parent INT, FOREIGN KEY (parent) REFERENCES p (id) ON DELETE CASCADE)",
		"INSERT INTO p (id, j) VALUES (1, '1')", "INSERT IGNORE INTO child (id) VALUES (1000)")
	c.Refuses(
		"UPDATE p SET id = d",
		"INSERT IGNORE INTO p (id) VALUES (1000)",
		"REPLACE INTO p (id) SELECT 2 FROM child",
		"UPDATE child, p SET child.parent = p.id",
		"UPDATE child, p SET p.j = '1.0'",
		"ALTER TABLE p MODIFY j INT",
	)
	c.Run("CREATE TABLE document (j JSON NOT NULL)", "CREATE TABLE defined (j JSON NOT NULL) AS SELECT j FROM document UNION ALL SELECT j FROM document")
	c.Refuses("CREATE TABLE united AS SELECT j FROM document UNION ALL SELECT j FROM document")
	c.Run("CREATE TABLE large (d DOUBLE, scaled DOUBLE(5,2))", "INSERT INTO large (d) VALUES (1e308)")
	c.Refuses("ALTER TABLE large MODIFY d INT")
	c.Refuses("UPDATE large SET scaled = d")
	c.Refuses("ALTER TABLE large MODIFY d DOUBLE(5,2)")
	c.Run("CREATE TABLE numerals (tiny TEXT, s VARCHAR(9), KEY ((s + 1)))", "INSERT INTO numerals VALUES ('1e-320', '1')")
	c.Refuses("ALTER TABLE numerals MODIFY tiny DECIMAL(5,2)", "UPDATE numerals SET s = '1x'")
	c.Run("CREATE TABLE cut (c CHAR(8), UNIQUE (c(2)))", "CREATE TABLE falling (n INT NOT NULL, UNIQUE (n DESC))")
	c.Refuses("INSERT INTO cut VALUES ('a b')")
	c.Refuses("ALTER TABLE falling ADD KEY (n(4))", "ALTER TABLE falling MODIFY n INT")
	c.Refuses("ALTER TABLE falling ADD id INT AUTO_INCREMENT PRIMARY KEY")
	c.Refuses("CREATE TABLE own (id INT NOT NULL UNIQUE, UNIQUE (id), FOREIGN KEY (id) REFERENCES own (id))")
	c.Run("CREATE TABLE loose (id INT NOT NULL UNIQUE)")
	c.Refuses("ALTER TABLE loose DROP KEY id, ALGORITHM=INPLACE")
	c.Run("CREATE TABLE c (id INT, s VARCHAR(4), CHECK (s <> 'a'))", "INSERT INTO c VALUES (1, 'a ')", "SET sql_mode = ''")
	c.Refuses("ALTER TABLE c MODIFY s VARCHAR(4) COLLATE utf8mb4_general_ci")
	c.Refuses("ALTER TABLE c ADD PRIMARY KEY (id), ALGORITHM=INPLACE")
	c.Refuses("ALTER TABLE c ADD day DATE DEFAULT '2020-00-01'")
}

func TestAnUpdateOfTwoTablesCannotReadWhatItWritesToTheOther(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE a (id INT PRIMARY KEY, x INT)", "CREATE TABLE b (id INT PRIMARY KEY, y INT)", "CREATE TABLE c (n INT)",
		"INSERT INTO a VALUES (1, 10)", "INSERT INTO b VALUES (1, 20)")
	c.Refuses(
		"UPDATE a JOIN b USING (id) SET b.y = a.x, a.x = 0",
		"UPDATE a JOIN b USING (id) SET a.x = 0, b.y = (SELECT SUM(n) FROM c)",
	)
	c.Run("UPDATE a JOIN b USING (id) SET b.y = b.y + a.id, a.x = a.x + 1")
	c.Gives("11,21", "SELECT x, y FROM a, b")
}

func TestAnUpdateOfAJoinCannotAdjustAValueForAScaledDouble(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, n INT, price DOUBLE(6,3))", "INSERT INTO t VALUES (1, 2024, 0)")
	c.Refuses(
		"UPDATE t a JOIN t b USING (id) SET a.price = b.n",
		"UPDATE t a JOIN t b USING (id) SET a.price = b.n / 7e0",
	)
	c.Run("UPDATE t a JOIN t b USING (id) SET a.price = ROUND(b.n / 7, 3)")
	c.Gives("289.143", "SELECT price FROM t")
	c.Run("UPDATE t a JOIN t b USING (id) SET a.price = 1.14", "UPDATE t a JOIN t b USING (id) SET a.price = -0.1")
	c.Gives("-0.1", "SELECT price FROM t")
}

func TestAStrictWriteCannotCompareAColumnWithAConstantOfAnotherKind(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (day DATE, price DECIMAL(5,2), ratio DOUBLE)", "INSERT INTO t VALUES ('2024-01-01', 0, NULL)")
	c.Refuses("DELETE FROM t WHERE day > 1", "DELETE FROM t WHERE price = ''", "DELETE FROM t WHERE ratio <= 'a'")
	c.Run("DELETE FROM t WHERE day = 0 OR price = '1.5' OR ratio = ' 2'")
	c.Gives("1", "SELECT COUNT(*) FROM t WHERE day > 1 AND price = ''")
}

func TestAFractionCannotBeRetypedAsBitsOrAYear(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (n DECIMAL(5,2), f FLOAT, large FLOAT)", "INSERT INTO t VALUES (-1.5, 1.5, 1e38)", "SET sql_mode = ''")
	c.Refuses("ALTER TABLE t MODIFY n BIT(4)", "ALTER TABLE t MODIFY f YEAR", "ALTER TABLE t MODIFY large BIGINT")
}

func TestAnIndexedEnumOfLatin1CannotBeRetypedAsText(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (narrow ENUM('new') CHARACTER SET latin1 UNIQUE, wide ENUM('new') UNIQUE)")
	c.Refuses("ALTER TABLE t MODIFY narrow VARCHAR(9)")
	c.Run("ALTER TABLE t MODIFY wide VARCHAR(9)", "ALTER TABLE t MODIFY narrow ENUM('new', 'done') CHARACTER SET latin1")
}

func TestAColumnThatACheckReadsCannotBeRetypedAsATime(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE t (n INT CHECK (n >= 0), tm TIME CHECK (tm > 0), free INT)")
	c.Refuses("ALTER TABLE t MODIFY n TIME", "ALTER TABLE t MODIFY tm INT")
	c.Run("ALTER TABLE t MODIFY n BIGINT, MODIFY tm TIME(3), MODIFY free TIME")
}

func TestValuesThatMySQLStoresInSeveralWaysAreRefused(t *testing.T) {
	c := newStore(t).connect()
	c.Run(`CREATE TABLE t (id INT, n BIGINT, day DATE, at DATETIME, tm TIME, f FLOAT, scaled DOUBLE(6,3), bits BIT(4), j JSON, s VARCHAR(19), body TEXT)`,
		"CREATE TABLE twin LIKE t", `INSERT INTO t (id, at, j) VALUES (1, '2024-01-02 03:04:05', '{"n": 7}')`)
	c.Refuses(
		"UPDATE t SET n = COALESCE(at)",
		"UPDATE t SET tm = IF(id, day, NULL)",
		"UPDATE t SET n = IFNULL(j, j)",
		"UPDATE t SET s = GREATEST(scaled, scaled)",
		"UPDATE t SET s = (SELECT bits FROM twin)",
		"UPDATE t SET day = j->'$.n'",
		`UPDATE t SET tm = CAST('"a"' AS JSON)`,
		"UPDATE t JOIN twin USING (id) SET t.at = CASE WHEN id THEN twin.tm END",
		"INSERT INTO t (body) SELECT COALESCE(f) FROM twin",
		"INSERT INTO t (n) SELECT COALESCE(at) FROM twin",
		"INSERT INTO t (day, n) VALUES ('2024-01-02', day)",
		"ALTER TABLE t ADD copied INT AS (day) STORED",
		"ALTER TABLE t ADD copied TEXT DEFAULT (f)",
	)
	c.Run("UPDATE t SET n = JSON_EXTRACT(COALESCE(j, '{}'), '$.n'), day = COALESCE(day, at), tm = IFNULL(at, at), s = COALESCE(day)")
	c.Gives("7,2024-01-02,03:04:05,2024-01-02", "SELECT n, day, tm, s FROM t")
	c.Run("INSERT INTO twin (n, s) SELECT j->'$.n', COALESCE(body, 'none') FROM t")
	c.Gives("7,none", "SELECT n, s FROM twin")
}

func TestAChoiceIsRefusedHoweverItReachesAnUnlikeColumn(t *testing.T) {
	c := newStore(t).connect()
	c.Run(`CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, at DATETIME, tm TIME, f FLOAT, scaled DOUBLE(6,3), j JSON, kind ENUM('a'), body TEXT)`,
		"CREATE TABLE twin LIKE t", "CREATE VIEW chosen AS SELECT id k, COALESCE(j) x, COALESCE(f) y FROM twin",
		`INSERT INTO twin (id, at) VALUES (1, '2024-01-02 03:04:05')`)
	c.Refuses(
		"INSERT INTO t (id, n) SELECT k, x FROM chosen",
		"INSERT INTO t (id, body) SELECT k, y FROM chosen",
		"INSERT INTO t (id, n) WITH q AS (SELECT id, COALESCE(at) x FROM twin) SELECT * FROM q",
		"INSERT INTO t (id) SELECT k FROM chosen ON DUPLICATE KEY UPDATE n = x",
		"INSERT INTO t (id, at) SELECT 1, MAX(tm) FROM twin",
		"INSERT INTO t (id, n) SELECT id, ANY_VALUE(j) FROM twin",
		"INSERT INTO t (id, n) SELECT 0, NULL UNION ALL SELECT id, COALESCE(kind) FROM twin",
		"UPDATE t JOIN chosen ON id = k SET n = x",
		"UPDATE t SET n = (SELECT COALESCE(at))",
		"UPDATE t SET at = NULLIF(j, NULL)",
		"UPDATE t SET tm = (SELECT j FROM twin)",
		"CREATE TABLE other (j JSON, n INT AS (COALESCE(j)))",
		"ALTER TABLE t ADD copied VARCHAR(9) AS (COALESCE(scaled)) STORED",
		"ALTER TABLE t ADD copied DATE DEFAULT (COALESCE(tm))",
		"ALTER TABLE t ALTER n SET DEFAULT (COALESCE(at))",
	)
	c.Run("ALTER TABLE t ADD day DATE AS (COALESCE(at)), ADD counted INT AS (COALESCE(j->>'$.n', 0))",
		"INSERT INTO t (id, at) SELECT 1, MAX(x) FROM (SELECT COALESCE(at) x FROM twin) q")
	c.Gives("2024-01-02,0", "SELECT day, counted FROM t")
}

func TestAZeroDateIsRefusedWhereMySQLGoesByItsPlan(t *testing.T) {
	c := newStore(t).connect()
	c.Run("CREATE TABLE source (id INT, day DATE)", "CREATE TABLE t (day DATE)", "INSERT IGNORE INTO source VALUES (1, '0000-00-00'), (2, '2024-01-02')")
	c.Refuses("INSERT INTO t SELECT day FROM (SELECT * FROM source LIMIT 9) q WHERE id = 2",
		"INSERT INTO t SELECT day FROM source UNION ALL SELECT NULL",
		"SELECT MAX(COALESCE(day)) FROM source")
	c.Gives("2", "SELECT COUNT(*) FROM (SELECT day FROM source UNION SELECT day FROM source) q")
	c.Run("INSERT INTO t SELECT day FROM (SELECT * FROM source) q WHERE id = 2",
		"INSERT INTO t SELECT day FROM (SELECT DATE(NOW()) today, MAX(day) day, NOW() at FROM source) q")
	c.Gives("2,2024-01-02", "SELECT COUNT(*), MIN(day) FROM t")
}
