//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// makeCerts runs shardd certs into a new directory.
func makeCerts(t *testing.T, args ...string) (dir string) {
	t.Helper()
	dir = filepath.Join(t.TempDir(), "certs")
	offline(t, append([]string{"certs", "--dir", dir}, args...)...).prints("")
	return dir
}

func TestClusterOverTLS(t *testing.T) {
	t.Parallel()
	ca := makeCerts(t, "ca")
	client := makeCerts(t, "client", "--ca", ca)
	c := &cluster{t: t}
	for range 3 {
		c.add("--certs", makeCerts(t, "node", "--ca", ca, "localhost, 127.0.0.1"))
	}
	for _, n := range c.nodes {
		n.flags = append(n.flags, "--join", c.addrs())
		n.start()
	}
	c.run("init", "--certs", client).prints("")
	c.run("put", "--certs", client, "k", "v").prints("")
	c.run("split", "--certs", client, "b").succeeds()
	c.run("transfer", "--certs", client, "k", c.nodes[1].id()).succeeds()
	c.run("check", "--certs", client).prints("ok: 2 ranges, 6 replicas, no differences and no gaps\n")

	kill(c.nodes[1])
	get := c.run("get", "k")
	get.cmd.Env = append(get.cmd.Env, certsVariable+"="+client)
	get.prints("v")
}

func TestMismatchedTLS(t *testing.T) {
	t.Parallel()
	ca, otherCA := makeCerts(t, "ca"), makeCerts(t, "ca")
	ours, theirs := makeCerts(t, "node", "--ca", ca, "127.0.0.1"), makeCerts(t, "node", "--ca", otherCA, "--days", "7", "127.0.0.1")
	secure, plain := &cluster{t: t}, startAlone(t)
	secure.add("--certs", ours).start()

	// With an hour's timeout, they end within waitTimeout only if they do not wait for it.
	secure.run("put", "k", "v", "--timeout", "1h").fails(exitFailed, "requires TLS", "--certs")
	secure.run("init", "--timeout", "1h").fails(exitFailed, "requires TLS")
	secure.run("put", "k", "v", "--timeout", "1h", "--certs", theirs).fails(exitFailed, "not signed by the CA of "+theirs)
	plain.run("put", "k", "v", "--timeout", "1h", "--certs", ours).fails(exitFailed, "does not use TLS")
	secure.run("get", "k", "--certs", ours).fails(exitNotFound)

	joiners := &cluster{t: t}
	stranger, bare := joiners.add("--join", secure.addrs(), "--certs", theirs), joiners.add("--join", secure.addrs())
	stranger.start()
	bare.start()
	stranger.await("expires soon")
	stranger.await("not signed by the CA")
	bare.await("requires TLS")
	if nodes := secure.run("nodes", "--json", "--certs", ours).succeeds(); strings.Count(nodes, "\n") != 1 {
		t.Errorf("the cluster now has these nodes:\n%s", nodes)
	}
	if log := stranger.stderr.String(); strings.Count(log, "not signed") != 1 {
		t.Errorf("one mismatch filled the log:\n%s", log)
	}
}

func TestBadUseOfCerts(t *testing.T) {
	t.Parallel()
	ca, dir := makeCerts(t, "ca"), filepath.Join(t.TempDir(), "untouched")
	node, client := makeCerts(t, "node", "--ca", ca, "db1"), makeCerts(t, "client", "--ca", ca)
	start := func(more ...string) []string {
		return append([]string{"start", "--dir", dir, "--listen", "127.0.0.1:0"}, more...)
	}
	for message, args := range map[string][]string{
		"say what to make":                 {"certs"},
		`unexpected argument "server"`:     {"certs", "server"},
		"the new files with --dir":         {"certs", "ca"},
		"ca.key exists already":            {"certs", "ca", "--dir", ca},
		"--days must be from 1":            {"certs", "ca", "--dir", dir, "--days", "0"},
		"the CA's directory with --ca":     {"certs", "client", "--dir", dir},
		"ca.key is missing":                {"certs", "client", "--dir", dir, "--ca", node},
		"--dir DIR HOST...":                {"certs", "node", "--dir", dir, "--ca", ca},
		`"0.0.0.0" is not a host`:          {"certs", "node", "--dir", dir, "--ca", ca, "0.0.0.0"},
		"client.crt is missing":            {"get", "k", "--certs", ca},
		"name a directory that shardd":     start("--certs", ""),
		"node.crt is missing":              start("--certs", client),
		"contradict each other":            start("--certs", node, "--insecure"),
		`hosts ["db1"], not "127.0.0.1"`:   start("--certs", node),
		"use TLS with --certs":             start("--listen", "0.0.0.0:0"),
		"say where they can with --advert": start("--listen", "0.0.0.0:0", "--certs", node), // so TLS got it past the rule
	} {
		offline(t, args...).fails(exitFailed, message)
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("a refused command touched its directory: %v", err)
	}
}
