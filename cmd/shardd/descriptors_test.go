//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/shardd/shardd/router"
)

// descriptorsVariable is a child's ulimit -n.
const descriptorsVariable = "SHARDD_TEST_DESCRIPTORS"

var descriptorLimit = flag.Int("descriptors", 256, "the nodes' ulimit -n in the tests of descriptors, which open as many connections")

func init() {
	if limit, err := strconv.ParseUint(os.Getenv(descriptorsVariable), 10, 64); err == nil {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: limit}); err != nil {
			panic(err)
		}
	}
}

func (p *process) withDescriptors(limit int) *process {
	p.cmd.Env = append(p.cmd.Env, fmt.Sprint(descriptorsVariable, "=", limit))
	return p
}

// holdConnections keeps n connections to addr until the test ends. Each sends opening
// and then nothing, and is opened again if the node closes it.
func holdConnections(t *testing.T, addr, opening string, n int) {
	var opened, holders sync.WaitGroup
	t.Cleanup(holders.Wait)
	ctx := t.Context()
	for range n {
		opened.Add(1)
		holders.Go(func() {
			done := sync.OnceFunc(opened.Done)
			defer done()
			for {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
				if err != nil {
					return
				}
				release := context.AfterFunc(ctx, func() { _ = conn.Close() })
				_, _ = io.WriteString(conn, opening)
				done()
				_, _ = io.Copy(io.Discard, conn)
				release()
				_ = conn.Close()
			}
		})
	}
	opened.Wait()
}

func TestClientsCannotTakeANodesLastDescriptors(t *testing.T) {
	t.Parallel()
	limit := *descriptorLimit
	c := &cluster{t: t}
	crowded := c.add()
	crowded.process = crowded.command().withDescriptors(limit).start()
	crowded.await("msg=listening")
	early := c.dial()
	must(t, early.Put(t.Context(), []byte("k"), nil))
	peer := c.join()
	eventually(t, "the peer is live", func() bool { return len(nodesIn(t, early, router.NodeLive)) == 2 })

	var refusal error
	for i := 0; refusal == nil; i++ {
		if i == limit {
			t.Fatalf("%d routers were all let in", limit)
		}
		db, err := router.Dial(t.Context(), []string{crowded.addr})
		if err == nil {
			t.Cleanup(func() { must(t, db.Close()) })
			_, err = db.Nodes(t.Context())
		}
		refusal = err
	}
	if !strings.Contains(refusal.Error(), "ulimit -n") {
		t.Errorf("a router is turned away with: %v", refusal)
	}
	crowded.await("too many clients")
	web := strings.TrimPrefix(crowded.url(), "http://")
	holdConnections(t, crowded.addr, "", limit)
	holdConnections(t, web, "", limit)
	holdConnections(t, web, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n", limit/8)

	// The engine opens new logs and tables, for a client that was there before.
	fill(t, early, shuffled(600), 64<<10)

	peer.stop()
	peer.start()
	peer.await("msg=serving")
	c.join().await("msg=serving")
	eventually(t, "the operator sees three live nodes", func() bool {
		return strings.Count(command(t, crowded.addr, "nodes", "--timeout", waitTimeout.String()).succeeds(), " live ") == 3
	})
	response, err := (&http.Client{Timeout: waitTimeout}).Get(crowded.url() + "/healthz")
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	if string(body) != "ok\n" {
		t.Errorf("/healthz says %q", body)
	}
	crowded.stop()
	if log := crowded.stderr.String(); strings.Contains(log, "too many open files") {
		t.Errorf("the node ran out of descriptors:\n%s", log)
	}
}

func TestTooFewDescriptorsAreRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	(&cluster{t: t}).add().command().withDescriptors(64).fails(exitFailed, "64 file descriptors", "at least 256", "ulimit -n")
}
