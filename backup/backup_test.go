package backup_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/backup"
	"github.com/shardd/shardd/router"
)

// Ranges are cut and joined between the backups, so their files begin and end at different keys.
func TestEveryBackupOfAChainRestoresItsMoment(t *testing.T) {
	t.Parallel()
	source, target, ctx := open(t), open(t, "k20"), t.Context()
	store := backup.Dir(filepath.Join(t.TempDir(), "new", "backups"))
	random := rand.New(rand.NewPCG(1, 2))
	anyKey := func() []byte { return fmt.Appendf(nil, "k%02d", random.IntN(40)) }
	moments := map[string]string{}
	for round := range 25 {
		for step := range random.IntN(3) * 3 {
			switch key := anyKey(); random.IntN(10) {
			case 0:
				must(t, source.db.Merge(ctx, key))
			case 1, 2:
				must(t, source.db.Split(ctx, key))
			case 3:
				must(t, source.db.Delete(ctx, key))
			case 4:
				must(t, source.db.DeleteRange(ctx, key, router.PrefixEnd(key[:2])))
			case 5:
				must(t, source.db.Put(ctx, key, nil))
			default:
				source.put(fmt.Sprintf("%s=%d.%d %s=x", key, round, step, anyKey()))
			}
		}
		options := backup.CreateOptions{Incremental: round%15 != 0}.WithFileBytes(int64(random.IntN(2)))
		moments[source.backUp(store, options).ID] = source.contents()
	}
	infos, err := backup.Verify(ctx, store, backup.VerifyOptions{})
	must(t, err)
	if len(infos) != len(moments) {
		t.Fatalf("%d backups were verified, of %d", len(infos), len(moments))
	}
	for _, info := range infos {
		must(t, target.restore(store, info.ID))
		target.holds(moments[info.ID])
		target.clear()
	}
	must(t, target.restore(store, ""))
	target.holds(source.contents())
}

func TestKeysAndValuesOfEverySizeComeBack(t *testing.T) {
	t.Parallel()
	source, target, store := open(t), open(t), newMemory()
	must(t, target.db.SetSetting(t.Context(), "range-max-size", "64KiB"))
	must(t, source.db.PutMany(t.Context(), []router.KeyValue{
		{Key: []byte{0}},
		{Key: bytes.Repeat([]byte{'k'}, router.MaxKeySize), Value: bytes.Repeat([]byte{0, 0xff}, router.MaxValueSize/2)},
		{Key: bytes.Repeat([]byte{0xff}, router.MaxKeySize), Value: []byte("last")},
	}))
	source.backUp(store, backup.CreateOptions{})
	source.put("z=1")
	source.backUp(store, backup.CreateOptions{Incremental: true})
	must(t, target.restore(store, ""))
	target.holds(source.contents())
}

// fill writes n values of 256 random bytes, to every step-th key.
func (c cluster) fill(n, step int) {
	random := rand.NewChaCha8([32]byte{byte(step)})
	var pairs []router.KeyValue
	for i := 0; i < n; i += step {
		pair := router.KeyValue{Key: fmt.Appendf(nil, "data/%09d", i), Value: make([]byte, 256)}
		_, _ = random.Read(pair.Value)
		pairs = append(pairs, pair)
	}
	must(c.t, c.db.PutMany(c.t.Context(), pairs))
}

func TestAnIncrementalStoresOnlyWhatHasChanged(t *testing.T) {
	t.Parallel()
	c, store := open(t), newMemory()
	c.fill(5000, 1)
	whole := c.backUp(store, full)
	c.fill(5000, 100)
	some := c.backUp(store, incremental)
	none := c.backUp(store, incremental)
	if whole.Values != 5000 || some.Values != 50 || some.Base != whole.ID || some.Size > whole.Size/10 {
		t.Errorf("after %+v, a hundredth of the keys took %+v", whole, some)
	}
	if none.Values != 0 || none.Base != some.ID || none.Size > 1000 {
		t.Errorf("no change took %+v", none)
	}
}

