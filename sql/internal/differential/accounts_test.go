package differential_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/differential"
	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

// accountsSchema is what each script starts from. The account clerk runs the statements, and owner defines a view.
var accountsSchema = []string{
	"DROP DATABASE IF EXISTS grants1", "DROP DATABASE IF EXISTS grants2", "DROP DATABASE IF EXISTS grants3",
	"DROP USER IF EXISTS clerk, owner, other", "CREATE USER clerk IDENTIFIED BY 'secret', owner",
	"CREATE DATABASE grants1", "CREATE DATABASE grants2",
	"CREATE TABLE grants1.t (id INT PRIMARY KEY, v INT)", "CREATE TABLE grants1.u (id INT PRIMARY KEY, w INT)", "CREATE TABLE grants2.s (id INT PRIMARY KEY, x INT)",
	"INSERT INTO grants1.t VALUES (1, 1)", "INSERT INTO grants1.u VALUES (1, 2)", "INSERT INTO grants2.s VALUES (1, 3)",
	"CREATE VIEW grants1.of_root AS SELECT x FROM grants2.s",
	"CREATE DEFINER = owner VIEW grants1.of_owner AS SELECT x FROM grants2.s",
	"CREATE SQL SECURITY INVOKER VIEW grants1.of_reader AS SELECT x FROM grants2.s",
	"CREATE VIEW grants1.nested AS SELECT x FROM grants1.of_reader",
}

