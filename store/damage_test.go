package store

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/shardd/shardd/internal/base/kv"
)

const dataDir = "/var/data"

// expected is what an engine should hold.
type expected map[string]string

// churn makes synced writes of every kind: small values, large ones, deletions and ingestions.
func (m expected) churn(t *testing.T, e Engine, rng *rand.Rand, writes int) {
	key := func(i int) []byte {
		return VersionKey(fmt.Appendf(nil, "%04d", i/2), kv.Timestamp{Oracle: kv.OracleTS(2 - i%2)})
	}
	forget := func(e Extent) { maps.DeleteFunc(m, func(key, _ string) bool { return e.Contains([]byte(key)) }) }
	for range writes {
		b, i := e.NewBatch(), rng.IntN(1000)
		switch rng.IntN(40) {
		case 0:
			extent := UserExtent(kv.Span{Start: fmt.Appendf(nil, "%04d", i/2), End: fmt.Appendf(nil, "%04d", i/2+5)})
			b.Clear(extent)
			forget(extent)
		case 1:
			in, records := NewIngestion(e), Records{string(StateKey(1)): fmt.Append(nil, i)}
			must(t, errors.Join(in.ReplaceWith(ReplicaExtent(1), records), in.Commit()))
			in.Discard()
			forget(ReplicaExtent(1))
			m[string(StateKey(1))] = fmt.Sprint(i)
		case 2:
			b.Set(AppliedKey(1), fmt.Append(nil, i), nil)
			m[string(AppliedKey(1))] = fmt.Sprint(i)
		case 3, 4, 5:
			b.Delete(key(i))
			delete(m, string(key(i)))
		default:
			var value []byte
			for range 1 + 25*rng.IntN(2) {
				value = fmt.Appendf(value, "%x", rng.Uint64())
			}
			b.Set(key(i), value, nil)
			m[string(key(i))] = string(value)
		}
		must(t, b.Commit(true))
	}
}

func readAll(e Engine) (expected, error) {
	v, m := NewView(e), expected{}
	for key, value := range v.All(Extent{[]byte{0}, []byte{0xff}}) {
		m[string(key)] = string(value)
	}
	return m, v.Close()
}

// clone returns what killing the process would leave on a disk.
func clone(t *testing.T, disk vfs.FS) *vfs.MemFS {
	copied := vfs.NewMem()
	_, err := vfs.Clone(disk, copied, dataDir, dataDir)
	must(t, err)
	return copied
}

// usedDisk returns a directory with every kind of file, and with writes that only its newest log has.
func usedDisk(t *testing.T, seed uint64, killed bool) (disk *vfs.MemFS, want expected) {
	disk, want = vfs.NewMem(), expected{}
	rng := rand.New(rand.NewPCG(seed, 0))
	for restart := range 2 {
		p, err := Open(dataDir, testOptions(disk))
		must(t, err)
		want.churn(t, p, rng, 500)
		must(t, p.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
		want.churn(t, p, rng, 200)
		set(t, p, NodeKey("last"), "write")
		want[string(NodeKey("last"))] = "write"
		must(t, p.NewBatch().Commit(true))
		if killed && restart == 1 {
			synctest.Wait()
			disk = clone(t, disk)
		}
		must(t, p.Close())
	}
	return disk, want
}

// files returns the contents of a data directory's files.
func files(t *testing.T, disk vfs.FS) map[string]string {
	d, found := directory{disk, dataDir}, map[string]string{}
	for _, folder := range []string{"", engineDir + "/", stagingDir + "/"} {
		names, _ := disk.List(d.join(folder))
		for _, name := range names {
			if info, err := disk.Stat(d.join(folder + name)); err == nil && !info.IsDir() && name != "LOCK" {
				data, err := d.readFile(folder + name)
				must(t, err)
				found[folder+name] = string(data)
			}
		}
	}
	return found
}

func newest(t *testing.T, disk vfs.FS, part string) string {
	names := slices.Collect(maps.Keys(files(t, disk)))
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, part) })
	return slices.MaxFunc(names, byNumber)
}

// fault is one way to damage a file.
type fault struct {
	file, how string
	offset    int
}

