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
	// One blob file will hold both ranges' values, so the second keeps it in use.
	must(t, db.Split(t.Context(), []byte("10")))
	for i := 39; i >= 0; i-- {
		value = ""
		for range 40 {
			value += rand.Text()
		}
		must(t, db.Put(t.Context(), fmt.Appendf(nil, "%02d", i), []byte(value)))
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
	data[100] ^= 1 // in the first key's value
	must(t, os.WriteFile(blob, data, 0o600))
	n.start()

	id, name := n.id(), filepath.Base(blob)
	problems := func() []string {
		check := c.run("check")
		status, said := check.wait(), check.stdout.String()
		if status != exitFailed || !strings.Contains(said, "node "+id+" has a damaged file: engine/"+name) || !strings.Contains(said, "replace the node") {
			t.Fatalf("%v exited with %d:\n%s%s", check, status, said, &check.stderr)
		}
		return strings.Split(strings.TrimSpace(said), "\n")
	}
	if first := problems()[0]; !strings.Contains(first, "the replica on node "+id+" is damaged") {
		t.Errorf("the first problem is %q", first)
	}
	n.await("replace the node")
	// The first check may find no sound majority, since the other node has only just started.
	eventually(t, "only the file is left to report", func() bool { return len(problems()) == 1 })
	n.await("replica rebuilt")
	c.statusSays(exitDegraded, nil, "Node "+id+" has a damaged file: engine/"+name, "Replace the node")
	if _, metrics := n.get("/metrics"); !strings.Contains(string(metrics), "\nshardd_damaged_files 1\n") {
		t.Error("the metrics count no damaged file")
	}
	if n.hasExited() {
		t.Fatalf("check ended the node:\n%s", &n.stderr)
	}
	c.run("transfer", "00", id).succeeds()
	c.run("get", "00").prints(value)

	n.stop()
	n.command().fails(exitNoRestart, name, "empty directory")
	n.dir = t.TempDir()
	n.start()
	eventually(t, "the node has been replaced", func() bool { return c.run("check").wait() == exitDone })

	other.stop()
	blob = other.newestFile("*.blob")
	must(t, os.Remove(blob))
	other.command().fails(exitNoRestart, filepath.Base(blob)+" is missing", "empty directory")
}