// clerksStatements is each kind of statement and, if that changes the schema, what root runs to undo it.
var clerksStatements = []struct{ statement, undo string }{
	{"USE grants1", ""}, {"USE grants2", ""}, {"USE grants3", ""}, {"SELECT CURRENT_USER() FROM dual", ""},
	{"SELECT * FROM grants1.t", ""}, {"SELECT COUNT(*) FROM grants2.s", ""}, {"SELECT * FROM grants2.absent", ""}, {"TABLE grants1.u", ""},
	{"SELECT v FROM grants1.t JOIN grants2.s USING (id)", ""}, {"SELECT (SELECT MAX(x) FROM grants2.s)", ""},
	{"SELECT v FROM grants1.t UNION SELECT x FROM grants2.s", ""}, {"SELECT 1 ORDER BY (SELECT MAX(x) FROM grants2.s)", ""},
	{"WITH c AS (SELECT x FROM grants2.s) SELECT * FROM c", ""}, {"WITH c AS (SELECT 1) SELECT * FROM c", ""},
	{"SET @a = (SELECT MAX(x) FROM grants2.s)", ""}, {"PREPARE p FROM 'SELECT * FROM grants2.s'", ""},
	{"SELECT * FROM grants1.t FOR UPDATE", ""}, {"LOCK TABLES grants1.t READ", ""},
	{"SELECT * FROM grants1.of_root", ""}, {"SELECT * FROM grants1.of_owner", ""}, {"SELECT * FROM grants1.of_reader", ""}, {"SELECT * FROM grants1.nested", ""},
	{"INSERT IGNORE INTO grants1.t VALUES (1, 1)", ""}, {"REPLACE INTO grants1.t VALUES (1, 5)", ""},
	{"INSERT INTO grants1.t VALUES (1, 1) ON DUPLICATE KEY UPDATE v = 6", ""}, {"INSERT INTO grants1.t VALUES (1, 1) ON DUPLICATE KEY UPDATE v = v + 1", ""},
	{"INSERT IGNORE INTO grants1.t SELECT * FROM grants2.s", ""},
	{"UPDATE grants1.t SET v = 7", ""}, {"UPDATE grants1.t SET v = v + 1", ""}, {"UPDATE grants1.t SET v = 8 WHERE id = 1", ""},
	{"UPDATE grants1.t SET v = (SELECT MAX(x) FROM grants2.s)", ""},
	{"UPDATE grants1.t JOIN grants2.s USING (id) SET v = x WHERE FALSE", ""}, {"UPDATE grants1.t a JOIN grants2.s b USING (id) SET b.x = a.v WHERE FALSE", ""},
	{"DELETE FROM grants1.u", "INSERT INTO grants1.u VALUES (1, 2)"}, {"DELETE FROM grants1.u WHERE w = 0", ""},
	{"DELETE grants1.u FROM grants1.u JOIN grants2.s USING (id) WHERE w = 0", ""},
	{"TRUNCATE grants1.u", "INSERT INTO grants1.u VALUES (1, 2)"},
	{"CREATE TABLE grants1.n (id INT)", "DROP TABLE grants1.n"}, {"CREATE TABLE grants1.n LIKE grants2.s", "DROP TABLE grants1.n"},
	{"CREATE TABLE grants1.n AS SELECT * FROM grants2.s", "DROP TABLE grants1.n"},
	{"CREATE TABLE grants1.n (id INT, FOREIGN KEY (id) REFERENCES grants2.s (id))", "DROP TABLE grants1.n"},
	{"ALTER TABLE grants1.t ADD n INT", "ALTER TABLE grants1.t DROP n"}, {"CREATE INDEX n ON grants1.t (v)", "DROP INDEX n ON grants1.t"},
	{"RENAME TABLE grants1.u TO grants2.n", "RENAME TABLE grants2.n TO grants1.u"},
	{"ALTER TABLE grants1.u RENAME TO grants2.u", "RENAME TABLE grants2.u TO grants1.u"},
	{"DROP TABLE IF EXISTS grants1.n", ""}, {"DROP VIEW IF EXISTS grants1.n", ""},
	{"CREATE VIEW grants1.n AS SELECT 1", "DROP VIEW grants1.n"}, {"CREATE OR REPLACE VIEW grants1.n AS SELECT 1", "DROP VIEW grants1.n"},
	{"CREATE VIEW grants1.n AS SELECT x FROM grants2.s", "DROP VIEW grants1.n"}, {"CREATE DEFINER = owner VIEW grants1.n AS SELECT 1", "DROP VIEW grants1.n"},
	{"CREATE DATABASE grants3", "DROP DATABASE grants3"}, {"DROP DATABASE IF EXISTS grants3", ""}, {"ALTER DATABASE grants2 CHARACTER SET utf8mb4", ""},
	{"SHOW DATABASES LIKE 'grants%'", ""}, {"SHOW TABLES FROM grants1", ""}, {"SHOW CREATE DATABASE grants2", ""},
	{"SHOW COLUMNS FROM grants1.t LIKE 'z'", ""}, {"SHOW INDEX FROM grants1.of_root", ""}, {"SHOW CREATE TABLE grants2.s", ""},
	{"CHECK TABLE grants1.t", ""}, {"SHOW GRANTS", ""}, {"SHOW GRANTS FOR owner", ""},
	{"SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA LIKE 'grants%'", ""},
	{"SELECT COLUMN_NAME, PRIVILEGES FROM information_schema.COLUMNS WHERE TABLE_SCHEMA LIKE 'grants%' AND TABLE_NAME IN ('t', 'u', 's')", ""},
	{"SELECT TABLE_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA LIKE 'grants%'", ""},
	{"SELECT TABLE_NAME, VIEW_DEFINITION = '', SECURITY_TYPE FROM information_schema.VIEWS WHERE TABLE_SCHEMA LIKE 'grants%'", ""},
	{"SELECT * FROM information_schema.SCHEMA_PRIVILEGES WHERE TABLE_SCHEMA LIKE 'gr%'", ""},
	{"SELECT * FROM information_schema.TABLE_PRIVILEGES WHERE TABLE_SCHEMA LIKE 'gr%'", ""},
	{"SELECT * FROM information_schema.USER_PRIVILEGES WHERE GRANTEE LIKE '_clerk%' OR GRANTEE LIKE '_owner%'", ""},
	{"CREATE USER other", "DROP USER other"}, {"DROP USER other", ""}, {"ALTER USER owner IDENTIFIED BY 'x'", ""}, {"ALTER USER clerk IDENTIFIED BY 'secret'", ""},
	{"RENAME USER owner TO other", "RENAME USER other TO owner"}, {"FLUSH PRIVILEGES", ""},
	{"GRANT SELECT ON grants2.s TO owner", ""}, {"GRANT SELECT ON grants2.* TO owner", ""}, {"GRANT PROCESS ON *.* TO owner", ""},
	{"REVOKE SELECT ON grants2.* FROM owner", ""}, {"REVOKE ALL, GRANT OPTION FROM owner", ""},
}

// stricter matches the statements that shardsql may deny where MySQL does not, as docs/sql-accounts.md lists them.
var stricter = regexp.MustCompile(`^(UPDATE .* JOIN|DELETE .* JOIN|CHECK TABLE|CREATE VIEW .* FROM|(CREATE|DROP|ALTER|RENAME) USER|REVOKE ALL, GRANT)`)

