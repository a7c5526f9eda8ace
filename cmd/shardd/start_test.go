//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardd/shardd"
)

// fullPipe is an output whose reader has stopped reading.
func fullPipe(t testing.TB) *os.File {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(r.Close(), w.Close())) })
	for {
		must(t, w.SetWriteDeadline(time.Now().Add(50*time.Millisecond)))
		if n, err := w.Write(make([]byte, 1<<20)); n > 0 && os.IsTimeout(err) {
			return w
		}
	}
}

func TestNodeWorksAndStopsWhileItsLogIsNotRead(t *testing.T) {
	t.Parallel()
	c := &cluster{t: t}
	n := c.add()
	n.process = n.command()
	n.cmd.Stderr = fullPipe(t)
	n.process.start()
	eventually(t, "the node takes a write", func() bool { return c.run("put", "k", "v").wait() == exitDone })
	c.run("split", cuts(8)...).prints("")

	second := n.command()
	second.cmd.Stderr = fullPipe(t)
	second.fails(exitFailed)
	n.stop()
}

func TestNodeOutlivesAHangupAndFlushesItsLog(t *testing.T) {
	t.Parallel()
	c := startAlone(t)
	n := c.nodes[0]
	n.signal(syscall.SIGHUP)
	c.run("put", "k", "v").prints("")
	n.stop()
	if log := n.stderr.String(); !strings.HasSuffix(log, "msg=stopped\n") {
		t.Errorf("the log does not end with the stop:\n%s", log)
	}
}

func TestOnlyANodeThatMustNotRestartHasThatStatus(t *testing.T) {
	for cause, want := range map[error]int{
		shardd.ErrDamaged: 78, shardd.ErrOutdated: 78, shardd.ErrTwin: 78, shardd.ErrInconsistent: 78,
		shardd.ErrDecommissioned: 78, shardd.ErrFenced: 78, syscall.EADDRINUSE: 2, syscall.EMFILE: 2,
	} {
		if got := exitStatus(fmt.Errorf("node 1: %w", cause)); got != want {
			t.Errorf("%v gives status %d, want %d", cause, got, want)
		}
	}
	unit, err := os.ReadFile("../../docs/shardd.service")
	must(t, err)
	if want := fmt.Sprintf("\nRestartPreventExitStatus=%d\n", exitNoRestart); !strings.Contains(string(unit), want) {
		t.Errorf("the systemd unit lacks %q", want)
	}
}
