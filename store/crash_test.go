package store

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func set(t *testing.T, e Engine, key []byte, value string) {
	b := e.NewBatch()
	b.Set(key, []byte(value), nil)
	must(t, b.Commit(false))
}

// recovered returns the values that a node finds on a disk, in key order.
func recovered(t *testing.T, disk *vfs.MemFS) string {
	p, err := Open("/var/data", testOptions(disk))
	must(t, err)
	v := NewView(p)
	var values []string
	for _, value := range v.All(Extent{[]byte{0}, []byte{0xff}}) {
		values = append(values, string(value))
	}
	must(t, v.Close())
	if staged, err := disk.List(p.dir.join(stagingDir)); err != nil || len(staged) > 0 {
		t.Errorf("staged files after a restart: %v, %v", staged, err)
	}
	must(t, p.Close())
	return strings.Join(values, " ")
}

func TestSyncOfEmptyBatchIsABarrier(t *testing.T) {
	disk := vfs.NewCrashableMem()
	p := openOn(t, disk)
	set(t, p, NodeKey("a"), "before")
	must(t, p.NewBatch().Commit(true))
	set(t, p, NodeKey("b"), "after")
	if got := recovered(t, disk.CrashClone(vfs.CrashCloneCfg{})); got != "before" {
		t.Errorf("a crash left %q, want just what came before the sync", got)
	}
}

func TestCrashKeepsEverySyncOfAPrefilledLog(t *testing.T) {
	disk := vfs.NewCrashableMem()
	p := openOn(t, disk)
	var want []string
	for i := range 2 * prefillAfter {
		value := fmt.Sprintf("%03d", i)
		set(t, p, NodeKey(value), value)
		must(t, p.NewBatch().Commit(true))
		want = append(want, value)
	}
	crashed := disk.CrashClone(vfs.CrashCloneCfg{})
	if largest := largestLog(t, crashed, "/var/data"); largest < prefillBytes {
		t.Fatalf("the largest log has %d bytes, so none was prefilled", largest)
	}
	if got := recovered(t, crashed); got != strings.Join(want, " ") {
		t.Errorf("a crash left %q", got)
	}
}

// largestLog returns the size of the largest write-ahead log under a directory.
func largestLog(t *testing.T, disk vfs.FS, dir string) (size int64) {
	names, err := disk.List(dir)
	must(t, err)
	for _, name := range names {
		path := disk.PathJoin(dir, name)
		info, err := disk.Stat(path)
		must(t, err)
		if info.IsDir() {
			size = max(size, largestLog(t, disk, path))
		} else if strings.HasSuffix(name, ".log") {
			size = max(size, info.Size())
		}
	}
	return size
}

func TestCrashLeavesIngestionWhollyOldOrNew(t *testing.T) {
	// Pebble ingests in one way if the old keys are in its memtable, and in another if not.
	for _, flushed := range []bool{false, true} {
		t.Run(fmt.Sprint("flushed=", flushed), func(t *testing.T) {
			var (
				disk    = vfs.NewCrashableMem()
				mu      sync.Mutex
				armed   bool
				crashes []*vfs.MemFS
			)
			crash := func(arm bool) {
				mu.Lock()
				defer mu.Unlock()
				armed = armed || arm
				if armed {
					crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{}))
				}
			}
			// Only a sync changes what a crash leaves.
			p := openOn(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
					crash(false)
				}
				return nil
			})))
			for _, key := range [][]byte{AppliedKey(1), StateKey(1), StateKey(2), SystemKey('a', nil)} {
				set(t, p, key, "old")
			}
			must(t, p.NewBatch().Commit(true))
			if flushed {
				must(t, p.db.Flush())
			}
			set(t, p, NodeKey("n"), "earlier")

			crash(true)
			in := NewIngestion(p)
			defer in.Discard()
			must(t, in.ReplaceWith(SystemExtent(), Records{string(SystemKey('b', nil)): []byte("new")}))
			must(t, in.ReplaceWith(ReplicaExtent(1), Records{string(StateKey(1)): []byte("new")}))
			must(t, in.Commit())
			crash(false)
			mu.Lock()
			armed = false
			mu.Unlock()

			stages := []string{"old old old old", "earlier old old old old", "earlier new old new"}
			stage := 0
			for i, disk := range crashes {
				got := recovered(t, disk)
				for stage < len(stages) && got != stages[stage] {
					stage++
				}
				if stage == len(stages) || (i == len(crashes)-1 && stage != len(stages)-1) {
					t.Fatalf("crash %d of %d left %q", i+1, len(crashes), got)
				}
			}
		})
	}
}

func TestIngestionRefusesKeysOutsideItsExtent(t *testing.T) {
	disk := vfs.NewMem()
	p := openOn(t, disk)
	in := NewIngestion(p)
	if in.ReplaceWith(ReplicaExtent(1), Records{string(StateKey(2)): nil}) == nil {
		t.Error("a key of another replica was staged")
	}
	in.Discard()
	if staged, err := disk.List(p.dir.join(stagingDir)); err != nil || len(staged) > 0 {
		t.Errorf("staged files after Discard: %v, %v", staged, err)
	}
}
