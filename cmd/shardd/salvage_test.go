//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// newestFile returns the last file of a node's engine that matches a pattern.
func (n *node) newestFile(pattern string) string {
	paths, err := filepath.Glob(filepath.Join(n.dir, "engine", pattern))
	must(n.t, err)
	return slices.Max(paths)
}

// flipAt flips a bit wherever a file holds some text.
func flipAt(t *testing.T, path, text string) {
	data, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Contains(data, []byte(text)) {
		t.Fatalf("%s does not hold %q", path, text)
	}
	flipped := []byte(text)
	flipped[0] ^= 1
	must(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte(text), flipped), 0o600))
}

func TestSalvageOfTheLastCopy(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.run("split", "m").succeeds()
	c.run("settings", "max-moves", "7").succeeds()
	last, others := c.nodes[0], c.nodes[1:]
	// A follower may apply several writes in one record of its log, and lose them together.
	c.run("transfer", "a", last.id()).succeeds()
	kill(others[0]) // so that the last has a part in every write
	db, want := c.dial(), ""
	must(t, db.Put(t.Context(), []byte("a/lost"), []byte("unreadable")))
	for _, key := range []string{"b", "c", "x", "y"} {
		must(t, db.Put(t.Context(), []byte(key), []byte("kept")))
		want += fmt.Sprintf(`{"key":%q,"value":"kept"}`+"\n", key)
	}
	offline(t, "salvage", "--dir", last.dir).fails(exitFailed, "in use")
	kill(last, others[1])
	log := last.newestFile("*.log")
	flipAt(t, log, "unreadable")
	last.command().fails(exitNoRestart, "is damaged", filepath.Base(log), "shardd salvage")

	// Consent is not taken from a pipe.
	unconfirmed := offline(t, "salvage", "--dir", last.dir).withInput(strings.NewReader("yes\n"))
	if status, plan := unconfirmed.wait(), unconfirmed.stdout.String(); status != exitFailed || !strings.Contains(plan, filepath.Base(log)) || !strings.Contains(plan, "NEW cluster") {
		t.Fatalf("%v exited with %d:\n%s%s", unconfirmed, status, plan, &unconfirmed.stderr)
	}
	last.command().fails(exitNoRestart, "is damaged")
	offline(t, "salvage", "--dir", last.dir, "--yes").prints(unconfirmed.stdout.String())

	alone := &cluster{t: t, nodes: []*node{last}}
	last.flags = nil
	last.start()
	alone.run("scan", "--json").prints(want)
	alone.run("put", "later", "1").succeeds()
	if settings := alone.run("settings", "--json").succeeds(); !strings.Contains(settings, `"7"`) {
		t.Errorf("the settings are now %s", settings)
	}
	alone.join()
	alone.join()
	eventually(t, "both ranges have three replicas again", func() bool {
		check := alone.run("check")
		return check.wait() == exitDone && strings.Contains(check.stdout.String(), counted(6, "replica"))
	})
}

func TestSalvageThatLosesNothingKeepsTheNodeInItsCluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	c.run("put", "k", "v").succeeds()
	n := c.nodes[0]
	kill(n)
	must(t, os.Remove(n.newestFile("MANIFEST-*")))
	n.command().fails(exitNoRestart, "MANIFEST", "is missing")
	if plan := offline(t, "salvage", "--dir", n.dir, "--yes").succeeds(); !strings.Contains(plan, "Nothing is lost") {
		t.Errorf("the plan was:\n%s", plan)
	}
	n.start()
	kill(c.nodes[1])
	c.run("get", "k").prints("v")
}

func TestSalvageOfACopyStopsItWaitingForItsPeers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	n, lost := c.nodes[0], c.nodes[1].id()+","+c.nodes[2].id()
	kill(c.nodes[1])
	c.run("put", "k", "v").succeeds()
	kill(n, c.nodes[2])
	copied := filepath.Join(t.TempDir(), "copy")
	must(t, os.CopyFS(copied, os.DirFS(n.dir)))
	n.dir = copied
	waiting := n.command().start()
	waiting.await("shardd salvage")
	waiting.kill()

	offline(t, "salvage", "--dir", n.dir, "--yes").succeeds()
	n.start()
	c.run("recover", "--yes", lost).succeeds()
	c.run("get", "k").prints("v")
}

func TestSalvageRefusesWhatIsNoDataDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	offline(t, "salvage").fails(exitFailed, "--dir")
	offline(t, "salvage", "--yes", "--dir", dir).fails(exitFailed, "holds no data")
	offline(t, "salvage", "--yes", "--dir", filepath.Join(dir, "absent")).fails(exitFailed, "no such file")
}