func (in fault) inject(t *testing.T, disk vfs.FS) {
	d := directory{disk, dataDir}
	if in.how == "remove" {
		must(t, disk.RemoveAll(d.join(in.file)))
		return
	}
	data, err := d.readFile(in.file)
	must(t, err)
	var f vfs.File
	if in.how == "cut" {
		data = data[:in.offset]
		f, err = disk.Create(d.join(in.file), vfs.WriteCategoryUnspecified)
	} else {
		data[in.offset] ^= 1 << (in.offset % 8)
		f, err = disk.OpenReadWrite(d.join(in.file), vfs.WriteCategoryUnspecified)
	}
	must(t, err)
	_, err = f.WriteAt(data, 0)
	must(t, errors.Join(err, f.Close()))
}

func kindOf(file string) string { return strings.Trim(filepath.Base(file), "0123456789") }

// faults takes the newest and the largest file of each kind. It removes each, and flips and
// cuts it at both ends and at some offsets between.
func faults(t *testing.T, disk vfs.FS, rng *rand.Rand, between int) (all []fault) {
	found, last, largest := files(t, disk), map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		last[kindOf(name)] = name
		if len(found[name]) >= len(found[largest[kindOf(name)]]) {
			largest[kindOf(name)] = name
		}
	}
	chosen := slices.AppendSeq(slices.Collect(maps.Values(last)), maps.Values(largest))
	slices.Sort(chosen)
	for _, name := range slices.Compact(chosen) {
		all = append(all, fault{name, "remove", 0})
		size := len(found[name])
		if size == 0 {
			continue
		}
		offsets := []int{0, size - 1, max(0, size-20)}
		if name == formatFile {
			offsets = append(offsets, size-2) // the version
		}
		if name == inventoryFile {
			offsets = append(offsets, 20, slotBytes+20, 2*slotBytes+20)
		}
		for range between {
			offsets = append(offsets, rng.IntN(size))
		}
		for i, offset := range offsets {
			all = append(all, fault{name, "flip", offset})
			if i%3 == 0 {
				all = append(all, fault{name, "cut", offset})
			}
		}
	}
	return all
}

// wantDamaged checks that a directory is refused, by the name of a file, and left as it was.
func wantDamaged(t *testing.T, disk vfs.FS, file string) {
	t.Helper()
	before, stem := files(t, disk), strings.TrimSuffix(strings.TrimPrefix(file, engineDir+"/"), tableSuffix)
	p, err := Open(dataDir, testOptions(disk))
	if err == nil {
		must(t, p.Close())
	}
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), stem) || !strings.Contains(err.Error(), "shardd salvage --dir "+dataDir) {
		t.Errorf("with %s damaged, Open returned %v", file, err)
	} else if !maps.Equal(files(t, disk), before) {
		t.Errorf("with %s damaged, Open changed the directory", file)
	}
}

func TestAnyDamageEndsInRightAnswersOrARefusal(t *testing.T) {
	for seed, killed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			original, want := usedDisk(t, uint64(seed), killed)
			refused := map[string]bool{}
			for _, in := range append(faults(t, original, rand.New(rand.NewPCG(uint64(seed), 1)), 8), fault{engineDir, "remove", 0}) {
				disk := clone(t, original)
				in.inject(t, disk)
				var got expected
				p, err := Open(dataDir, testOptions(disk))
				if err == nil {
					got, err = readAll(p)
					must(t, p.Close())
				} else {
					disk = clone(t, original) // so that it is the first Open that must change nothing
					in.inject(t, disk)
				}
				if err == nil && !maps.Equal(got, want) {
					t.Errorf("after %v the engine has %d keys, and not the right %d", in, len(got), len(want))
				}
				if err != nil {
					if !errors.Is(err, ErrDamaged) {
						t.Errorf("after %v: %v", in, err)
					}
					wantDamaged(t, disk, in.file)
					refused[kindOf(in.file)] = true
				}
			}
			for _, kind := range []string{formatFile, inventoryFile, engineDir, manifestPrefix, "OPTIONS-", logSuffix, tableSuffix, blobSuffix} {
				if !refused[kind] {
					t.Errorf("no damage to a file like %s was noticed", kind)
				}
			}
		})
	}
}

