package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
)

// timerSlacks returns the slack of each thread of a process, in nanoseconds.
func timerSlacks(t *testing.T, pid int) (slacks []string) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	must(t, err)
	for _, thread := range threads {
		slack, err := os.ReadFile("/proc/" + thread.Name() + "/timerslack_ns")
		if errors.Is(err, os.ErrPermission) {
			t.Skip("reading another thread's timer slack needs CAP_SYS_NICE")
		}
		must(t, err)
		slacks = append(slacks, strings.TrimSpace(string(slack)))
	}
	return slacks
}

func TestEveryThreadOfANodeWithFewProcessorsHasMoreTimerSlack(t *testing.T) {
	t.Parallel()
	if own := timerSlacks(t, os.Getpid())[0]; own != "50000" {
		t.Skipf("a node would keep the timer slack of %s ns that it inherits", own)
	}
	for processors, want := range map[int]string{2: "1000000", 3: "50000"} {
		n := (&cluster{t: t}).add()
		n.process = n.command()
		n.cmd.Env = append(n.cmd.Env, fmt.Sprint("GOMAXPROCS=", processors))
		n.process.start()
		n.await("msg=serving")
		for _, got := range timerSlacks(t, n.cmd.Process.Pid) {
			if got != want {
				t.Errorf("with %d processors, a thread has a slack of %s ns, want %s", processors, got, want)
			}
		}
		n.stop()
	}
}
