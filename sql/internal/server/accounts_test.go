package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/sql/internal/rows"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

const (
	databaseDenied = 1044
	loginDenied    = 1045
	tableDenied    = 1142
	needsPrivilege = 1227
	invalidView    = 1356
)

func logIn(t *testing.T, login, addr, database string) sqltest.Conn {
	t.Helper()
	c, err := sqltest.Connect(t, login+"@tcp("+addr+")/"+database)
	require.NoError(t, err)
	return c
}

func loginFails(t *testing.T, number int, login, addr, database string) {
	t.Helper()
	_, err := sqltest.Connect(t, login+"@tcp("+addr+")/"+database)
	require.Equal(t, number, sqltest.Number(err), "%s: %v", login, err)
}

// withClerk returns root's connection, and one through another frontend of an account that may do anything to
// the table t. There is also a table named secret.
func withClerk(t *testing.T) (root, clerk sqltest.Conn) {
	s := newStore(t)
	root = s.connect()
	root.Run(makeTable, twoRows, "CREATE TABLE secret (x INT)", "INSERT INTO secret VALUES (42)", "CREATE USER clerk", "GRANT ALL ON t TO clerk")
	return root, logIn(t, "clerk", s.frontend(), "d")
}

func TestEveryFrontendKnowsAnAccount(t *testing.T) {
	s := newStore(t)
	root, other := s.connect(), s.frontend()
	loginFails(t, loginDenied, "app:first-password", other, "")
	root.Run("CREATE USER app IDENTIFIED BY 'first-password'", "CREATE USER far@'10.%'")
	logIn(t, "app:first-password", other, "").Gives("app@%,app@127.0.0.1", "SELECT CURRENT_USER(), USER()")
	for _, login := range []string{"app", "app:wrong", "App:first-password", "far", "root:first-password"} {
		loginFails(t, loginDenied, login, other, "")
	}
	loginFails(t, databaseDenied, "app:first-password", other, "d")
	for pair, err := range s.db.Scan(t.Context(), nil, nil) {
		require.NoError(t, err)
		require.NotContains(t, string(pair.Value), "first-password")
	}

	logIn(t, "app:first-password", other, "").Run("ALTER USER app IDENTIFIED BY 'second'")
	loginFails(t, loginDenied, "app:first-password", other, "")
	root.Run("GRANT SELECT ON d.* TO app", "RENAME USER app TO app@localhost")
	logIn(t, "app:second", other, "d").Gives("GRANT USAGE ON *.* TO `app`@`localhost`;GRANT SELECT ON `d`.* TO `app`@`localhost`", "SHOW GRANTS")
	root.Run("ALTER USER app@localhost IDENTIFIED WITH mysql_native_password AS '*14E65567ABDB5135D0CFD9A70B3032C179A49EE7'")
	logIn(t, "app:secret", other, "d")
	root.Fails(1396, "DROP USER app@localhost, absent")
	logIn(t, "app:secret", other, "d")
	root.Run("DROP USER app@localhost")
	loginFails(t, loginDenied, "app:secret", other, "")
}

func TestRevokingReachesOpenConnectionsAndPreparedStatements(t *testing.T) {
	root, clerk := withClerk(t)
	const read = "SELECT v FROM t WHERE id = ?"
	prepared, err := clerk.PrepareContext(t.Context(), read)
	require.NoError(t, err)
	clerk.Run("PREPARE p FROM 'SELECT v FROM t'", "EXECUTE p", allRows, allRows)
	_, err = prepared.Exec(1)
	require.NoError(t, err)

	root.Run("REVOKE SELECT ON t FROM clerk")
	_, err = prepared.Exec(1)
	require.Equal(t, tableDenied, sqltest.Number(err), err)
	require.NoError(t, prepared.Close())
	clerk.Fails(tableDenied, "EXECUTE p")
	clerk.Fails(tableDenied, allRows)
	clerk.Run("UPDATE t SET v = 0")
	root.Run("DROP USER clerk")
	clerk.Fails(tableDenied, "UPDATE t SET v = 0")
}

func TestNoClauseReadsAForbiddenTable(t *testing.T) {
	_, clerk := withClerk(t)
	for _, statement := range []string{
		"SELECT * FROM SECRET",
		"SELECT * FROM `secret" + rows.TargetSuffix + "`",
		"SELECT * FROM t JOIN t u ON u.v IN (SELECT * FROM secret)",
		"SELECT * FROM t, LATERAL (SELECT * FROM secret) s",
		"SELECT SUM(v) OVER (ORDER BY (SELECT x FROM secret)) FROM t",
		"SELECT GROUP_CONCAT(v ORDER BY (SELECT x FROM secret)) FROM t GROUP BY id",
		"SELECT 1 FROM t HAVING EXISTS (TABLE secret)",
		"SELECT * FROM (WITH secret AS (SELECT 1) SELECT * FROM secret) a, secret",
		"WITH secret AS (SELECT * FROM secret) SELECT * FROM secret",
		"SELECT x INTO @x FROM secret",
		"EXPLAIN FORMAT=TREE SELECT * FROM secret",
		"SHOW TABLES WHERE (SELECT x FROM secret) = 42",
		"SHOW COLUMNS FROM secret FROM d",
		"DESCRIBE secret",
		"INSERT INTO t VALUES (3, (SELECT x FROM secret))",
		"INSERT INTO t VALUES (1, 1) ON DUPLICATE KEY UPDATE v = (SELECT x FROM secret)",
		"UPDATE t SET v = 0 ORDER BY (SELECT x FROM secret)",
		"UPDATE t, secret SET x = 0",
		"DELETE s FROM t, secret s",
		"LOAD DATA LOCAL INFILE 'rows' INTO TABLE secret",
		"LOAD DATA LOCAL INFILE 'rows' INTO TABLE t (id) SET v = (SELECT x FROM secret)",
		"ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES secret (x)",
		"ALTER TABLE t RENAME TO secret",
		"CHECK TABLE t, secret",
		"DROP TABLE t, secret",
	} {
		clerk.Fails(tableDenied, statement)
	}
	clerk.Fails(tableDenied, "SELECT * FROM secret WHERE x = ?", 42)
	clerk.Fails(databaseDenied, "LOCK TABLES t READ")
	clerk.Gives("t", "SHOW TABLES")
	clerk.Gives("t", "SELECT DISTINCT TABLE_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'd'")
}

