//go:build unix

package shardd_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// runExample returns what a program prints when it is given the address of a new node's API.
func runExample(t *testing.T, env []string, program string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(args, startAPI(t).server.APIAddr())...)
	cmd.Env = append(append(os.Environ(), "no_proxy=127.0.0.1"), env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
	return string(out)
}

// skipUnless skips the test unless a command succeeds in the examples' folder.
func skipUnless(t *testing.T, needs, program string, args ...string) {
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = "examples/api"
	if err := cmd.Run(); err != nil {
		t.Skipf("it needs %s: %v", needs, err)
	}
}

func expectTransfer(t *testing.T, got, prefix string) {
	want := strings.ReplaceAll("changed: */ann=70 */bob=30\n*/ann 70\n*/bob 30\nerror: NOT_FOUND\n", "*", prefix)
	if got != want {
		t.Errorf("it printed\n%s\nwant\n%s", got, want)
	}
}

func TestCurlExample(t *testing.T) {
	t.Parallel()
	skipUnless(t, "curl", "curl", "--version")
	got := strings.ReplaceAll(runExample(t, nil, "sh", "examples/api/curl.sh"), " ", "")
	const want = `{}
{"value":"aGVsbG8="}
{"succeeded":true,"results":[{},{},{"scan":{"pairs":[{"key":"Y3VybC9jb3VudA==","value":"MQ=="}]}}]}
{"code":"not_found",`
	if !strings.HasPrefix(got, want) {
		t.Errorf("it printed\n%s\nwant\n%s", got, want)
	}
}

func TestPythonExample(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3" // the system's packages are for this one
	skipUnless(t, "Python with grpcio and protobuf", python, "-c", "import grpc, google.protobuf")
	skipUnless(t, "protoc", "protoc", "--version")
	generated := t.TempDir()
	must(t, exec.CommandContext(t.Context(), "protoc", "-I", "proto/shardd/v1", "--python_out", generated, "kv.proto").Run())
	expectTransfer(t, runExample(t, []string{"PYTHONPATH=" + generated}, python, "examples/api/client.py"), "python")
}

func TestNodeExample(t *testing.T) {
	t.Parallel()
	skipUnless(t, "Node, and npm install --prefix examples/api", "node", "-e", `require.resolve("@grpc/grpc-js")`)
	expectTransfer(t, runExample(t, nil, "node", "examples/api/client.js"), "node")
}
