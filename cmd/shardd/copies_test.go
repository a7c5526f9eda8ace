//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// copyOf returns a copy of a stopped node's directory.
func copyOf(n *node) string {
	dir := n.t.TempDir()
	must(n.t, os.CopyFS(dir, os.DirFS(n.dir)))
	return dir
}

// filesIn returns the contents of every file under dir.
func filesIn(t testing.TB, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(os.DirFS(dir), path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestADirectoryFromThePastLosesNoWrite(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	witness, restored, behind := c.nodes[0], c.nodes[1], c.nodes[2]
	restored.stop()
	backup := copyOf(restored)
	restored.start()
	restored.id()
	kill(behind)
	c.run("put", "k", "acknowledged").prints("")
	kill(witness, restored)

	must(t, os.RemoveAll(restored.dir))
	must(t, os.CopyFS(restored.dir, os.DirFS(backup)))
	before := filesIn(t, restored.dir)
	restored.start()
	behind.start()
	c.run("get", "k", "--timeout", "4s").fails(exitFailed)
	restored.await("the data directory is a copy")
	witness.start()
	restored.fails(exitNoRestart, "from the past", "empty directory")
	if !maps.Equal(filesIn(t, restored.dir), before) {
		t.Error("the refused directory has changed")
	}
	c.run("get", "k").prints("acknowledged")

	restored.dir = t.TempDir()
	restored.start()
	eventually(t, "the replicas are rebuilt", func() bool { return c.run("check").wait() == exitDone })
}

func TestAChmodAfterACrashWaitsForPeersAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	touched, absent := c.nodes[0], c.nodes[1]
	c.run("put", "k", "v").prints("")
	kill(touched, absent)
	must(t, os.Chmod(filepath.Join(touched.dir, "FORMAT"), 0o640))
	touched.start()
	touched.await("chown, chmod, a hard link (cp -al) or Kubernetes' fsGroup")
	absent.start()
	c.run("transfer", "k", touched.id()).succeeds()
	c.run("get", "k").prints("v")
}

func TestACloneIsRefusedAndAMoveIsNot(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	original := c.nodes[1]
	id := original.id()
	original.stop()
	clone := &node{t: t, dir: copyOf(original), addr: reserveAddr(t), flags: original.flags}
	original.start()
	original.id()
	clone.command().fails(exitNoRestart, "directory")
	eventually(t, "the original leads", func() bool { return c.run("transfer", "k", id).wait() == exitDone })
	c.run("put", "k", "v").prints("")

	original.stop()
	original.dir, original.addr = copyOf(original), clone.addr
	original.start()
	eventually(t, "the moved node leads", func() bool { return c.run("transfer", "k", id).wait() == exitDone })
	c.run("get", "k").prints("v")
}

func TestARestoredCopyLeavesProductionAlone(t *testing.T) {
	t.Parallel()
	production, restored := startCluster(t, 3), &cluster{t: t}
	production.run("put", "k", "copied").prints("")
	kill(production.nodes...)
	for _, n := range production.nodes {
		restored.add().dir = copyOf(n)
	}
	for _, n := range production.nodes {
		n.start()
	}
	production.run("put", "k", "production").prints("")

	want := "copied"
	for start := range 2 {
		for _, n := range restored.nodes {
			n.flags = []string{"--join", restored.addrs()}
			n.start()
		}
		restored.run("get", "k").prints(want)
		want = fmt.Sprint("restored ", start)
		restored.run("put", "k", want).prints("")
		production.run("get", "k").prints("production")
		kill(restored.nodes...)
	}
	production.run("put", "k", "still up").prints("")
	if nodes := production.run("nodes").succeeds(); strings.Count(nodes, "live") != 3 {
		t.Errorf("production has these nodes:\n%s", nodes)
	}
}
