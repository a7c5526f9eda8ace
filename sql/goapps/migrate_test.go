package goapps

import (
	"database/sql"
	"errors"
	"sync"
	"testing"

	"github.com/golang-migrate/migrate/v4"
	_ "github.com/golang-migrate/migrate/v4/database/mysql"
	_ "github.com/golang-migrate/migrate/v4/source/file"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMigrate(t *testing.T) {
	open := func() *migrate.Migrate {
		m, err := migrate.New("file://testdata", "mysql://"+dsn(t))
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, errors.Join(m.Close())) })
		return m
	}
	db, err := sql.Open("mysql", dsn(t))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	ask := func(query string) (answer string) {
		require.NoError(t, db.QueryRow(query).Scan(&answer))
		return answer
	}

	// Two servers of an application start at once. Their lock lets just one of them migrate.
	servers, outcomes := []*migrate.Migrate{open(), open()}, make([]error, 2)
	var starting sync.WaitGroup
	for i, m := range servers {
		starting.Go(func() { outcomes[i] = m.Up() })
	}
	starting.Wait()
	require.ElementsMatch(t, []error{nil, migrate.ErrNoChange}, outcomes)
	assert.Equal(t, "2 0", ask("SELECT CONCAT(version, ' ', dirty) FROM schema_migrations"))
	assert.Equal(t, "1 ada 12.50,2 ben 0.00", ask("SELECT GROUP_CONCAT(CONCAT_WS(' ', id, login, total) ORDER BY id) FROM totals"))

	m := servers[0]
	require.ErrorIs(t, m.Up(), migrate.ErrNoChange)
	require.NoError(t, m.Steps(-1))
	assert.Equal(t, "ada,ben", ask("SELECT GROUP_CONCAT(name ORDER BY name) FROM users"))
	require.NoError(t, m.Down())
	assert.Equal(t, "schema_migrations", ask("SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema = DATABASE()"))
	require.NoError(t, m.Steps(1))
	require.NoError(t, m.Drop())
	require.NoError(t, open().Steps(1))
}
