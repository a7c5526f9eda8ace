package demo

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func oneNode() Config {
	return Config{Nodes: 1, Listen: freePort, HTTP: freePort, Logger: slog.New(slog.DiscardHandler)}
}

func TestVerifyNoticesChangedAndLostWrites(t *testing.T) {
	d, err := Start(t.Context(), oneNode())
	must(t, err)
	defer func() { must(t, d.Close()) }()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	must(t, d.Run(ctx, time.Minute, func(Frame) error {
		if d.load.acked[0].Load() > 0 {
			stop()
		}
		return nil
	}))
	if n, err := d.Verify(t.Context()); n == 0 || err != nil {
		t.Fatalf("verified %d writes: %v", n, err)
	}

	_, key, _ := d.load.pair(0)
	must(t, d.cluster.db.Put(t.Context(), key, []byte("changed")))
	if _, err := d.Verify(t.Context()); err == nil || !strings.Contains(err.Error(), string(key)) {
		t.Errorf("after a change of %s: %v", key, err)
	}
	must(t, d.cluster.db.Delete(t.Context(), key))
	if _, err := d.Verify(t.Context()); err == nil || !strings.Contains(err.Error(), "is absent") {
		t.Errorf("after the loss of %s: %v", key, err)
	}
}

func TestPortInUse(t *testing.T) {
	taken, err := net.Listen("tcp", freePort)
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	config := oneNode()
	config.Listen = taken.Addr().String()
	if _, err := Start(t.Context(), config); !errors.Is(err, syscall.EADDRINUSE) {
		t.Fatalf("on a port in use: %v", err)
	}

	config.OrFreePort = true
	d, err := Start(t.Context(), config)
	must(t, err)
	if d.Addr() == config.Listen {
		t.Errorf("listening on %v, with %s in use", d.Addr(), config.Listen)
	}
	must(t, d.Close())
}
