// Package servetest starts frontends for the tests of other packages.
package servetest

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/server"
)

// Start starts shardsql on a node of its own.
func Start(t *testing.T) (addr string, db *router.DB) {
	node, err := shardd.Start(shardd.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", HTTP: shardd.HTTPOff, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	db, err = router.Dial(t.Context(), []string{node.Addr()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	l, err := server.Listen(server.Config{Listen: "127.0.0.1:0"})
	require.NoError(t, err)
	running, err := l.Serve(db)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, running.Close()) })
	return l.Addr().String(), db
}