func TestPowerLossAtAnyMomentIsNoDamage(t *testing.T) {
	var (
		disk         = vfs.NewCrashableMem()
		mu           sync.Mutex
		rng          = rand.New(rand.NewPCG(1, 2))
		acknowledged int
		crashes      = map[*vfs.MemFS]int{}
	)
	fs := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpFileClose {
			crashes[disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * rng.IntN(3), RNG: rng})] = acknowledged
		}
		return nil
	}))
	for range 2 {
		p, err := Open(dataDir, testOptions(fs))
		must(t, err)
		for i := range 8 {
			set(t, p, NodeKey(fmt.Sprint(acknowledged)), strings.Repeat("v", 5000))
			must(t, p.NewBatch().Commit(true))
			mu.Lock()
			acknowledged++
			mu.Unlock()
			if i%2 == 1 { // so that logs are recycled
				must(t, p.db.Flush())
			}
		}
		must(t, p.Close())
	}
	for disk, acknowledged := range crashes {
		p, err := Open(dataDir, testOptions(disk))
		must(t, err)
		got, err := readAll(p)
		must(t, errors.Join(err, p.Close()))
		if len(got) < acknowledged {
			t.Fatalf("a power loss left %d of %d writes", len(got), acknowledged)
		}
	}
}

func TestBlobFileThatIsDamagedWhileOpenFailsItsReader(t *testing.T) {
	for _, how := range []string{"flip", "cut", "remove"} {
		synctest.Test(t, func(t *testing.T) {
			disk, _ := usedDisk(t, 0, false)
			file := newest(t, disk, blobSuffix)
			p, err := Open(dataDir, testOptions(disk))
			must(t, err)
			p.OnFailure(func(err error) { t.Errorf("a read stopped the engine: %v", err) })
			synctest.Wait()
			fault{file, how, len(files(t, disk)[file]) - 1}.inject(t, disk)
			if _, err := readAll(p); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), file) {
				t.Errorf("a read after a %s of %s returned %v", how, file, err)
			}
			must(t, p.NewBatch().Commit(true))
			wantListed(t, p, file)
			wantDamaged(t, clone(t, disk), file)
			must(t, p.Close())
		})
	}
}

func TestColdDamageIsFoundUnasked(t *testing.T) {
	for _, kind := range []string{tableSuffix, blobSuffix} {
		synctest.Test(t, func(t *testing.T) {
			disk, _ := usedDisk(t, 0, false)
			p, err := Open(dataDir, testOptions(disk))
			must(t, err)
			failure := make(chan error, 1)
			p.OnFailure(func(err error) { failure <- err })
			time.Sleep(scrubDelay + time.Hour)
			if len(failure) > 0 {
				t.Fatalf("sound files failed the scrub: %v", <-failure)
			}
			file := newest(t, disk, kind)
			fault{file, "flip", 10}.inject(t, disk)
			time.Sleep(scrubRest)
			if len(failure) == 0 || !errors.Is(<-failure, ErrDamaged) {
				t.Errorf("the scrub missed the damage to %s", file)
			}
			must(t, p.Close())
			wantDamaged(t, disk, file)
		})
	}
}

func TestScrubCoversEveryByte(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original, _ := usedDisk(t, 0, false)
		p := openOn(t, clone(t, original))
		for _, in := range faults(t, original, rand.New(rand.NewPCG(0, 3)), 30) {
			if immutable(in.file) {
				disk := clone(t, original)
				in.inject(t, disk)
				s := &scrubber{dir: directory{disk, dataDir}, options: p.options.MakeReaderOptions()}
				if s.verify(t.Context(), in.file) == nil {
					t.Errorf("the scrub missed %v of %d bytes", in, len(files(t, original)[in.file]))
				}
			}
		}
	})
}

func TestCompactionThatMeetsDamageStopsTheEngine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, want := usedDisk(t, 0, false)
		file := newest(t, disk, tableSuffix)
		for name, data := range files(t, disk) {
			if strings.HasSuffix(name, tableSuffix) && len(data) > len(files(t, disk)[file]) {
				file = name
			}
		}
		fault{file, "flip", 10}.inject(t, disk)
		p, err := Open(dataDir, testOptions(disk))
		must(t, err)
		failure := make(chan error, 1)
		p.OnFailure(func(err error) { failure <- err })
		for key, value := range want {
			set(t, p, []byte(key), value)
		}
		if p.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false) == nil {
			t.Fatal("a damaged table was compacted")
		}
		if err := <-failure; !errors.Is(err, ErrDamaged) {
			t.Errorf("the engine stopped for %v", err)
		}
		must(t, p.Close())
		wantDamaged(t, disk, file)
	})
}

