//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/router"
)

// patience is how long a server may take to start.
const patience = time.Minute

// lab is the servers, and a directory for their programs and data.
type lab struct {
	dir     string
	servers []*exec.Cmd
	nodes   []string
}

// system is something that speaks MySQL's protocol on loopback.
type system struct {
	name, port string
	// shares is set if it serves the data of the system before it.
	shares bool
}

func newLab(parent string) (*lab, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "shardsql-bench-")
	return &lab{dir: dir}, err
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) close() error {
	for _, server := range l.servers {
		_ = server.Process.Kill() // it may have exited
		_ = server.Wait()
	}
	return os.RemoveAll(l.dir)
}

// startAll starts the systems. Galera is the first.
func (l *lab) startAll(ctx context.Context) ([]system, error) {
	log.Print("building and starting the servers")
	galera, err := l.startGalera(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(6)
	if err != nil {
		return nil, err
	}
	systems := []system{
		galera, {name: "Three nodes", port: ports[0]}, {name: "The same, `SERIALIZABLE`", port: ports[1], shares: true},
		{name: "Embedded", port: ports[2]},
	}
	for _, port := range ports[3:] {
		l.nodes = append(l.nodes, "127.0.0.1:"+port)
	}
	nodes := strings.Join(l.nodes, ",")

	// After a step fails, the rest do nothing.
	do := func(name string, args ...string) {
		if err == nil {
			_, err = run(ctx, name, args...)
		}
	}
	start := func(name string, args ...string) {
		if err == nil {
			err = l.start(name, args...)
		}
	}
	do("go", "build", "-C", "..", "-o", l.dir, "./cmd/shardd")
	do("go", "build", "-tags", "gms_pure_go", "-o", l.dir, "./cmd/shardsql")
	for i, addr := range l.nodes {
		start(l.path("shardd"), "start", "--dir", l.path(fmt.Sprint("node", i)), "--listen", addr, "--join", nodes, "--http=off", "--log-level=warn")
	}
	do(l.path("shardd"), "init", "--addr", nodes)
	start(l.path("shardsql"), "--addr", nodes, "--listen", "127.0.0.1:"+ports[0], "--isolation=repeatable-read")
	start(l.path("shardsql"), "--addr", nodes, "--listen", "127.0.0.1:"+ports[1], "--isolation=serializable")
	start(l.path("shardsql"), "--dir", l.path("embedded"), "--listen", "127.0.0.1:"+ports[2], "--isolation=repeatable-read")
	for i := 0; err == nil && i < len(systems); i++ {
		err = eventually(ctx, func() error {
			_, err := systems[i].ask(ctx, "CREATE DATABASE IF NOT EXISTS sbtest")
			return err
		})
	}
	return systems, err
}

func (s system) ask(ctx context.Context, statement string) (string, error) {
	return run(ctx, "mariadb", "--no-defaults", "-h127.0.0.1", "-P"+s.port, "-uroot", "-e", statement)
}

// eventually repeats try for as long as a server may take to start.
func eventually(ctx context.Context, try func() error) error {
	for limit := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := try()
		if err == nil || ctx.Err() != nil || time.Now().After(limit) {
			return err
		}
	}
}

func (l *lab) start(name string, args ...string) error {
	server := exec.Command(name, args...)
	server.Stderr = os.Stderr
	if err := server.Start(); err != nil {
		return err
	}
	l.servers = append(l.servers, server)
	return nil
}

// layout says how the cluster has spread its keys.
func (l *lab) layout(ctx context.Context) (_ string, err error) {
	db, err := router.Dial(ctx, l.nodes)
	if err != nil {
		return "", err
	}
	ranges, err := db.Ranges(ctx)
	led := map[router.NodeID]int{}
	for _, r := range ranges {
		led[r.Leader]++
	}
	return fmt.Sprintf("the cluster had %d ranges, and its nodes led %v of them", len(ranges), slices.Sorted(maps.Values(led))), errors.Join(err, db.Close())
}

func run(ctx context.Context, name string, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, name, args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", name, strings.Join(args, " "), err, out)
	}
	return string(out), nil
}

func freePorts(n int) (ports []string, err error) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = l.Close() }()
		ports = append(ports, fmt.Sprint(l.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}