// randomGrant returns a GRANT or a REVOKE, which may be one that fails.
func randomGrant(r *rand.Rand) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	level := pick("*.*", "grants1.*", "grants1.*", "grants2.*", "`grants_`.*", "`gr%`.*", "grants1.t", "grants1.u", "grants2.s", "grants1.of_root", "grants1.of_reader", "grants1.n")
	list := []string{pick("SELECT", "SELECT", "USAGE")}
	for range r.IntN(5) {
		list = append(list, pick("INSERT", "UPDATE", "DELETE", "CREATE", "DROP", "ALTER", "INDEX", "REFERENCES", "CREATE VIEW", "SHOW VIEW", "TRIGGER", "GRANT OPTION"))
	}
	user := pick("clerk", "clerk", "clerk", "clerk", "owner", "other")
	if r.IntN(6) == 0 && user != "other" { // With two mistakes, either may be reported.
		list = append(list, pick("LOCK TABLES", "CREATE USER", "SHOW DATABASES", "PROCESS", "RELOAD"))
	}
	if r.IntN(6) == 0 && level != "*.*" { // There MySQL adds its dynamic privileges.
		list = []string{"ALL"}
	}
	what := strings.Join(list, ", ") + " ON " + level
	if r.IntN(4) == 0 && list[0] != "USAGE" {
		return "REVOKE " + what + " FROM " + user
	}
	return "GRANT " + what + " TO " + user + pick("", "", "", " WITH GRANT OPTION")
}

// outcome returns a statement's error number, or its rows in order.
func outcome(c sqltest.Conn, statement string) (text string, succeeded bool) {
	rows, err := c.Try(statement)
	if err != nil {
		return fmt.Sprint("error ", sqltest.Number(err)), false
	}
	return strings.Join(slices.Sorted(strings.SplitSeq(rows, ";")), ";"), true
}

var readsWhatItChanges = regexp.MustCompile(`^(?:UPDATE|DELETE FROM) (\S+) (?:SET v = v|SET v = 8 WHERE|WHERE)`)

// splitLevels reports whether MySQL 8.4.2 may overlook a SELECT that is granted on a table. It
// does if UPDATE or DELETE is granted on the database, and then gives error 1143.
func splitLevels(c sqltest.Conn, statement string) bool {
	table := readsWhatItChanges.FindStringSubmatch(statement)
	return table != nil && strings.Contains(strings.ReplaceAll(c.Ask("SHOW GRANTS"), "`", ""), " ON "+table[1]+" ")
}

// TestAccounts gives an account random grants, and compares what each kind of statement then does.
func TestAccounts(t *testing.T) {
	if testing.Short() {
		t.Skip("the comparison with MySQL is left out of short runs")
	}
	addrs := [2]string{differential.MySQL(t)}
	addrs[1], _ = servetest.Start(t)
	connect := func(login string) (conns [2]sqltest.Conn) {
		for i, addr := range addrs {
			var err error
			conns[i], err = sqltest.Connect(t, login+"@tcp("+addr+")/")
			require.NoError(t, err)
		}
		return conns
	}
	roots, differences := connect("root"), 0
	for seed := *firstSeed; int(seed-*firstSeed)*len(clerksStatements) < *statements/3 && differences < *reported; seed++ {
		var grants []string
		// compare reports whether the servers agree, and has root undo the statement where it succeeded.
		compare := func(conns [2]sqltest.Conn, statement, undo string) bool {
			var outcomes [2]string
			for i, c := range conns {
				var succeeded bool
				outcomes[i], succeeded = outcome(c, statement)
				if succeeded && undo != "" {
					roots[i].Run(undo)
				}
			}
			denied := outcomes[1] == "error 1142" || outcomes[1] == "error 1227"
			if outcomes[0] != outcomes[1] && (!denied || !stricter.MatchString(statement)) {
				differences++
				t.Errorf("seed %d: %s\nMySQL:    %s\nshardsql: %s\nafter:    %s", seed, statement, outcomes[0], outcomes[1], strings.Join(grants, "; "))
			}
			return outcomes[0] == outcomes[1]
		}
		for _, root := range roots {
			root.Run(accountsSchema...)
		}
		r, agree := rand.New(rand.NewPCG(seed, 0)), true
		for i := r.IntN(10); i >= 0 && agree; i-- {
			grants = append(grants, randomGrant(r))
			agree = compare(roots, grants[len(grants)-1], "") && compare(roots, "SHOW GRANTS FOR clerk", "")
		}
		if !agree {
			continue
		}
		clerks := connect("clerk:secret")
		for _, s := range clerksStatements {
			if splitLevels(clerks[0], s.statement) {
				continue
			}
			compare(clerks, s.statement, s.undo)
			if strings.HasPrefix(s.statement, "LOCK") {
				compare(clerks, "UNLOCK TABLES", "")
			}
		}
		for _, c := range clerks {
			require.NoError(t, c.Close())
		}
	}
}
