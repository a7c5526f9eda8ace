//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/router"
)

func TestSettingsCommand(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	c.run("settings", "range-max-size", "32", "MiB").prints("")
	c.run("settings", "auto-split=off", "--json").prints(
		`{"name":"auto-split","value":"off","default":"on","meaning":"split ranges that are too large or too busy"}` + "\n")
	listed := c.run("settings").succeeds()
	if want := "range-max-size 32MiB 64MiB a range splits above"; !strings.Contains(strings.Join(strings.Fields(listed), " "), want) {
		t.Errorf("the settings lack %q:\n%s", want, listed)
	}

	c.run("settings", "replicas", "4").fails(exitFailed, "must be 1, 3 or 5")
	c.run("settings", "range-size").fails(exitFailed, `no setting "range-size"`, "range-max-size")
	c.run("settings", "range-max-size", "1", "byte").fails(exitFailed, "from 64KiB to 8GiB")
	c.run("settings", "range-max-size", "").fails(exitFailed, "from 64KiB to 8GiB")
	if err := c.dial().SetSetting(t.Context(), "replicas", "2"); err == nil {
		t.Error("the node accepted an even replication factor")
	}
	kill(c.nodes...)
	c.nodes[0].start()
	c.run("settings").prints(listed)

	c.run("settings", "range-max-size", "default").prints("")
	c.run("settings", "range-max-size").prints("64MiB\n")
}

func TestDeleteSpans(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	db := c.dial()
	for _, key := range []string{"a", "b/1", "b/2", "b0", "c", "d", "e"} {
		must(t, db.Put(t.Context(), []byte(key), nil))
	}
	c.run("split", "b/2", "d").succeeds()
	left := func(want string) {
		t.Helper()
		if got := strings.Join(keysOf(t, db), " "); got != want {
			t.Errorf("the keys are %q, want %q", got, want)
		}
	}

	c.run("delete", "--prefix", "").fails(exitFailed, "nothing was deleted", "--all")
	c.run("delete", "--from", "", "--to", "c").fails(exitFailed, "nothing was deleted")
	c.run("delete", "--from", "c", "--to", "a").fails(exitFailed, "swap them")
	for _, args := range [][]string{{}, {"a", "--prefix", "b"}, {"--all", "--prefix", "b"}, {"a", "--all"}} {
		c.run("delete", args...).fails(exitFailed, "in one way")
	}
	c.run("delete", "--prefix", "a", "--from", "c").prints("")
	left("a b/1 b/2 b0 c d e")

	c.run("delete", "--prefix", "b/").prints("")
	left("a b0 c d e")
	c.run("delete", "--from", "c", "--to", "e").prints("")
	left("a b0 e")
	c.run("delete", "--all").prints("")
	left("")
}

func keysOf(t testing.TB, db *router.DB) (keys []string) {
	t.Helper()
	for pair, err := range db.Scan(t.Context(), nil, nil) {
		must(t, err)
		keys = append(keys, string(pair.Key))
	}
	return keys
}

func TestMergeCommand(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 4) // so that neighbours are on different nodes
	db, keys := c.dial(), cuts(12)
	c.run("split", keys...).succeeds()
	for _, key := range keys {
		must(t, db.Put(t.Context(), []byte(key), nil))
	}
	awaitBalance(t, db, 4, 3)

	c.run("merge", keys[0], "").fails(exitFailed, "key 2 of 2", "nothing was merged")
	c.run("merge", slices.Concat(keys[:4], keys[5:], []string{"not a cut"})...).prints("")
	if got := rangesOf(t, db); len(got) != 2 || string(got[1].Start) != keys[4] {
		t.Errorf("only the cut at %s should be left of %+v", keys[4], got)
	}
	if got := keysOf(t, db); !slices.Equal(got, keys) {
		t.Errorf("the keys are now %q", got)
	}
}

// cuts returns the keys that cut the keyspace into n ranges.
func cuts(n int) (keys []string) {
	for i := 1; i < n; i++ {
		keys = append(keys, fmt.Sprintf("%05d", i))
	}
	return keys
}

func TestDecommissionThatCannotFinish(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	db, leaving := c.dial(), c.nodes[0].id()
	c.run("decommission", "9").fails(exitFailed, "there is no node 9")
	c.run("decommission", leaving).fails(exitFailed, "leave only 2 nodes", "add 1 node first")
	if nodes := nodesIn(t, db, router.NodeLive); len(nodes) != 3 {
		t.Errorf("after the refusals, the live nodes are %+v", nodes)
	}

	c.run("split", cuts(4)...).succeeds() // so that the node keeps some, whatever the spare takes
	spare := c.join()
	spare.id()
	kill(spare)
	c.run("decommission", leaving, "--stall-timeout", "2s").fails(exitUnknown, "is waiting", "nothing has moved for 2s", "are down: [4]", "--cancel")
	c.run("decommission", leaving, "--cancel").prints("")
	if nodes := nodesIn(t, db, router.NodeLive); len(nodes) != 3 {
		t.Errorf("after cancelling, the live nodes are %+v", nodes)
	}

	// A node that is away when it is removed learns of it on its return.
	c.run("decommission", "4").prints("")
	c.run("decommission", "4", "--cancel").fails(exitFailed, "has been decommissioned already")
	spare.command().fails(exitNoRestart, "decommissioned")
}
