//go:build unix

package shardd_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/certs"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
)

// startSecure returns a node, and a directory with a CA, that node and a client in it.
func startSecure(t *testing.T) (server *shardd.Server, dir string) {
	dir = t.TempDir()
	for _, role := range []certs.Role{certs.CA, certs.Node, certs.Client} {
		_, err := certs.Issue(certs.Order{Role: role, Dir: dir, CADir: dir, Hosts: []string{"127.0.0.1"}, Expiry: time.Now().Add(time.Hour)})
		must(t, err)
	}
	server, err := shardd.Start(shardd.Config{Dir: t.TempDir(), Listen: "127.0.0.1:0", Certs: dir, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server, dir
}

func TestClientCertificateUsesTheStoreButIsNoNode(t *testing.T) {
	server, dir := startSecure(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	db, err := router.Dial(ctx, []string{server.Addr()}, router.WithCerts(dir))
	must(t, err)
	defer func() { must(t, db.Close()) }()
	must(t, db.Put(ctx, []byte("k"), []byte("v")))
	must(t, db.Split(ctx, []byte("b")))
	holds(t, db, []byte("k"), []byte("v"))

	id, err := certs.LoadClient(dir)
	must(t, err)
	_, opening := rpc.Open(ctx, sched.Real{}, rpc.GRPC{Certs: id}, server.Addr(), rpc.Hello{Purpose: rpc.ForRaft})
	_, calling := client.Invoke(ctx, client.Of(db), api.Target{System: true}, api.NewRangeID, api.None{})
	for _, err := range []error{opening, calling} {
		if !errors.Is(err, router.ErrRefused) || !strings.Contains(err.Error(), "cannot speak as a node") {
			t.Errorf("got %v, want a refusal", err)
		}
	}

	if _, err := router.Dial(ctx, []string{server.Addr()}); !errors.Is(err, router.ErrRefused) {
		t.Errorf("without certificates: %v", err)
	}
	if _, err := router.Dial(ctx, []string{server.Addr()}, router.WithCerts(t.TempDir())); !errors.Is(err, router.ErrInvalid) {
		t.Errorf("with an empty directory: %v", err)
	}
}

func TestDataIsPrivateToItsOwner(t *testing.T) {
	private := func(path string) {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
	made, given := filepath.Join(t.TempDir(), "data"), t.TempDir()
	must(t, os.Chmod(given, 0o755))
	for _, dir := range []string{made, given} {
		db := open(t, dir)
		must(t, db.Put(t.Context(), []byte("k"), []byte("v")))
		must(t, db.Close())
	}
	private(made)
	entries, err := os.ReadDir(given)
	must(t, err)
	if len(entries) < 2 {
		t.Fatalf("the directory holds only %v", entries)
	}
	for _, entry := range entries {
		if entry.Name() != "FORMAT" { // a version number
			private(filepath.Join(given, entry.Name()))
		}
	}
}
