// Package servetest starts frontends for the tests of other packages.
//
// Its functions are for the test's own goroutine. What they start runs on others until the test ends.
package servetest

import (
	"log/slog"
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/sql/internal/server"
)

// Start starts shardsql on a node of its own.
func Start(t testing.TB) (addr string, db *router.DB) {
	db = dial(t, startNode(t, "127.0.0.1:0", nil))
	return Serve(t, db), db
}

// StartCluster starts shardsql on a cluster of so many nodes, all within this process.
func StartCluster(t testing.TB, nodes int) (addr string) {
	addrs := make([]string, nodes)
	for i := range addrs { // Each node must know the others' ports before any starts.
		free, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		addrs[i] = free.Addr().String()
		require.NoError(t, free.Close())
	}
	for _, addr := range addrs {
		startNode(t, addr, addrs)
	}
	require.NoError(t, router.Init(t.Context(), addrs, min(nodes, 3)))
	return Serve(t, dial(t, addrs...))
}

func startNode(t testing.TB, listen string, join []string) (addr string) {
	node, err := shardd.Start(shardd.Config{Dir: t.TempDir(), Listen: listen, Join: join, HTTP: shardd.HTTPOff, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	return node.Addr()
}

func dial(t testing.TB, addrs ...string) *router.DB {
	db, err := router.Dial(t.Context(), addrs)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

// Serve starts a frontend on a cluster.
func Serve(t testing.TB, db *router.DB) (addr string) {
	l, err := server.Listen(server.Config{Listen: "127.0.0.1:0"})
	require.NoError(t, err)
	running, err := l.Serve(db)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, running.Close()) })
	return l.Addr().String()
}
