//go:build unix

package main

import (
	"context"
	"errors"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/shardd/shardd/router"
)

// clusterID returns the cluster that the node's latest process serves.
func (n *node) clusterID() string {
	n.t.Helper()
	n.await("msg=serving")
	return regexp.MustCompile(`msg=serving.* cluster=(\w+)`).FindStringSubmatch(n.stderr.String())[1]
}

// The first node, restarted on an empty directory without --join, bootstraps a second cluster.
func TestAddressesOfTwoClustersAreRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	firstNode, others := c.nodes[0], c.nodes[1:]
	db := c.dial()
	must(t, db.Put(t.Context(), []byte("k"), []byte("kept")))
	kill(firstNode)
	firstNode.dir, firstNode.flags = t.TempDir(), nil
	firstNode.start()

	c.run("get", "k").fails(exitFailed, "different clusters", "cluster "+firstNode.clusterID()+" at "+firstNode.addr,
		"cluster "+others[0].clusterID()+" at "+others[0].addr+", "+others[1].addr)
	if _, err := router.Dial(t.Context(), []string{c.addrs()}); !errors.Is(err, router.ErrInvalid) {
		t.Errorf("dialling both clusters: %v", err)
	}

	// A client that is already connected stays with its cluster, even once only the other is left.
	if value, err := db.Get(t.Context(), []byte("k")); err != nil || string(value) != "kept" {
		t.Errorf("with the stranger up: %q, %v", value, err)
	}
	kill(others...)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if _, err := db.Get(ctx, []byte("k")); !errors.Is(err, router.ErrUnavailable) {
		t.Errorf("with only the stranger up: %v", err)
	}
}

func TestCommandsGetPastAFrozenNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.run("put", "k", "kept").succeeds()
	c.nodes[0].signal(syscall.SIGSTOP)
	eventually(t, "a get with a short timeout succeeds", func() bool { return c.run("get", "k", "--timeout", "1s").start().wait() == 0 })
	c.run("split", "m", "--timeout", "1h").succeeds()
}