func TestAViewRunsWithItsDefinersPrivileges(t *testing.T) {
	root, clerk := withClerk(t)
	root.Run("CREATE USER owner", "GRANT SELECT ON secret TO owner", "CREATE DEFINER = owner VIEW old AS SELECT x FROM secret", "RENAME TABLE old TO w",
		"GRANT SELECT ON w TO clerk", "GRANT CREATE, CREATE VIEW, SELECT ON mine TO clerk")
	require.Contains(t, root.Ask("SHOW CREATE VIEW w"), "DEFINER=`owner`@`%` SQL SECURITY DEFINER")
	clerk.Gives("42", "SELECT * FROM w")
	clerk.Fails(tableDenied, "SHOW CREATE VIEW w")
	clerk.Fails(1345, "EXPLAIN FORMAT=TREE SELECT * FROM w")
	clerk.Fails(needsPrivilege, "CREATE DEFINER = root VIEW mine AS SELECT 1")
	clerk.Run("CREATE VIEW mine AS SELECT * FROM w")
	root.Run("REVOKE SELECT ON secret FROM owner")
	clerk.Fails(invalidView, "SELECT * FROM mine")
	root.Run("DROP USER owner")
	clerk.Fails(1449, "SELECT * FROM w")
}

func TestAGrantPassesOnNoMoreThanIsHeld(t *testing.T) {
	root, clerk := withClerk(t)
	root.Run("CREATE USER other", "GRANT SELECT ON `a_`.* TO clerk WITH GRANT OPTION")
	clerk.Run("GRANT SELECT ON ab.* TO other", "GRANT SELECT ON `a_`.* TO other")
	clerk.Fails(databaseDenied, "GRANT SELECT ON `a%`.* TO other")
	clerk.Fails(databaseDenied, "GRANT INSERT ON ab.* TO other")
	clerk.Fails(tableDenied, "GRANT SELECT ON t TO other")
	clerk.Fails(needsPrivilege, "ALTER USER other IDENTIFIED BY 'x'")
}

func TestConnectionsOfOthersAreHidden(t *testing.T) {
	addr := newStore(t).frontend()
	root := sqltest.Dial(t, addr)
	root.Run("CREATE USER clerk")
	clerk, id := logIn(t, "clerk", addr, ""), root.Ask("SELECT CONNECTION_ID()")
	const users = "SELECT USER FROM information_schema.PROCESSLIST ORDER BY 1"
	clerk.Gives("clerk", users)
	clerk.Fails(1095, "KILL QUERY "+id)
	root.Run("GRANT PROCESS, SUPER ON *.* TO clerk")
	clerk.Gives("clerk;root", users)
	clerk.Run("KILL QUERY " + id)
	shown := root.Ask("SELECT INFO FROM information_schema.PROCESSLIST WHERE ID = " + id + " /* IDENTIFIED BY 'hush' */")
	require.True(t, strings.HasSuffix(shown, "IDENTIFIED <secret>"), shown)
}

func TestConcurrentGrantsAreAllKept(t *testing.T) {
	s := newStore(t)
	root := s.connect()
	root.Run("CREATE USER app")
	var frontends sync.WaitGroup
	for f := range 3 {
		c := s.connect()
		frontends.Go(func() {
			for i := range 5 {
				_, err := c.Try(fmt.Sprintf("GRANT SELECT ON db%d%d.* TO app", f, i))
				assert.NoError(t, err)
			}
		})
	}
	frontends.Wait()
	root.Gives("15", "SELECT COUNT(*) FROM information_schema.SCHEMA_PRIVILEGES")
}

func TestADeniedStatementWaitsForNoLock(t *testing.T) {
	root, clerk := withClerk(t)
	root.Run("BEGIN", "UPDATE secret SET x = 0")
	clerk.Fails(tableDenied, "ALTER TABLE secret ADD y INT")
	clerk.Fails(tableDenied, "SELECT * FROM secret FOR SHARE")
	clerk.Fails(databaseDenied, "LOCK TABLES secret WRITE")
	root.Run("COMMIT", "GRANT SELECT ON secret TO clerk")
	clerk.Fails(tableDenied, "SELECT * FROM secret FOR UPDATE SKIP LOCKED")
	clerk.Fails(tableDenied, "ANALYZE TABLE secret")
	clerk.Run("ANALYZE TABLE t", "SELECT * FROM secret FOR SHARE", "EXPLAIN SELECT * FROM t", "SELECT GET_LOCK('a', 0)")
}
