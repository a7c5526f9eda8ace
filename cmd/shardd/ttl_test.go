//go:build unix

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestTTL(t *testing.T) {
	t.Parallel()
	for _, ttl := range []string{"0", "-1s", "3651d", "1e30", "soon", ""} {
		offline(t, "put", "k", "v", "--ttl", ttl).fails(exitFailed, "above zero and at most 3650d")
	}
	c := startAlone(t)
	c.run("ttl", "k").fails(exitNotFound)
	c.run("put", "k", "v").prints("")
	c.run("ttl", "k").prints("none\n")
	c.run("ttl", "k", "--json").prints(`{"expires":false}` + "\n")
	c.run("ttl", "k", "--renew", "1h").fails(exitFailed, "has no TTL")
	c.run("put", "k", "v", "--ttl", "7d").prints("")
	c.run("ttl", "k").matches(`16[78]h[\dm.]+s\n`)
	c.run("ttl", "k", "--json").matches(`{"expires":true,"ttl_seconds":604\d\d\d[.\d]*}\n`)
	c.run("ttl", "k", "--renew", "10ms").prints("")
	eventually(t, "the key expires", func() bool { return c.run("get", "k").wait() == exitNotFound })
}

func TestLock(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	offline(t, "lock", "k", "true").fails(exitFailed, "then --")
	offline(t, "lock", "k", "--", "no-such-command").fails(exitFailed, "no-such-command")
	c.run("lock", "k", "--", "sh", "-c", "exit 7").fails(7)
	c.run("get", "k").fails(exitNotFound)

	// mkdir fails if two are inside at once.
	dir := t.TempDir()
	var holders []*process
	for range 3 {
		script := `cd "$0" && mkdir inside && echo $` + tokenVariable + ` >>tokens && sleep 0.1 && rmdir inside`
		holders = append(holders, c.run("lock", "k", "--", "sh", "-c", script, dir).start())
	}
	for _, holder := range holders {
		holder.prints("")
	}
	text, err := os.ReadFile(filepath.Join(dir, "tokens"))
	must(t, err)
	var tokens []int
	for field := range strings.FieldsSeq(string(text)) {
		token, err := strconv.Atoi(field)
		must(t, err)
		tokens = append(tokens, token)
	}
	if !slices.IsSorted(tokens) || len(slices.Compact(tokens)) != len(holders) {
		t.Errorf("the tokens are %v", tokens)
	}

	hold := func(ttl string) *process {
		p := c.run("lock", "k", "--ttl", ttl, "--", "sh", "-c", "echo held >&2; exec sleep 100").start()
		p.await("held")
		return p
	}
	holder := hold("1m")
	c.run("lock", "k", "--wait", "2s", "--", "true").fails(exitFailed, "the lease is held")
	holder.signal(syscall.SIGTERM).fails(128 + int(syscall.SIGTERM))
	c.run("get", "k").fails(exitNotFound)

	holder = hold("3s")
	c.run("put", "k", "taken").prints("")
	holder.fails(exitFailed, "the lease is lost", "the command was stopped")
	c.run("get", "k").prints("taken")
}
