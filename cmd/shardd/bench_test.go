//go:build unix

package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/shardd/shardd/bench"
)

func TestBenchChangesOnlyItsPrefix(t *testing.T) {
	c := startAlone(t)
	for _, key := range []string{"b", "b0"} { // the neighbours of "b/"
		c.run("put", key, "mine").prints("")
	}
	c.run("split", "b/000000100").prints("") // one of the cuts that the run wants
	before := c.run("scan").succeeds()
	run := func(args ...string) *process {
		return c.run("bench", append([]string{"--prefix", "b/", "--keys", "300", "--callers", "4"}, args...)...)
	}

	// A slow machine may answer no call in time, which changes only the exit status.
	p := run("--workload", "put, get,cas,scan,increment,bank", "--duration", "100ms", "--ranges", "6", "--json")
	p.wait()
	var measured []string
	for line := range strings.Lines(p.stdout.String()) {
		var r bench.Result
		must(t, json.Unmarshal([]byte(line), &r))
		measured = append(measured, string(r.Workload))
		if r.Errors > 0 {
			t.Errorf("got %+v", r)
		}
	}
	if got := strings.Join(measured, " "); got != "put get cas scan increment bank" {
		t.Errorf("measured %q, and said:\n%s", got, &p.stderr)
	}
	c.run("scan").prints(before)
	c.run("ranges", "--json").matches(`.*"end":"b/000000100".*\n.*"end":"".*\n`)

	c.run("put", "b/x", "mine").prints("")
	run().fails(exitFailed, "there are keys under", "--overwrite")
	c.run("get", "b/x").prints("mine")

	p = run("--overwrite", "--duration", "1h").start()
	p.await("300 of 300 keys")
	p.signal(os.Interrupt).fails(exitFailed, "interrupt")
	c.run("scan").prints(before)
}

func TestBenchRefusesBadFlagsBeforeConnecting(t *testing.T) {
	offline(t, "bench", "--workload", "pot").fails(exitFailed, `"pot" is not a workload`, "put, get")
	offline(t, "bench", "--value-size", "5 MiB").fails(exitFailed, "--value-size")
	offline(t, "bench", "--prefix", "").fails(exitFailed, "prefix cannot be empty")
}
