//go:build unix

package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckNamesADamagedBlobFileAndKillsNoNode(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	db, value := c.dial(), ""
	for i := range 20 {
		value = rand.Text() + rand.Text() + rand.Text() + rand.Text() + rand.Text() + rand.Text()
		must(t, db.Put(t.Context(), fmt.Append(nil, i), []byte(value)))
	}
	eventually(t, "every replica has applied the writes", func() bool { return c.run("check").wait() == exitDone })
	n, other := c.nodes[0], c.nodes[1]
	for _, n := range []*node{n, other} { // a start moves the values from the log to a blob file
		n.stop()
		n.start()
		n.id()
	}
	n.stop()
	blob := n.newestFile("*.blob")
	data, err := os.ReadFile(blob)
	must(t, err)
	data[len(data)/2] ^= 1
	must(t, os.WriteFile(blob, data, 0o600))
	n.start()

	id, check := n.id(), c.run("check")
	if status, said := check.wait(), check.stdout.String(); status != exitFailed || !strings.Contains(said, "node "+id) || !strings.Contains(said, filepath.Base(blob)) {
		t.Fatalf("%v exited with %d:\n%s%s", check, status, said, &check.stderr)
	}
	eventually(t, "the replica has been rebuilt", func() bool { return c.run("check").wait() == exitDone })
	if n.hasExited() {
		t.Fatalf("check ended the node:\n%s", &n.stderr)
	}
	c.run("transfer", "19", id).succeeds()
	c.run("get", "19").prints(value)

	other.stop()
	blob = other.newestFile("*.blob")
	must(t, os.Remove(blob))
	other.command().fails(exitNoRestart, filepath.Base(blob)+" is missing", "empty directory")
}
