//go:build unix

package main

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// verifiedWrites returns the count with which a demo ends.
func verifiedWrites(t *testing.T, p *process) int {
	t.Helper()
	last := regexp.MustCompile(`verified all ([\d,]+) acknowledged writes\n\z`).FindStringSubmatch(p.succeeds())
	if last == nil || strings.Contains(p.stdout.String(), "\x1b") {
		t.Fatalf("%v printed:\n%q", p, &p.stdout)
	}
	n, err := strconv.Atoi(strings.ReplaceAll(last[1], ",", ""))
	must(t, err)
	return n
}

func TestDemoRunsAgainOnItsDirectory(t *testing.T) {
	t.Parallel()
	dir, addr := t.TempDir(), reserveAddr(t)
	first := offline(t, "demo", "--dir", dir, "--listen", addr, "--http", "127.0.0.1:0", "--duration", "1h").start()
	showsWrites := regexp.MustCompile(` [1-9][\d,]* writes  [\d,]+/s  \d+ ranges?  leaders: n\d=`)
	eventually(t, "the demo shows writes", func() bool { return showsWrites.MatchString(first.stdout.String()) })
	if verifiedWrites(t, first.signal(os.Interrupt)) == 0 {
		t.Errorf("the demo verified no writes:\n%s", &first.stdout)
	}
	again := offline(t, "demo", "--dir", dir, "--listen", addr, "--http", "127.0.0.1:0", "--duration", "1s", "--nodes", "1")
	verifiedWrites(t, again)
	again.await("Running 4 nodes")
}

func TestDemoCleansUp(t *testing.T) {
	t.Parallel()
	temp, addr := t.TempDir(), reserveAddr(t)
	demo := func() *process {
		p := offline(t, "demo", "--nodes", "1", "--listen", addr, "--http", "127.0.0.1:0", "--duration", "1h")
		p.cmd.Env = append(p.cmd.Env, "TMPDIR="+temp)
		return p
	}
	expectDirs := func(want int, when string) {
		t.Helper()
		if entries, err := os.ReadDir(temp); len(entries) != want || err != nil {
			t.Errorf("%s, the temporary directory holds %v (%v)", when, entries, err)
		}
	}

	p := demo().start()
	p.await("--addr " + addr)
	eventually(t, "other commands see its writes", func() bool {
		return strings.Count(command(t, addr, "scan", "--json", "--limit", "200").succeeds(), "\n") == 200
	})
	demo().fails(exitFailed, "the port is in use")
	expectDirs(1, "while one runs")
	if verifiedWrites(t, p.signal(os.Interrupt)) == 0 {
		t.Error("no write was verified")
	}
	expectDirs(0, "after Ctrl-C")

	p = demo()
	p.cmd.Stdout = closedPipe(t)
	p.fails(exitFailed, "broken pipe")
	expectDirs(0, "after its output was closed")
}
