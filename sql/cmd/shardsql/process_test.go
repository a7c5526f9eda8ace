//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/shardd/shardd"
)

// roleVariable makes the test binary act as shardsql, or as a node.
const roleVariable = "SHARDSQL_TEST_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		m.Run()
		return
	}
	go func() { // its input closes when the tests end, however they do
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(125)
	}()
	if role == "shardsql" {
		main()
		return
	}
	node, err := shardd.Start(shardd.Config{Dir: os.Args[1], Listen: os.Args[2], Join: os.Args[3:], HTTP: shardd.HTTPOff, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		panic(err)
	}
	fmt.Println("listening on", node.Addr())
	<-node.Done()
	panic(node.Close())
}

// process is a frontend or a node.
type process struct {
	*exec.Cmd
	addr string
}

func prepare(t *testing.T, role string, args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	_, err := cmd.StdinPipe()
	require.NoError(t, err)
	return cmd
}

// start returns once the process has said where it listens.
func start(t *testing.T, role string, args ...string) process {
	p := process{Cmd: prepare(t, role, args...)}
	p.Stderr = t.Output()
	out, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	t.Cleanup(p.kill)
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err, "%s %v did not start", role, args)
	p.addr = strings.TrimSpace(line[strings.LastIndex(line, " "):])
	return p
}

// frontend listens on a free port, unless args say otherwise.
func frontend(t *testing.T, args ...string) process {
	return start(t, "shardsql", append([]string{"--listen", "127.0.0.1:0"}, args...)...)
}

// kill is kill -9.
func (p process) kill() {
	_ = p.Process.Kill() // it may have exited
	_ = p.Wait()
}

func (p process) stop(t *testing.T) {
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.NoError(t, p.Wait())
}

func (p process) port() string { return p.addr[strings.LastIndex(p.addr, ":")+1:] }

// tool runs another program to its end, and returns its output.
func tool(t *testing.T, input, name string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed", name)
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s: %s\n%.2000s", name, &stderr, out)
	return string(out)
}

// mariadb runs one of MariaDB's clients against a frontend.
func (p process) mariadb(t *testing.T, input, name string, args ...string) string {
	t.Helper()
	return tool(t, input, name, append([]string{"--no-defaults", "-h127.0.0.1", "-P" + p.port(), "-uroot", "--default-character-set=utf8mb4"}, args...)...)
}
