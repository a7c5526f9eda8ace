package server_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/sql/internal/catalog"
	"github.com/shardd/shardd/sql/internal/servetest"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

func (s store) backUp(dest backup.Dir, incremental bool) {
	_, err := backup.Create(s.t.Context(), s.db, dest, backup.CreateOptions{Incremental: incremental})
	require.NoError(s.t, err)
}

// goBackTo replaces all keys with those of a backup.
func (s store) goBackTo(dest backup.Dir) {
	require.NoError(s.t, s.db.DeleteRange(s.t.Context(), nil, nil))
	_, err := backup.Restore(s.t.Context(), s.db, dest, backup.RestoreOptions{})
	require.NoError(s.t, err)
}

func TestTablesComeBackFromABackup(t *testing.T) {
	s, dest := newStore(t), backup.Dir(t.TempDir())
	c := s.connect()
	c.Run("CREATE DATABASE shop", "USE shop",
		"CREATE TABLE item (id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20) UNIQUE)",
		"CREATE TABLE sale (item INT, FOREIGN KEY (item) REFERENCES item (id))",
		"INSERT INTO item (name) VALUES ('pen'), ('ink'), ('cap')", "INSERT INTO sale VALUES (1), (2)")
	s.backUp(dest, false)
	c.Run("DELETE FROM item WHERE id = 3", "ALTER TABLE item ADD price INT DEFAULT 5",
		"CREATE VIEW sold AS SELECT name, price FROM item JOIN sale ON id = item")
	s.backUp(dest, true)
	c.Run("DROP DATABASE shop")

	addr, db := servetest.Start(t)
	_, err := backup.Restore(t.Context(), db, dest, backup.RestoreOptions{})
	require.NoError(t, err)
	c = sqltest.Dial(t, addr)
	c.Run("USE shop", "INSERT INTO item (name) VALUES ('nib')", "INSERT INTO sale VALUES (4)")
	c.Gives("ink,nib,pen", "SELECT GROUP_CONCAT(name ORDER BY name) FROM sold WHERE price = 5")
	c.Fails(1062, "INSERT INTO item (name) VALUES ('pen')")
	c.Fails(1452, "INSERT INTO sale VALUES (3)")
	_, err = sqltest.CheckIndexes(t.Context(), db)
	require.NoError(t, err)
}

// After a restore, as many changes of schema as were undone would bring a counted version
// back to the one that a frontend has cached, and a counter would hand out its IDs again.
func TestAFrontendThatOutlivesARestoreForgetsTheUndoneSchema(t *testing.T) {
	s, dest := newStore(t), backup.Dir(t.TempDir())
	old := s.connect()
	s.backUp(dest, false)
	old.Run("CREATE TABLE d.undone (id INT PRIMARY KEY)", "INSERT INTO d.undone VALUES (1)")
	old.Gives("1", "SELECT id FROM d.undone WHERE id = 1")

	s.goBackTo(dest)
	fresh := s.connect()
	fresh.Run("CREATE TABLE d.a (id INT PRIMARY KEY)", "INSERT INTO d.a VALUES (1)")
	old.Fails(1146, "SELECT id FROM d.undone WHERE id = 1")
	fresh.Run("CREATE TABLE d.b (id INT PRIMARY KEY)", "INSERT INTO d.b VALUES (2)")
	old.Run("CREATE TABLE d.c (id INT PRIMARY KEY)")
	old.Gives("0", "SELECT COUNT(*) FROM d.c")
}

func TestAFrontendDoesNotKeepAHalfRestoredCatalog(t *testing.T) {
	s := newStore(t)
	s.connect().Run("CREATE TABLE d.t (id INT PRIMARY KEY)")
	c, key := s.connect(), catalog.NameOf("d", "t").Key()
	s.connect().Run("CREATE TABLE d.u (id INT PRIMARY KEY)")
	definition, err := s.db.Get(t.Context(), key)
	require.NoError(t, err)

	require.NoError(t, s.db.Delete(t.Context(), key))
	_, err = c.Try("SELECT COUNT(*) FROM d.u")
	require.ErrorContains(t, err, "being restored")
	require.NoError(t, s.db.Put(t.Context(), key, definition))
	c.Gives("0", "SELECT COUNT(*) FROM d.t")
}
