//go:build unix

package nonblocking

import (
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// panicVariable makes the test binary log its value ten times, and panic with as much.
const panicVariable = "SHARDD_TEST_PANIC"

func TestMain(m *testing.M) {
	if message := os.Getenv(panicVariable); message != "" {
		defer ExitOnPanic()
		log := slog.New(NewHandler(slog.NewTextHandler(os.Stderr, nil)))
		for range 10 {
			log.Info(message)
		}
		panic(strings.Repeat(message, 10))
	}
	m.Run()
}

func panicking(t *testing.T, message string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), panicVariable+"="+message)
	return cmd
}

func TestAPanicFollowsTheLog(t *testing.T) {
	cmd := panicking(t, "line")
	output, err := cmd.CombinedOutput()
	want := regexp.MustCompile(`\A(.* msg=line\n){10}panic: (line){10}\n\ngoroutine (?s:.*)TestMain`)
	if cmd.ProcessState.ExitCode() != 2 || !want.Match(output) {
		t.Errorf("the process ended with %v, and said:\n%s", err, output)
	}
}

func TestAPanicEndsAProcessWhoseLogIsNotRead(t *testing.T) {
	cmd := panicking(t, strings.Repeat("x", 120<<10)) // more in all than any pipe holds
	if _, err := cmd.StderrPipe(); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 2 {
		t.Errorf("the process ended with %v", err)
	}
}