func TestAPrefixIsBackedUpAndRestoredAlone(t *testing.T) {
	t.Parallel()
	c, store := open(t, "b/2"), newMemory()
	c.put("a=1 b/1=2 b/2=3 b0=4")
	prefix := backup.CreateOptions{Prefix: []byte("b/")}
	first := c.backUp(store, prefix)
	_, err := backup.Create(t.Context(), c.db, store, incremental)
	fails(t, err, backup.ErrNoBase, "no complete backup of all keys")
	c.backUp(store, full)
	c.put("b/3=5")
	prefix.Incremental = true
	if second := c.backUp(store, prefix); second.Base != first.ID {
		t.Errorf("the base is %s, want %s", second.Base, first.ID)
	}

	c.put("a=new b/1=new")
	fails(t, c.restore(store, ""), router.ErrExists, `"b/1"`, "nothing was written")
	c.holds("a=new b/1=new b/2=3 b/3=5 b0=4")
	must(t, c.db.DeleteRange(t.Context(), []byte("b/"), []byte("b0")))
	must(t, c.restore(store, ""))
	c.holds("a=new b/1=2 b/2=3 b/3=5 b0=4")
	fails(t, c.restore(store, ""), router.ErrExists)
}

func TestWhatCannotBeABaseIsRefused(t *testing.T) {
	t.Parallel()
	c, other, store := open(t), open(t), newMemory()
	refused := func(c cluster, phrase string) {
		t.Helper()
		before := store.names()
		_, err := backup.Create(t.Context(), c.db, store, incremental)
		fails(t, err, backup.ErrNoBase, phrase, "make a full backup")
		if !slices.Equal(store.names(), before) {
			t.Errorf("the store went from %q to %q", before, store.names())
		}
	}
	refused(c, "holds no complete backup")
	fails(t, c.restore(store, ""), backup.ErrNoBackup)
	c.put("a=1")
	first := c.backUp(store, full)
	c.backUp(store, incremental)
	refused(other, "another cluster")
	fails(t, other.restore(store, "../x"), backup.ErrNoBackup, `"../x"`)

	delete(store.files, first.ID+"/000001.data")
	refused(c, first.ID+"/000001.data is missing")
	delete(store.files, first.ID+"/MANIFEST")
	refused(c, first.ID+"/MANIFEST is missing")
	_, err := backup.Verify(t.Context(), store, backup.VerifyOptions{})
	fails(t, err, backup.ErrDamaged, first.ID+"/MANIFEST is missing")
}

// The store fails at each of a backup's calls in turn: once, as a full disk does, or from then
// on, which leaves what a kill does.
func TestAFailedBackupHarmsNoOther(t *testing.T) {
	t.Parallel()
	c, target, store := open(t, "b", "c"), open(t), newMemory()
	c.put("a=1 b=2 c=3")
	c.backUp(store, full)
	for _, killed := range []bool{false, true} {
		want := c.contents()
		c.put(fmt.Sprintf("a=%t c=%[1]t", killed))
		for failAt := 1; ; failAt++ {
			before, calls := store.names(), 0
			committing := false
			store.before = func(call, name string) error {
				calls++
				if calls == failAt {
					committing = call == "delete"
				}
				if calls == failAt || (killed && calls > failAt) {
					return syscall.ENOSPC
				}
				return nil
			}
			_, err := backup.Create(t.Context(), c.db, store, incremental)
			store.before = nil
			if err == nil {
				break
			}
			fails(t, err, syscall.ENOSPC, "memory")
			if !killed && !committing && !slices.Equal(store.names(), before) {
				t.Fatalf("a failure at call %d left %q, of %q", failAt, store.names(), before)
			}
			_, err = backup.Verify(t.Context(), store, backup.VerifyOptions{})
			must(t, err)
			must(t, target.restore(store, ""))
			target.holds(want)
			target.clear()
		}
		must(t, target.restore(store, ""))
		target.holds(c.contents())
		target.clear()
	}

	incomplete := func() (ids []string) {
		infos, err := backup.List(t.Context(), store)
		must(t, err)
		for _, info := range infos {
			if info.Incomplete {
				ids = append(ids, info.ID)
			}
		}
		return ids
	}
	fails(t, target.restore(store, incomplete()[0]), backup.ErrNoBackup, "never finished")
	store.now = store.now.Add(25 * time.Hour)
	c.backUp(store, incremental)
	if left := incomplete(); left != nil {
		t.Errorf("a day later, %q are still there", left)
	}
	must(t, target.restore(store, ""))
	target.holds(c.contents())
}

