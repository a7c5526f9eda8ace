package main

import (
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/bench"
)

func execute(t *testing.T, args ...string) error {
	cmd := rootCommand()
	cmd.SetArgs(args)
	return cmd.ExecuteContext(t.Context())
}

func TestBadFlagsAreRefusedBeforeAnyBuild(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Chdir(t.TempDir())
	for args, phrase := range map[string]string{
		"--only etdc":                   "not a system",
		"--callers 5x":                  "not a whole number",
		"--value-size 1MiB":             "up to 512 KiB",
		"--ranges 0":                    "number of ranges",
		"--runs 0":                      "at least 1",
		"report pot":                    "choose from put, get",
		"report --cap 0":                "--cap",
		"report --long 1s":              "--long",
		"report ranges-1000 --keys 999": "number of ranges",
	} {
		if err := execute(t, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%s: got %v, want an error with %q", args, err, phrase)
		}
	}
}

func TestMeasuringRealProcesses(t *testing.T) {
	l := &lab{runs: 1, bin: t.TempDir(), dir: t.TempDir(), log: io.Discard}
	// With the settings of the repository's other tests, whose packages are cached.
	must(t, output(exec.CommandContext(t.Context(), "go", "build", "-C", "../..", "-o", l.bin, "./cmd/shardd")))
	crash := scale{keys: 100, duration: 100 * time.Millisecond}.standard(bench.Put, 4)
	crash.Ranges, crash.Probe = 6, failover
	absent := crash.onEtcd() // which was not built

	measured, err := l.measure(t.Context(), []trial{absent, crash})
	must(t, err)
	if m := measured[crash]; len(m.Samples) != 1 || m.errors() > 0 || m.Samples[0].FailoverSeconds <= 0 {
		t.Errorf("got %+v", m.Samples)
	}
	if err := faults(measured[absent]); err == nil || !strings.Contains(err.Error(), "etcd") {
		t.Errorf("a missing program gave %v", err)
	}
}
