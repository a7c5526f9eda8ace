//go:build unix

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	// asCommand makes the test binary act as shardd, so -race covers the processes too.
	asCommand = "SHARDD_TEST_AS_COMMAND"
	// waitTimeout bounds every wait. Only a failing test uses it up.
	waitTimeout = time.Minute
)

// lifeline is a pipe that every child reads, and that closes when the tests end,
// however they do.
var lifeline struct{ read, write *os.File }

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		go func() {
			_, _ = io.Copy(io.Discard, os.NewFile(3, "lifeline"))
			os.Exit(125)
		}()
		main()
	}
	var err error
	if lifeline.read, lifeline.write, err = os.Pipe(); err != nil {
		panic(err)
	}
	m.Run()
}

// process is one run of shardd.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// command prepares a process. Its default address is addr, never the machine's own node.
func command(t testing.TB, addr string, args ...string) *process {
	self, err := os.Executable()
	must(t, err)
	p := &process{t: t, cmd: exec.Command(self, args...), exited: make(chan struct{})}
	p.cmd.Env = append(os.Environ(), asCommand+"=1", addrVariable+"="+addr, certsVariable+"=", "GORACE=atexit_sleep_ms=0")
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.ExtraFiles = &p.stdout, &p.stderr, []*os.File{lifeline.read}
	return p
}

// offline prepares a process whose default address has no node.
func offline(t testing.TB, args ...string) *process { return command(t, reserveAddr(t), args...) }

func (p *process) String() string {
	line := "shardd " + strings.Join(p.cmd.Args[1:], " ")
	return line[:min(len(line), 200)]
}

func (p *process) withInput(r io.Reader) *process {
	p.cmd.Stdin = r
	return p
}

// start runs the process until it exits or the test ends. A crash or a data race
// in it fails the test.
func (p *process) start() *process {
	p.t.Helper()
	must(p.t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the status is in ProcessState
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		p.kill()
		if log := p.stderr.String(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "goroutine ") {
			p.t.Errorf("%v crashed or raced:\n%s", p, log)
		} else if p.t.Failed() && p.cmd.Args[1] == "start" {
			p.t.Logf("%v logged:\n%s", p, log)
		}
	})
	return p
}

func (p *process) signal(s os.Signal) *process {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(s))
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// wait returns the exit status, starting the process if need be.
func (p *process) wait() int {
	p.t.Helper()
	if p.cmd.Process == nil {
		p.start()
	}
	select {
	case <-p.exited:
	case <-time.After(2 * waitTimeout):
		p.t.Fatalf("%v did not exit; it said:\n%s", p, &p.stderr)
	}
	return p.cmd.ProcessState.ExitCode()
}

// succeeds returns what the process printed.
func (p *process) succeeds() string {
	p.t.Helper()
	if status := p.wait(); status != exitDone {
		p.t.Fatalf("%v exited with %d:\n%s%s", p, status, &p.stdout, &p.stderr)
	}
	return p.stdout.String()
}

func (p *process) prints(want string) {
	p.t.Helper()
	if got := p.succeeds(); got != want {
		p.t.Errorf("%v printed\n%.1000q, want\n%.1000q", p, got, want)
	}
}

// fails expects a status, no result, and a message with each of the phrases.
func (p *process) fails(status int, phrases ...string) {
	p.t.Helper()
	if got := p.wait(); got != status || p.stdout.String() != "" {
		p.t.Errorf("%v exited with %d, want %d; it printed %q and said %q", p, got, status, &p.stdout, &p.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.stderr.String(), phrase) {
			p.t.Errorf("%v said %q, which lacks %q", p, &p.stderr, phrase)
		}
	}
}

// await waits for a phrase on either of the process's outputs.
func (p *process) await(phrase string) {
	p.t.Helper()
	eventually(p.t, p.String()+" says "+phrase, func() bool {
		exited := p.hasExited()
		said := strings.Contains(p.stdout.String()+p.stderr.String(), phrase)
		if exited && !said {
			p.t.Fatalf("%v exited without saying %q:\n%s", p, phrase, &p.stderr)
		}
		return said
	})
}

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// output can be read while a process writes it.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

// closedPipe is an output whose reader has gone.
func closedPipe(t testing.TB) *os.File {
	r, w, err := os.Pipe()
	must(t, err)
	must(t, r.Close())
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(waitTimeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
