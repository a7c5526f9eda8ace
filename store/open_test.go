package store

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// downgrade makes a directory one of format 1.
func downgrade(t *testing.T, disk vfs.FS) {
	for name := range files(t, disk) {
		if name == inventoryFile || strings.Contains(name, sparePrefix) {
			must(t, disk.Remove(disk.PathJoin(dataDir, name)))
		}
	}
	f, err := disk.Create(disk.PathJoin(dataDir, formatFile), vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = fmt.Fprintf(f, formatLine, 1)
	must(t, errors.Join(err, f.Close()))
}

func TestReadOnlyChangesNothingUntilWritesAreEnabled(t *testing.T) {
	for format := 1; format <= FormatVersion; format++ {
		var (
			disk vfs.FS
			want expected
		)
		synctest.Test(t, func(t *testing.T) { disk, want = usedDisk(t, 0, true) })
		if format == 1 {
			downgrade(t, disk)
		}
		before, options := files(t, disk), testOptions(disk)
		options.ReadOnly = true
		p, err := Open(dataDir, options)
		must(t, err)
		read := func() {
			if got, err := readAll(p); err != nil || !maps.Equal(got, want) || p.Stats().DiskBytes == 0 || p.Copied() {
				t.Errorf("format %d: read %d of %d keys: %v", format, len(got), len(want), err)
			}
		}
		read()
		if p.NewBatch().Commit(true) == nil || !maps.Equal(files(t, disk), before) {
			t.Errorf("format %d: a read-only engine was written", format)
		}
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(read)
		}
		must(t, p.EnableWrites())
		readers.Wait()
		read()
		must(t, errors.Join(p.NewBatch().Commit(true), p.Close()))
		if got := files(t, disk)[formatFile]; got != fmt.Sprintf(formatLine, FormatVersion) {
			t.Errorf("format %d became %q", format, got)
		}
		log := newest(t, disk, logSuffix)
		fault{log, "flip", 0}.inject(t, disk)
		wantDamaged(t, disk, log)
	}
}

func TestDamageFromBeforeTheMigrationIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original, _ := usedDisk(t, 0, false)
		downgrade(t, original)
		for _, in := range []fault{
			{formatFile, "remove", 0},
			{newest(t, original, manifestMarker), "remove", 0},
			{newest(t, original, "/"+manifestPrefix), "flip", 100},
			{newest(t, original, logSuffix), "flip", 0},
			{newest(t, original, blobSuffix), "remove", 0},
		} {
			disk := clone(t, original)
			in.inject(t, disk)
			wantDamaged(t, disk, "")
		}
	})
}

func TestCopiesAreKnownUntilMarkedOriginal(t *testing.T) {
	root := t.TempDir()
	dir, backup := filepath.Join(root, "a"), filepath.Join(root, "backup")
	start := func(when, dir string, want bool, then func(*Pebble)) {
		t.Helper()
		p, err := Open(dir, testOptions(nil))
		must(t, err)
		if p.Copied() != want {
			t.Errorf("%s, Copied is %v", when, p.Copied())
		}
		if then != nil {
			then(p)
		}
		must(t, p.Close())
	}
	mark := func(p *Pebble) { must(t, p.MarkOriginal()) }
	start("at first", dir, false, nil)
	start("after a restart", dir, false, nil)
	must(t, os.Rename(dir, dir+"2"))
	dir += "2"
	start("after a rename", dir, false, nil)

	must(t, os.CopyFS(backup, os.DirFS(dir)))
	start("in a copy", backup, true, nil)
	start("in a copy that has restarted", backup, true, mark)
	start("in a copy marked as the original", backup, false, nil)

	var saved map[string]string
	start("in the original", dir, false, func(*Pebble) { saved = contents(t, dir) })
	for path, data := range saved {
		if data != "" {
			must(t, os.WriteFile(path, []byte(data), 0o600))
		}
	}
	start("after old contents were written over the same files", dir, true, mark)

	start("while it runs", dir, false, func(p *Pebble) {
		overwritten := func() bool {
			inv, err := p.dir.readInventory()
			must(t, err)
			return inv.copied
		}
		if overwritten() {
			t.Error("a crash would leave it as a copy")
		}
		path := filepath.Join(dir, formatFile)
		format, err := os.ReadFile(path)
		must(t, err)
		for limit := time.Now().Add(time.Minute); !overwritten(); { // the clock of file times is coarse
			must(t, os.WriteFile(path, format, 0o600))
			if time.Now().After(limit) {
				t.Fatal("a backup that is written over the files after a crash would go unnoticed")
			}
		}
	})
}

func TestFirstStartNeedsNoSyncOfOtherDirectories(t *testing.T) {
	for _, c := range []struct {
		path  string
		fault error
		fails bool
	}{{"/", syscall.EIO, false}, {"/var", syscall.EINVAL, false}, {"/var", syscall.EIO, true}} {
		disk := vfs.NewMem()
		must(t, disk.MkdirAll("/var", 0o700))
		p, err := Open(dataDir, testOptions(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Path == c.path && (op.Kind == errorfs.OpOpenDir || op.Kind == errorfs.OpFileSync) {
				return c.fault
			}
			return nil
		}))))
		if err == nil {
			must(t, p.Close())
		}
		if (err != nil) != c.fails {
			t.Errorf("when syncing %s gives %v, Open returns %v", c.path, c.fault, err)
		}
	}
}
