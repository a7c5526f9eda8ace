package server_test

import (
	"context"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/sql/internal/server"
	"github.com/shardd/shardd/sql/internal/sqltest"
)

// store is a node of its own. When the test ends, every index must agree with its table.
type store struct {
	t    *testing.T
	addr string
	db   *router.DB
}

func newStore(t *testing.T) store {
	t.Parallel()
	node, err := shardd.Start(shardd.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", HTTP: shardd.HTTPOff, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, node.Close()) })
	s := store{t: t, addr: node.Addr()}
	s.db = s.dial()
	t.Cleanup(func() { s.checkIndexes() })
	return s
}

func (s store) dial(opts ...router.Option) *router.DB {
	db, err := router.Dial(s.t.Context(), []string{s.addr}, opts...)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, db.Close()) })
	return db
}

func (s store) checkIndexes() (keys int) {
	keys, err := sqltest.CheckIndexes(context.Background(), s.db)
	require.NoError(s.t, err)
	return keys
}

// serve starts a frontend, and returns its address.
func (s store) serve(db *router.DB) string {
	l, err := server.Listen(server.Config{Listen: "127.0.0.1:0"})
	require.NoError(s.t, err)
	running, err := l.Serve(db)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, running.Close()) })
	return l.Addr().String()
}

func (s store) frontend() string { return s.serve(s.dial()) }

// connect returns a connection to a frontend of its own.
func (s store) connect() sqltest.Conn { return sqltest.Dial(s.t, s.frontend()) }

// connectTapped is connect, with a tap between the frontend and the node.
func (s store) connectTapped() (sqltest.Conn, *tap) {
	n := new(tap)
	n.db = s.dial(router.WithNetwork(n))
	require.NoError(s.t, n.db.Put(s.t.Context(), []byte("a"), nil)) // a router's first write is sent twice
	return sqltest.Dial(s.t, s.serve(n.db)), n
}

// tap is a network that shows each request to a function before it is sent. If that
// returns false, the request is sent, but the router is closed before it has the answer.
type tap struct {
	db    *router.DB
	watch atomic.Pointer[func(api.Request) (answer bool)]
	deaf  atomic.Bool
	// turnAway chooses requests that the node is to refuse, and the router to send again.
	turnAway atomic.Pointer[func(api.Request) bool]
}

func (n *tap) set(watch func(api.Request) bool) { n.watch.Store(&watch) }

// beforeWrite calls f once, just ahead of the next write.
func (n *tap) beforeWrite(f func()) {
	var done atomic.Bool
	n.set(func(r api.Request) bool {
		if r.Op == api.OpWrite && !done.Swap(true) {
			f()
		}
		return true
	})
}

func (n *tap) Dial(ctx context.Context, addr string) (rpc.Stream, error) {
	stream, err := rpc.GRPC{}.Dial(ctx, addr)
	return tapped{stream, n}, err
}

type tapped struct {
	rpc.Stream
	tap *tap
}

func (s tapped) Send(m rpc.Message) error {
	frame, ok := m.(*rpc.RequestFrame)
	if watch := s.tap.watch.Load(); ok && watch != nil {
		for _, r := range frame.Requests {
			if !(*watch)(r) {
				s.tap.deaf.Store(true)
			}
		}
	}
	if turnAway := s.tap.turnAway.Load(); ok && turnAway != nil {
		for i, r := range frame.Requests {
			if (*turnAway)(r) {
				frame.Requests[i].Generation++
			}
		}
	}
	return s.Stream.Send(m)
}

func (s tapped) Recv(m rpc.Message) error {
	for {
		if err := s.Stream.Recv(m); err != nil || !s.tap.deaf.Load() {
			return err
		}
		go func() { _ = s.tap.db.Close() }() // the test's cleanup reports any error
	}
}
