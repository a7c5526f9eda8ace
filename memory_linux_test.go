package shardd_test

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/internal/base/memory"
)

// rootVariable names the directory that a child process of the test takes as its root.
const rootVariable = "SHARDD_TEST_ROOT"

// A child process changes its root to a directory that imitates the kernel's files for a
// small cgroup. The engine's OPTIONS file then shows the size of cache that it was given.
func TestOpenAndStartFollowTheCgroup(t *testing.T) {
	if root := os.Getenv(rootVariable); root != "" {
		openAndStartIn(t, root)
		return
	}
	t.Parallel()
	const limit = 400 << 20
	root := t.TempDir()
	for name, text := range map[string]string{
		"proc/self/mountinfo":           "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n",
		"proc/self/cgroup":              "0::/node\n",
		"sys/fs/cgroup/node/memory.max": fmt.Sprintln(limit),
	} {
		path := filepath.Join(root, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), rootVariable+"="+root, "TMPDIR=/")
	if os.Geteuid() != 0 { // chroot needs a privilege, which a user namespace gives
		child.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
	}
	said, err := child.CombinedOutput()
	if child.Process == nil || strings.Contains(string(said), "--- SKIP") {
		t.Skipf("this test needs chroot, as root or in a user namespace: %v\n%s", err, said)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, said)
	}

	for dir, host := range map[string]memory.Host{"opened": {Cgroup: limit / 2}, "started": {Cgroup: limit}} {
		plan, err := memory.Divide(0, host)
		must(t, err)
		if got := cacheBytes(t, filepath.Join(root, dir)); got != plan.Blocks {
			t.Errorf("the node that was %s has a block cache of %d bytes, want %d", dir, got, plan.Blocks)
		}
	}
}

func openAndStartIn(t *testing.T, root string) {
	if err := syscall.Chroot(root); err != nil {
		t.Skip(err)
	}
	open(t, "/opened")
	s, err := shardd.Start(shardd.Config{Dir: "/started", Listen: "127.0.0.1:0", HTTP: shardd.HTTPOff, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	must(t, s.Close())
}

// cacheBytes returns the size of block cache with which a data directory was last open.
func cacheBytes(t *testing.T, dir string) (bytes int64) {
	files, err := filepath.Glob(filepath.Join(dir, "engine", "OPTIONS-*"))
	if len(files) == 0 {
		t.Fatalf("%s has no OPTIONS file (%v)", dir, err)
	}
	options, err := os.ReadFile(files[len(files)-1])
	must(t, err)
	_, rest, _ := strings.Cut(string(options), " cache_size=")
	_, err = fmt.Sscan(rest, &bytes)
	must(t, err)
	return bytes
}
