package server_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/sqltest"
	"github.com/shardd/shardd/sql/internal/txn"
)

// tableKeys counts the keys of all tables, and of those that are yet to be erased.
func (s store) tableKeys() (n int) {
	for _, err := range s.db.Scan(s.t.Context(), catalog.Space{Table: catalog.FirstTable}.Prefix(), nil) {
		require.NoError(s.t, err)
		n++
	}
	return n
}

func (s store) awaitNoGarbage() {
	want := s.checkIndexes()
	sqltest.Eventually(s.t, "only tables have keys", func() bool { return s.tableKeys() == want })
}

func TestSchemaChangesLoseNoWrite(t *testing.T) {
	const rows, writers = 2500, 3
	s := newStore(t)
	c, addr := s.connect(), s.frontend()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, u INT, n INT, pad INT)")
	c.Fill("t", rows, "%[1]d, %[1]d, 0, 0")

	var (
		stop                  atomic.Bool
		added, bumps, written atomic.Int64
		all                   sync.WaitGroup
	)
	write := func(c sqltest.Conn, fresh int) error {
		statement, tally, by := "", &added, int64(0)
		switch u := 1 + rand.IntN(rows); rand.IntN(5) {
		case 0:
			statement, by = fmt.Sprintf("INSERT INTO t (id, u, n) VALUES (%d, %[1]d, 0)", fresh), 1
		case 1:
			statement, by = fmt.Sprintf("DELETE FROM t WHERE id = %d AND n = 0", u), -1
		case 2:
			statement = fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d", -fresh, u)
		case 3:
			statement = fmt.Sprintf("UPDATE t SET u = %d WHERE id = %d", fresh, u)
		default:
			statement, tally, by = fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d", u), &bumps, 1
		}
		result, err := c.ExecContext(t.Context(), statement)
		if err != nil {
			return err
		}
		n, err := result.RowsAffected()
		tally.Add(by * n)
		written.Add(1)
		return err
	}
	for w := range writers {
		c := sqltest.Dial(t, addr)
		all.Go(func() {
			for fresh := rows + 1 + w; !stop.Load() && assert.NoError(t, write(c, fresh)); fresh += writers {
			}
		})
	}
	finish := func() { stop.Store(true); all.Wait() }
	defer finish()
	for _, change := range []string{
		"CREATE INDEX by_n ON t (n)",
		"CREATE UNIQUE INDEX by_u ON t (u)",
		"ALTER TABLE t ADD COLUMN more INT",
		"ALTER TABLE t DROP COLUMN pad", // which copies the table
		"ALTER TABLE t ADD INDEX both_ (n, u), ADD UNIQUE again (u, more)",
	} {
		before := written.Load()
		sqltest.Eventually(t, "more is written", func() bool { return written.Load() > before+10 || t.Failed() })
		c.Run(change)
	}
	finish()
	c.Gives(fmt.Sprint(rows+added.Load(), ",", bumps.Load()), "SELECT COUNT(*), SUM(n) FROM t")
	require.EqualValues(t, 5*(rows+added.Load()), s.checkIndexes())
	s.awaitNoGarbage()
}

// A duplicate is made before each write of the build in turn. One of the two must fail.
func TestAUniqueIndexIsNeverBuiltOverDuplicates(t *testing.T) {
	s := newStore(t)
	c, network := s.connectTapped()
	other := s.connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, u INT)")
	c.Fill("t", 1100, "%[1]d, %[1]d")
	built := 0
	for _, id := range []int{1, 1100} { // in the first batch, and in the last
		for step := int64(1); ; step++ {
			var (
				writes  atomic.Int64
				refusal = make(chan error, 1)
			)
			network.set(func(r api.Request) bool {
				if r.Op == api.OpWrite && writes.Add(1) == step {
					go func() {
						_, err := other.Try("UPDATE t SET u = ? WHERE id = ?", 1101-id, id)
						refusal <- err
					}()
					select { // it may have to wait for the build's locks
					case err := <-refusal:
						refusal <- err
					case <-time.After(200 * time.Millisecond):
					}
				}
				return true
			})
			_, err := c.Try("CREATE UNIQUE INDEX x ON t (u)")
			if writes.Add(1<<32)-1<<32 < step {
				require.NoError(t, err)
				c.Run("DROP INDEX x ON t")
				break
			}
			require.ElementsMatch(t, []int{0, sqltest.Duplicate}, []int{sqltest.Number(err), sqltest.Number(<-refusal)}, "at write %d", step)
			s.checkIndexes()
			if err == nil {
				built++
				c.Run("DROP INDEX x ON t")
			}
			c.Run("UPDATE t SET u = id WHERE id = " + strconv.Itoa(id))
			s.awaitNoGarbage()
		}
	}
	require.Positive(t, built)
}

func TestAFrontendFollowsAnothersChanges(t *testing.T) {
	s := newStore(t)
	a, b := s.connect(), s.connect()
	const point = "SELECT * FROM t WHERE id = 1"
	b.Fails(1146, point)
	a.Run(makeTable, twoRows)
	b.Gives("1,10", point)
	a.Run("ALTER TABLE t ADD COLUMN w INT DEFAULT 7 FIRST")
	b.Gives("7,1,10", point)
	b.Run("BEGIN", "INSERT INTO t VALUES (0, 3, 30)")
	indexed := s.blocked(a, "CREATE INDEX by_w ON t (w)")
	b.Run("COMMIT")
	require.Empty(t, indexed())
	b.Gives("3", "SELECT id FROM t WHERE w = 0")
	a.Run("RENAME TABLE t TO old", "CREATE VIEW t AS SELECT id FROM old")
	b.Gives("1", point)
	a.Run("DROP VIEW t")
	b.Fails(1146, point)
}