// wantListed checks that DamagedFiles names just the given files.
func wantListed(t *testing.T, p *Pebble, files ...string) {
	t.Helper()
	listed, err := p.DamagedFiles()
	must(t, err)
	if !slices.EqualFunc(listed, files, strings.HasPrefix) {
		t.Errorf("the damaged files are %q, want %q", listed, files)
	}
}

func TestMarkOutlastsTheKeysThatWereDamaged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := vfs.NewMem()
		p, err := Open(dataDir, testOptions(disk))
		must(t, err)
		rng := rand.NewChaCha8([32]byte{})
		for i := range 100 {
			value := make([]byte, 1000)
			_, _ = rng.Read(value)
			set(t, p, VersionKey(fmt.Appendf(nil, "%02d", i), kv.Timestamp{Oracle: 1}), string(value))
		}
		must(t, p.db.Flush())
		file := newest(t, disk, blobSuffix)
		fault{file, "flip", 10}.inject(t, disk)
		wantListed(t, p)
		if _, err := readAll(p); !errors.Is(err, ErrDamaged) {
			t.Fatalf("a read returned %v", err)
		}
		replace := func(span kv.Span) {
			in := NewIngestion(p)
			defer in.Discard()
			must(t, errors.Join(in.ReplaceWith(UserExtent(span), nil), in.Commit()))
			must(t, p.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
			synctest.Wait()
		}

		replace(kv.Span{End: []byte("20")})
		_, err = readAll(p)
		must(t, err)
		wantListed(t, p, file)
		wantDamaged(t, clone(t, disk), file)

		replace(kv.Span{Start: []byte("20")})
		wantListed(t, p)
		must(t, p.Close())
		openOn(t, disk)
	})
}

func TestMarkEndsWithItsFile(t *testing.T) {
	disk := vfs.NewMem()
	p, err := Open(dataDir, testOptions(disk))
	must(t, err)
	p.monitor.mark(damage{engineFile("000099.sst"), "was bad"})
	wantListed(t, p)
	must(t, p.Close())
	openOn(t, disk)
}

func TestRefusalOfTheSystemIsNoDamage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		original, _ := usedDisk(t, 0, false)
		for name := range files(t, original) {
			disk := clone(t, original)
			p, err := Open(dataDir, testOptions(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
				if op.Kind == errorfs.OpOpen && strings.HasSuffix(op.Path, name) && !strings.HasSuffix(name, tableSuffix) {
					return &os.PathError{Op: "open", Path: op.Path, Err: syscall.EMFILE}
				}
				return nil
			}))))
			if err == nil {
				_, err = readAll(p)
				must(t, p.Close())
			}
			if err != nil && (errors.Is(err, ErrDamaged) || !errors.Is(err, errDescriptorLimit)) {
				t.Errorf("with no descriptor for %s: %v", name, err)
			}
			openOn(t, disk)
		}
	})
}

// childVariable tells a test that it runs in a process of its own.
const childVariable = "SHARDD_TEST_CHILD"

func TestDamageThatStallsOpenEndsTheProcess(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), childVariable+"=1")
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != exitNoRestart || !strings.Contains(string(out), "is damaged") {
			t.Errorf("the process ended with %v, and said:\n%s", cmd.ProcessState, out)
		}
		return
	}
	// An ingestion waits in the log. To place it, a flush must look inside an older table.
	disk, stall := vfs.NewMem(), atomic.Bool{}
	p := openOn(t, errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if stall.Load() && op.Kind == errorfs.OpCreate && strings.HasSuffix(op.Path, tableSuffix) && strings.Contains(op.Path, engineDir) {
			select {}
		}
		return nil
	})))
	set(t, p, StateKey(1), "old")
	set(t, p, StateKey(3), "old")
	must(t, p.db.Flush())
	table := newest(t, disk, tableSuffix)
	stall.Store(true)
	set(t, p, StateKey(2), "old")
	in := NewIngestion(p)
	must(t, errors.Join(in.ReplaceWith(ReplicaExtent(2), Records{string(StateKey(2)): nil}), in.Commit()))
	killed := clone(t, disk)
	fault{table, "flip", 10}.inject(t, killed)
	_, err := Open(dataDir, testOptions(killed))
	fmt.Println("Open returned", err)
	os.Exit(1)
}
