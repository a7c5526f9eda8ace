package main

import (
	"os"
	"strings"
	"testing"
)

func TestChaos(t *testing.T) {
	if testing.Short() {
		t.Skip("takes 20 seconds")
	}
	t.Parallel()
	dir := t.TempDir()
	run := offline(t, "chaos", "--nodes", "3", "--duration", "15s", "--rate", "200", "--seed", "1", "--dir", dir)
	if out := run.succeeds(); !strings.Contains(out, "strictly serializable") {
		t.Errorf("it printed %q", out)
	}
	for _, step := range []string{"join", "heal", "healthy again"} {
		run.await(step)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("it left %v behind (%v)", left, err)
	}
}

func TestChaosRefusals(t *testing.T) {
	t.Parallel()
	offline(t, "chaos", "--nodes", "2").fails(exitFailed, "from 3 to 9")
	offline(t, "chaos", "--rate", "0").fails(exitFailed, "at least 1")
	offline(t, "chaos", "--dir", t.TempDir()+"/missing").fails(exitFailed, "no such file")
}
