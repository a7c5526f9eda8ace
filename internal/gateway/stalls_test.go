package gateway

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	pb "github.com/shardd/shardd/proto/shardd/v1"
	"github.com/shardd/shardd/router"
)

// post sends a Put with any body to one of two impatient servers, which have no router.
func post(t *testing.T, contentType string, body io.Reader) *http.Response {
	t.Helper()
	servers := New(Config{
		Admit:     func(net.Addr) error { return nil },
		CheckHost: func(string) error { return nil },
		Patience:  time.Second,
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	transport, serve := &http.Transport{}, servers.JSON.Serve
	if contentType == "application/grpc" {
		transport.Protocols, serve = new(http.Protocols), servers.GRPC.Serve
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	go func() { _ = serve(listener) }()
	t.Cleanup(servers.GRPC.Stop)
	t.Cleanup(func() { _ = servers.JSON.Close() })
	response, err := (&http.Client{Transport: transport}).Post("http://"+listener.Addr().String()+"/shardd.v1.KV/Put", contentType, body)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// stallAfter returns a body that has nothing after its start until the test ends.
func stallAfter(t *testing.T, start string) io.Reader {
	body, writer := io.Pipe()
	go func() { _, _ = io.WriteString(writer, start) }()
	t.Cleanup(func() { _ = writer.Close() })
	return body
}

func TestIncompleteGRPCRequestsAreInvalid(t *testing.T) {
	t.Parallel()
	largeHeader := string(binary.BigEndian.AppendUint32([]byte{0}, maxMessageBytes))
	for name, body := range map[string]io.Reader{
		"no message":      strings.NewReader(""),
		"half a header":   strings.NewReader(largeHeader[:3]),
		"only a header":   strings.NewReader(largeHeader),
		"a stalled large": stallAfter(t, largeHeader),
	} {
		response := post(t, "application/grpc", body)
		if got := response.Header.Get("Grpc-Status"); got != "3" {
			t.Errorf("%s: status %q, %s", name, got, response.Header.Get("Grpc-Message"))
		}
		_ = response.Body.Close()
	}
}

func TestAStalledJSONRequestIsEnded(t *testing.T) {
	t.Parallel()
	response := post(t, "application/json", stallAfter(t, `{"key":`))
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		t.Error("half a request has succeeded")
	}
}

func TestEventsAreChargedWhileTheyAreSent(t *testing.T) {
	m := newMemory(0)
	event := router.Event{Changes: []router.Change{{Value: make([]byte, router.MaxValueSize)}}}
	// Each watcher is still sending when the next one begins.
	var nextWatcher func(*pb.WatchResponse) error
	watchers := 0
	nextWatcher = func(*pb.WatchResponse) error {
		watchers++
		if watchers*router.MaxValueSize > leastMemory {
			return nil
		}
		return sendEvent(withAccount(context.Background(), &account{memory: m}), event, nextWatcher)
	}
	if err := nextWatcher(nil); !errors.Is(err, errOverloaded) || m.used.Load() != 0 {
		t.Errorf("%d watchers got %v, and left %d bytes", watchers, err, m.used.Load())
	}
}
