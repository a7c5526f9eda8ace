package store

import (
	"errors"
	"maps"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// salvage returns what was found, and what the directory then holds.
func salvage(t *testing.T, disk vfs.FS) (*Salvage, expected) {
	t.Helper()
	before := files(t, disk)
	s, err := Examine(dataDir, testOptions(disk))
	must(t, err)
	if !maps.Equal(files(t, disk), before) {
		t.Error("Examine changed the directory")
	}
	mended := false
	aside, err := s.Run(func(Engine) error {
		mended = true
		return nil
	})
	must(t, errors.Join(err, s.Close()))
	if mended != s.Lossy() {
		t.Errorf("mended is %v after %+v", mended, s.Flaws)
	}
	for name, want := range before {
		if got, err := (directory{disk, aside}).readFile(name); !s.interrupted && (err != nil || string(got) != want) {
			t.Errorf("%s was not kept: %v", name, err)
		}
	}
	p, err := Open(dataDir, testOptions(disk))
	must(t, err)
	got, err := readAll(p)
	must(t, errors.Join(err, p.Close()))
	return s, got
}

func changedKeys(a, b expected) (keys []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for key := range both {
		if a[key] != b[key] {
			keys = append(keys, key)
		}
	}
	return keys
}

func TestSalvageLosesOnlyWhatItAnnounces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original, want := usedDisk(t, 2, true)
		for _, in := range faults(t, original, rand.New(rand.NewPCG(2, 1)), 2) {
			disk := clone(t, original)
			in.inject(t, disk)
			s, got := salvage(t, disk)
			changed := changedKeys(got, want)
			switch {
			case s.Lossy() && !immutable(in.file) && !strings.HasSuffix(in.file, logSuffix) && in.file != inventoryFile:
				t.Errorf("%v need lose nothing: %+v", in, s.Flaws)
			case !s.Lossy() && len(changed) > 0:
				t.Errorf("%v changed %d keys unannounced: %+v", in, len(changed), s.Flaws)
			case len(s.Flaws) > 1 || (len(s.Flaws) == 1 && s.Flaws[0].File != in.file):
				t.Errorf("%v was reported as %+v", in, s.Flaws)
			case in.how == "flip" && strings.HasSuffix(in.file, logSuffix) && len(changed) > 10:
				t.Errorf("%v cost %d keys, more than one batch has", in, len(changed))
			}
			for _, key := range changed {
				if key, ok := userKeyOf([]byte(key)); ok && s.Lossy() && (s.Flaws[0].Keys == nil || !s.Flaws[0].Keys.Contains(key)) {
					t.Fatalf("%v changed %q, outside %v", in, key, s.Flaws[0].Keys)
				}
			}
		}
	})
}

func TestInterruptedSalvageIsFinishedByTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original, want := usedDisk(t, 0, false)
		fault{newest(t, original, "/"+manifestPrefix), "flip", 30}.inject(t, original)
		for renames, done := 0, false; !done; renames++ {
			disk, left := clone(t, original), renames
			s, err := Examine(dataDir, testOptions(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind != errorfs.OpRename || strings.Contains(op.Path, salvageTemp+"/") {
					return nil
				}
				left--
				if left < 0 {
					return syscall.EIO
				}
				return nil
			}))))
			must(t, err)
			_, err = s.Run(nil)
			must(t, s.Close())
			done = err == nil
			if !done {
				wantDamaged(t, disk, "")
				if _, got := salvage(t, disk); !maps.Equal(got, want) {
					t.Errorf("a salvage that failed at rename %d lost keys", renames)
				}
			}
		}
	})
}
