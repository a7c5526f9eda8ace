//go:build unix

package main

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shardd/shardd/router"
)

func TestBadKeysAndValues(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	c.run("put", "k", "kept").succeeds()

	long := strings.Repeat("k", router.MaxKeySize+1)
	for key, message := range map[string]string{"": "the key is empty", long: "has 8193 bytes and the limit is 8192"} {
		c.run("put", key, "v").fails(exitFailed, message)
		c.run("get", key).fails(exitFailed, message)
		c.run("delete", key).fails(exitFailed, message)
		c.run("split", "a", "m", key, "z").fails(exitFailed, message, "key 3 of 4", "nothing was split")
	}
	c.run("put", "k").withInput(strings.NewReader(strings.Repeat("v", router.MaxValueSize+1))).fails(exitFailed, "too large", `"k"`, "4 MiB")
	endless := rand.NewChaCha8([32]byte{})
	c.run("put", "k").withInput(endless).fails(exitFailed, "too large", "4 MiB")
	c.run("scan", "--limit", "-1").fails(exitFailed, "cannot be negative")
	c.run("transfer", "k", "9").fails(exitFailed, "node 9 has no replica", "choose one of nodes [1]")

	c.run("scan", "--json").prints(`{"key":"k","value":"kept"}` + "\n")
	c.run("check").prints("ok: 1 range, 1 replica, no differences and no gaps\n")
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	start := func(more ...string) []string {
		return append([]string{"start", "--dir", dir, "--listen", "127.0.0.1:0"}, more...)
	}
	for message, args := range map[string][]string{
		"Did you mean this?\n\tranges":          {"range"},
		"usage: shardd put KEY [VALUE]":         {"put"},
		`unexpected argument "b"`:               {"get", "a", "b"},
		"write -- before an argument":           {"put", "k", "-5"},
		`--addr: invalid request: "host" is`:    {"get", "k", "--addr", "host"},
		"--addr names no node":                  {"get", "k", "--addr", ""},
		"write a duration above zero":           {"get", "k", "--timeout", "0"},
		"swap them":                             {"scan", "--from", "z", "--to", "a"},
		`"two" is not a node`:                   {"transfer", "k", "two"},
		"name one with --dir":                   {"start", "--listen", "127.0.0.1:0"},
		"write a size above zero":               start("--memory", "lots"),
		"needs at least 512 MiB":                start("--memory", "64 mb"),
		"choose debug, info, warn or error":     start("--log-level", "loud"),
		"--join names no node":                  start("--join", ""),
		"pass --insecure":                       start("--listen", "0.0.0.0:0"),
		"--nodes must be from 1 to 16, not 100": {"demo", "--nodes", "100", "--listen", "127.0.0.1:0"},
	} {
		offline(t, args...).fails(exitFailed, message)
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("a refused start touched its directory: %v", err)
	}
}

func TestRefusedStarts(t *testing.T) {
	t.Parallel()
	ours, theirs := startAlone(t), startAlone(t)
	ours.run("put", "owner", "us").succeeds()
	theirs.run("put", "owner", "them").succeeds()
	n := ours.nodes[0]

	n.command("--dir", t.TempDir()).fails(exitFailed, n.addr, "the port is in use", "--listen")
	n.command("--listen", "127.0.0.1:0").fails(exitFailed, n.dir, "in use by another shardd", "choose another directory")

	foreign := t.TempDir()
	must(t, os.WriteFile(filepath.Join(foreign, "notes.txt"), []byte("mine"), 0o600))
	n.command("--listen", "127.0.0.1:0", "--dir", foreign).fails(exitFailed, foreign, "not a shardd data directory", "empty or new directory")
	entries, err := os.ReadDir(foreign)
	must(t, err)
	if notes, err := os.ReadFile(filepath.Join(foreign, "notes.txt")); string(notes) != "mine" || len(entries) != 1 {
		t.Errorf("the foreign directory now holds %v, and its file %q (%v)", entries, notes, err)
	}
	ours.run("get", "owner").prints("us")

	// This one starts, and then fails by itself.
	n.stop()
	n.command("--join", theirs.addrs()).fails(exitFailed, "the node failed", "belongs to another cluster", "correct the join list")
	n.start()
	ours.run("get", "owner").prints("us")
	theirs.run("get", "owner").prints("them")
	if nodes := theirs.run("nodes", "--json").succeeds(); strings.Count(nodes, "\n") != 1 {
		t.Errorf("the other cluster now has these nodes:\n%s", nodes)
	}
}

func TestInitOnlyOnce(t *testing.T) {
	t.Parallel()
	c := &cluster{t: t}
	n := c.add()
	n.flags = []string{"--join", n.addr}
	n.start()
	c.run("get", "k", "--timeout", "1s").fails(exitFailed, "belongs to no cluster yet", "run shardd init")
	c.run("init", "--replicas", "2").fails(exitFailed, "must be 1, 3 or 5")
	c.run("init", "--replicas", "1").prints("")
	c.run("put", "k", "kept").succeeds()
	c.run("init").fails(exitFailed, "already initialized", "needed only once")
	c.run("get", "k").prints("kept")
}

func TestUnreachableAddress(t *testing.T) {
	t.Parallel()
	addr := reserveAddr(t)
	// With an hour's timeout, they end within waitTimeout only if they do not wait for it.
	for _, p := range []*process{
		command(t, addr, "put", "k", "v", "--timeout", "1h").start(),
		command(t, addr, "init", "--timeout", "1h").start(),
	} {
		p.fails(exitFailed, addr, "connection refused", "check that shardd is running")
	}
}

func TestNoQuorum(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.run("split", "m").succeeds()
	c.run("put", "n", "kept").succeeds()
	c.run("transfer", "n", c.nodes[0].id()).succeeds()
	kill(c.nodes[1:]...)

	// The survivor may take the write into its log before it notices that it is alone.
	put, get := c.run("put", "o", "v", "--timeout", "2s").start(), c.run("get", "n", "--timeout", "2s").start()
	named := []string{`["m", max)`, "needs a majority of nodes [1 2 3]"}
	get.fails(exitFailed, append(named, "unavailable")...)
	if put.wait() == exitUnknown {
		put.fails(exitUnknown, append(named, "outcome unknown")...)
	} else {
		put.fails(exitFailed, append(named, "unavailable")...)
	}
	if nodes := c.run("nodes").succeeds(); strings.Count(nodes, " down ") != 2 {
		t.Errorf("with two nodes down, they are listed as:\n%s", nodes)
	}

	c.nodes[1].start()
	c.run("get", "n").prints("kept")
	if put.wait() == exitFailed {
		c.run("get", "o").fails(exitNotFound)
	}
}