// The read of the row is put off until that of the catalog's version has been sent, and a change
// of schema and a write have followed.
func TestAPointReadNeverShowsANewRowUnderAnOldDefinition(t *testing.T) {
	for _, change := range []struct{ name, statement, row, query, after string }{
		{"a new column", "ALTER TABLE t ADD w INT", "(1, 11, 5)", "SELECT * FROM t WHERE id = 1", "1,11,5"},
		{"new names", "ALTER TABLE t RENAME COLUMN id TO v, RENAME COLUMN v TO id", "(1, 11)", "SELECT * FROM t WHERE id = 1", ""},
		{"a new view", "CREATE OR REPLACE VIEW shown AS SELECT id, -v AS v FROM t", "(1, 11)", "SELECT * FROM shown WHERE id = 1", "1,-11"},
	} {
		t.Run(change.name, func(t *testing.T) {
			s := newStore(t)
			c, network := s.connectTapped()
			other := s.connect()
			c.Run(makeTable, twoRows, "CREATE VIEW shown AS SELECT id, v FROM t")
			c.Gives("1,10", change.query)
			definitions, err := txn.NewStore(s.db).Present().Catalog(t.Context())
			require.NoError(t, err)
			rowKeys := definitions.Find(catalog.NameOf("d", "t")).Table.Space(catalog.RowsID).Prefix()

			var versionSent, putOff atomic.Bool
			network.turnAway.Store(new(func(r api.Request) bool {
				sent := slices.Concat(r.Key, r.Body)
				if bytes.Contains(sent, catalog.VersionKey) {
					versionSent.Store(true)
				}
				if !bytes.Contains(sent, rowKeys) {
					return false
				}
				if !versionSent.Load() || !putOff.Swap(true) {
					return true
				}
				network.turnAway.Store(nil)
				for _, statement := range []string{change.statement, "REPLACE INTO t VALUES " + change.row} {
					_, err := other.Try(statement)
					assert.NoError(t, err)
				}
				return false
			}))
			c.Gives(change.after, change.query)
			require.Nil(t, network.turnAway.Load(), "the change was not made")
		})
	}
}

func TestDroppedRowsAreErased(t *testing.T) {
	s := newStore(t)
	c := s.connect()
	for _, drop := range []struct {
		statement string
		left      int
	}{
		{"DROP INDEX v ON t", 100}, {"TRUNCATE t", 0}, {"ALTER TABLE t MODIFY v BIGINT", 200}, {"DROP TABLE t", 0}, {"DROP DATABASE d", 0},
	} {
		c.Run("DROP TABLE IF EXISTS t", makeTable)
		c.Fill("t", 100, "%[1]d, %[1]d")
		c.Run(drop.statement)
		sqltest.Eventually(t, drop.statement+" is swept up", func() bool { return s.tableKeys() == drop.left })
	}
}

func TestTheWorkOfALostFrontendIsErased(t *testing.T) {
	s := newStore(t)
	c := s.connect()
	c.Run("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
	c.Fill("t", 1500, "%[1]d, %[1]d")
	for _, change := range []string{"CREATE INDEX x ON t (v)", "ALTER TABLE t MODIFY v BIGINT"} {
		lost, network := s.connectTapped()
		var batches atomic.Int64
		network.set(func(r api.Request) bool { return r.Op != api.OpWrite || len(r.Body) < 4096 || batches.Add(1) < 2 })
		_, err := lost.Try(change)
		require.Error(t, err)
		require.Greater(t, s.tableKeys(), 1500)
		sqltest.Eventually(t, "its lease runs out", func() bool {
			require.NoError(t, txn.NewStore(s.db).CollectGarbageOnce(t.Context(), time.Now().Add(time.Hour)))
			return s.tableKeys() == 1500
		})
		c.Gives("1500,1125750", "SELECT COUNT(*), SUM(v) FROM t")
	}
	c.Run("CREATE INDEX x ON t (v)")
}

func TestForeignKeysOfEveryType(t *testing.T) {
	c := newStore(t).connect()
	for typ, values := range map[string][2]string{
		"INT": {"1", "2"}, "DECIMAL(5,2)": {"1.25", "1.26"}, "FLOAT": {"0.1", "0.2"}, "VARCHAR(9)": {"'a'", "'b'"},
		"DATE": {"'2024-01-01'", "'2024-01-02'"}, "TIMESTAMP": {"'2024-01-01 10:00:00'", "'2024-01-01 10:00:01'"},
	} {
		c.Run("CREATE TABLE parent (v "+typ+" PRIMARY KEY)", "INSERT INTO parent VALUES ("+values[0]+")",
			"CREATE TABLE child (v "+typ+", FOREIGN KEY (v) REFERENCES parent (v) ON UPDATE CASCADE)", "INSERT INTO child VALUES ("+values[0]+")")
		c.Fails(1452, "INSERT INTO child VALUES ("+values[1]+")")
		c.Fails(1451, "DELETE FROM parent")
		c.Run("UPDATE parent SET v = " + values[1])
		c.Gives(c.Ask("SELECT v FROM parent"), "SELECT v FROM child")
		c.Run("DROP TABLE child", "DROP TABLE parent")
	}
}