func TestADirectoryThatCannotBeWrittenIsNamed(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, []byte("kept"), 0o600))
	_, err := backup.Create(t.Context(), open(t).db, backup.Dir(filepath.Join(file, "backups")), full)
	fails(t, err, syscall.ENOTDIR, file)
}

func TestAnInterruptedRestoreGoesOnAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	source, target, store := open(t), open(t), newMemory()
	must(t, target.db.SetSetting(t.Context(), "range-max-size", "1MiB"))
	source.fill(10_000, 1)
	other := source.backUp(store, full)
	info := source.backUp(store, full)

	errLost := errors.New("the store has gone")
	reads := 0
	store.before = func(call, name string) error {
		if call == "get" && strings.HasSuffix(name, "000010.data") {
			reads++
			if reads == 2 { // the first read verifies it
				return errLost
			}
		}
		return nil
	}
	fails(t, target.restore(store, ""), errLost, "running it again")
	if got := target.contents(); !strings.Contains(got, "shardd-restoring/"+info.ID) || !strings.Contains(got, "data/") {
		t.Fatalf("the interrupted restore left %.100q", got)
	}
	fails(t, target.restore(store, other.ID), router.ErrExists)

	key := []byte("data/000009000")
	must(t, target.db.Put(t.Context(), key, []byte("newer")))
	fails(t, target.restore(store, ""), router.ErrExists, string(key))
	if value, err := target.db.Get(t.Context(), key); string(value) != "newer" {
		t.Fatalf("the key holds %q, %v", value, err)
	}
	must(t, target.db.Delete(t.Context(), key))

	var last backup.Progress
	restored, err := backup.Restore(t.Context(), target.db, store, backup.RestoreOptions{Progress: func(p backup.Progress) { last = p }})
	must(t, err)
	target.holds(source.contents())
	if restored.Keys != 10_000 || last != (backup.Progress{Stage: backup.Writing, Keys: 10_000, Bytes: 2_700_000, TotalBytes: 2_700_000}) {
		t.Errorf("it restored %+v, and last reported %+v", restored, last)
	}
	ranges, err := target.db.Ranges(t.Context())
	must(t, err)
	if len(ranges) < 5 {
		t.Errorf("3 MB went into %d ranges of at most 1 MiB", len(ranges))
	}
}

func TestAKeyWrittenDuringARestoreIsKept(t *testing.T) {
	t.Parallel()
	source, target, store := open(t), open(t), newMemory()
	source.put("a=old")
	source.backUp(store, full)
	reads := 0
	store.before = func(_, name string) error {
		if strings.HasSuffix(name, ".data") {
			reads++
			if reads == 2 {
				return target.db.Put(t.Context(), []byte("a"), []byte("new"))
			}
		}
		return nil
	}
	fails(t, target.restore(store, ""), router.ErrExists, "something else has written")
	if value, err := target.db.Get(t.Context(), []byte("a")); string(value) != "new" {
		t.Errorf("the key holds %q, %v", value, err)
	}
}

func TestDirectoriesThatWerePutBackEndAChain(t *testing.T) {
	t.Parallel()
	dir, saved, store := t.TempDir(), t.TempDir(), newMemory()
	run := func(f func(cluster)) {
		db, err := shardd.Open(t.Context(), dir)
		must(t, err)
		f(cluster{t, db})
		must(t, db.Close())
	}
	run(func(c cluster) { c.put("k=1") })
	must(t, os.CopyFS(saved, os.DirFS(dir)))
	run(func(c cluster) {
		c.put("k=2")
		c.backUp(store, full)
	})
	must(t, os.RemoveAll(dir))
	must(t, os.CopyFS(dir, os.DirFS(saved)))
	for range 3 { // each start moves the timestamps on, and soon past the backup's
		run(func(c cluster) {
			c.backUp(newMemory(), full) // so the count of backups passes the base's too
			_, err := backup.Create(t.Context(), c.db, store, incremental)
			fails(t, err, backup.ErrNoBase, "put back")
		})
	}
}
