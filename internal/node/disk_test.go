package node

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// alone is a cluster of one node on real Pebble, and a client of it.
type alone struct {
	*router.DB
	node   *Node
	engine *store.Pebble
}

func startAlone(t testing.TB, dir string, o store.Options, logger *slog.Logger) *alone {
	t.Helper()
	o.CacheBytes, o.Logger = 1<<20, logger
	engine, err := store.Open(dir, o)
	must(t, err)
	config := Config{Engine: engine, Advertise: "alone:0", Logger: logger, Defaults: settings.Defaults}
	config.Defaults.History = 100 * time.Millisecond
	if o.ReserveBytes > 0 {
		config.Space = engine.Space
	}
	n, err := Start(config)
	must(t, err)
	db, err := router.Dial(t.Context(), []string{config.Advertise}, router.WithNetwork(n.Local()), router.WithTimeout(time.Minute))
	must(t, err)
	return &alone{db, n, engine}
}

func (a *alone) stop() error { return errors.Join(a.Close(), a.node.Stop(), a.engine.Close()) }

var quiet = slog.New(slog.DiscardHandler)

// faultVariable tells a child process which fault to meet, and in which directory.
const faultVariable = "SHARDD_TEST_FAULT"

var logFaults = map[string]struct {
	kind errorfs.OpKind
	err  error
}{"sync": {errorfs.OpFileSyncData, syscall.EIO}, "write": {errorfs.OpFileWrite, syscall.ENOSPC}}

// meetFault fails one operation on the write-ahead log. A retry of it would succeed.
func meetFault(t *testing.T, act, dir string) {
	var armed atomic.Bool
	fault := logFaults[act]
	a := startAlone(t, dir, store.Options{FS: errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == fault.kind && strings.HasSuffix(op.Path, ".log") && armed.Swap(false) {
			return fault.err
		}
		return nil
	}))}, quiet)
	must(t, a.Put(t.Context(), []byte("before"), []byte("safe")))
	armed.Store(true)
	fmt.Println("answered:", a.Put(t.Context(), []byte("during"), []byte("doubtful")))
}

func TestFailedSyncEndsTheProcessUnacknowledged(t *testing.T) {
	if act, dir, child := strings.Cut(os.Getenv(faultVariable), " "); child {
		meetFault(t, act, dir)
		return
	}
	for act, fault := range logFaults {
		dir := t.TempDir()
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), faultVariable+"="+act+" "+dir)
		out, err := cmd.CombinedOutput()
		said := string(out)
		if cmd.ProcessState.ExitCode() != 2 || strings.Count(said, "\n") != 1 ||
			!strings.Contains(said, "the disk failed to "+act+" "+dir) || !strings.Contains(said, fault.err.Error()) {
			t.Errorf("after a failed %s the process ended with %v, and said:\n%s", act, err, said)
		}
		a := startAlone(t, dir, store.Options{}, quiet)
		if value, err := a.Get(t.Context(), []byte("before")); string(value) != "safe" {
			t.Errorf("after a failed %s and a restart, an acknowledged key holds %q: %v", act, value, err)
		}
		must(t, a.stop())
	}
}

// smallDisk is a file system in memory that reports a capacity.
type smallDisk struct {
	vfs.FS
	capacity uint64
	overflow atomic.Bool
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	var used uint64
	names, err := d.List("/data/engine")
	for _, name := range names {
		if info, err := d.Stat("/data/engine/" + name); err == nil { // or it has just been deleted
			used += uint64(info.Size())
		}
	}
	if used > d.capacity {
		d.overflow.Store(true)
	}
	return vfs.DiskUsage{TotalBytes: d.capacity, UsedBytes: used, AvailBytes: d.capacity - min(used, d.capacity)}, err
}

func TestFullDiskRefusesGrowthUntilKeysAreDeleted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &smallDisk{FS: vfs.NewMem(), capacity: 128 << 20}
		options := store.Options{FS: disk, ReserveBytes: 96 << 20}
		a, ctx := startAlone(t, "/data", options, quiet), t.Context()
		defer func() { must(t, a.stop()) }()
		value := make([]byte, 256<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(value)
		key := func(i int) []byte { return fmt.Appendf(nil, "%04d", i) }
		n := 0
		fill := func() {
			for ; n < 1000; n++ {
				if err := a.Put(ctx, key(n), value); errors.Is(err, router.ErrDiskFull) && strings.Contains(err.Error(), "node 1 is") {
					return
				} else {
					must(t, err)
				}
				time.Sleep(20 * time.Millisecond)
			}
			t.Fatal("the disk took more than it can hold")
		}
		fill()
		must(t, a.stop())
		a = startAlone(t, "/data", options, quiet)
		fill() // a restart frees the write-ahead log
		if got, err := a.Get(ctx, key(n-1)); !bytes.Equal(got, value) {
			t.Errorf("the last key holds %d bytes: %v", len(got), err)
		}
		if _, err := a.Get(ctx, key(n)); !errors.Is(err, router.ErrNotFound) {
			t.Errorf("reading the key whose write was refused: %v", err)
		}

		must(t, a.DeleteRange(ctx, nil, nil))
		time.Sleep(time.Minute)
		before := n
		fill()
		if n-before < before/2 {
			t.Errorf("the disk took %d values at first, and %d after they were deleted", before, n-before)
		}
		if disk.overflow.Load() {
			t.Error("the reserve was not enough")
		}
	})
}
