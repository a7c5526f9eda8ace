//go:build unix

package main

import "testing"

func TestStaleGetFromAMinority(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.run("put", "key", "value").prints("")
	c.run("check").succeeds() // every replica has applied the write
	kill(c.nodes[:2]...)
	c.run("get", "key", "--stale").prints("value")
	c.run("get", "absent", "--stale").fails(exitNotFound)
	c.run("get", "key", "--timeout", "200ms").fails(exitFailed, "unavailable")
}
