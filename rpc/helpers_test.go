package rpc

import (
	"context"
	"crypto/tls"
	"net"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/fdlimit"
	"github.com/shardd/shardd/internal/base/sched"
)

// timeout bounds waits that are expected to end.
const timeout = 20 * time.Second

const queueBytes = 64 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func next[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(timeout):
		t.Fatalf("no %T came", v)
	}
	return v
}

// newTasks returns a group that must come to an end with the test.
func newTasks(t *testing.T) *sched.Group {
	tasks := sched.NewGroup(t.Context(), sched.Real{})
	t.Cleanup(tasks.Wait)
	return tasks
}

func newListener(t *testing.T) *fdlimit.Listener {
	tcp, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	return fdlimit.NewListener(tcp, 1024)
}

// listen serves streams over gRPC on loopback.
func listen(t *testing.T, serve func(Stream)) (addr string) { return listenTLS(t, serve, nil) }

func listenTLS(t *testing.T, serve func(Stream), config *tls.Config) (addr string) {
	listener := newListener(t)
	server := NewServer(serve, config, listener)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// serveCalls serves streams as a node does.
func serveCalls(t *testing.T, handle func([]Call)) func(Stream) {
	tasks := newTasks(t)
	sessions := NewSessions(tasks, queueBytes, 0, handle)
	return func(s Stream) {
		var conn *Conn
		err := Accept(tasks.Context(), tasks, s, func(h Hello) (_ *api.Credentials, err error) {
			conn, err = sessions.Register(h)
			return nil, err
		})
		if conn != nil {
			defer conn.Close()
		}
		if err == nil {
			_ = conn.Serve(s)
		}
	}
}

// echo answers each call with its key and its body.
func echo(calls []Call) {
	for _, c := range calls {
		c.Reply(api.Response{Body: append(c.Key, c.Body...)})
	}
}

type opener = func(context.Context, SessionID) (Stream, error)

func opens(network Network, addr string) opener {
	return func(ctx context.Context, id SessionID) (Stream, error) {
		return Open(ctx, sched.Real{}, network, addr, Hello{Purpose: ForCalls, Session: id})
	}
}

func opensLocal(serve func(Stream)) opener { return opens(Local{sched.Real{}, serve}, "") }

// start makes a call in the background.
func start(ctx context.Context, c *Client, key string) <-chan error {
	ended := make(chan error, 1)
	go func() {
		_, err := c.Call(ctx, api.Request{Key: []byte(key)}, timeout)
		ended <- err
	}()
	return ended
}
