package shardd_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

const (
	survivor, victim, laggard = "a:1", "b:1", "c:1"
	memoryDir                 = "/data"
)

var everyone = []string{survivor, victim, laggard}

// disks holds the file system of each node, by address.
type disks map[string]vfs.FS

// clone returns what killing the nodes would leave.
func (d disks) clone(t *testing.T) disks {
	cloned := disks{}
	for addr, disk := range d {
		cloned[addr] = vfs.NewMem()
		_, err := vfs.Clone(disk, cloned[addr], memoryDir, memoryDir)
		must(t, err)
	}
	return cloned
}

// memoryCluster is nodes with real engines, on disks and a network in memory.
type memoryCluster struct {
	t       *testing.T
	disks   disks
	join    []string
	nodes   sync.Map // by address
	running sync.WaitGroup
}

func (c *memoryCluster) Dial(ctx context.Context, addr string) (rpc.Stream, error) {
	n, ok := c.nodes.Load(addr)
	if !ok {
		return nil, rpc.ErrStreamClosed
	}
	return n.(*node.Node).Local().Dial(ctx, addr)
}

// start runs a node until it is stopped, or stops for damage. Any other failure fails the test.
func (c *memoryCluster) start(addr string) (started bool) {
	quiet := slog.New(slog.DiscardHandler)
	ended := func(err error) bool {
		if err != nil && !errors.Is(err, store.ErrDamaged) {
			c.t.Errorf("%s ended with %v", addr, err)
		}
		return err != nil
	}
	engine, err := store.Open(memoryDir, store.Options{FS: c.disks[addr], ReadOnly: true, CacheBytes: 1 << 20, Logger: quiet})
	if ended(err) {
		return false
	}
	n, err := node.Start(node.Config{
		Engine: engine, Directory: engine, Advertise: addr, Join: c.join,
		Network: c, Logger: quiet, RowCacheBytes: 1 << 20,
	})
	if ended(err) {
		ended(engine.Close())
		return false
	}
	engine.OnFailure(n.Fail)
	c.nodes.Store(addr, n)
	c.running.Go(func() {
		<-n.Context().Done()
		c.nodes.Delete(addr)
		ended(n.Stop())
		ended(engine.Close())
	})
	return true
}

func (c *memoryCluster) stop(addr string) {
	if n, ok := c.nodes.Load(addr); ok {
		n.(*node.Node).Fail(store.ErrDamaged)
	}
	synctest.Wait()
}

func (c *memoryCluster) stopAll() {
	for addr := range c.disks {
		c.stop(addr)
	}
	c.running.Wait()
}

func (c *memoryCluster) dial() (*router.DB, error) {
	return router.Dial(c.t.Context(), everyone, router.WithNetwork(c), router.WithTimeout(10*time.Second))
}

// loadedDisks returns a cluster that was killed, whose last writes the laggard lacks.
func loadedDisks(t *testing.T, rng *rand.Rand) (killed disks, want map[string]string) {
	c := &memoryCluster{t: t, join: everyone, disks: disks{survivor: vfs.NewMem(), victim: vfs.NewMem(), laggard: vfs.NewMem()}}
	want = map[string]string{}
	write := func() {
		db, err := c.dial()
		must(t, err)
		must(t, db.Split(t.Context(), fmt.Append(nil, 1+rng.IntN(9))))
		must(t, db.DeleteRange(t.Context(), []byte("10"), []byte("11")))
		maps.DeleteFunc(want, func(key, _ string) bool { return key >= "10" && key < "11" })
		for range 50 {
			key, value := fmt.Sprint(rng.IntN(120)), ""
			for range 1 + 25*rng.IntN(2) {
				value += fmt.Sprintf("%x", rng.Uint64())
			}
			must(t, db.Put(t.Context(), []byte(key), []byte(value)))
			want[key] = value
		}
		must(t, db.Close())
	}
	for _, addr := range everyone {
		c.start(addr)
	}
	must(t, router.Init(t.Context(), everyone, 3, router.WithNetwork(c)))
	write()
	c.stop(laggard)
	write()
	time.Sleep(time.Second) // followers apply when they hear of a commit
	c.stopAll()
	c.start(survivor) // which turns the logs into tables and blob files
	c.start(victim)
	write()
	synctest.Wait()
	killed = c.disks.clone(t)
	c.stopAll()
	return killed, want
}

// harm is one way to damage a file. It removes the file if edit is nil.
type harm struct {
	name, path string
	edit       func(data []byte) []byte
}

func readFile(t *testing.T, disk vfs.FS, path string) []byte {
	f, err := disk.Open(path)
	must(t, err)
	data, err := io.ReadAll(f)
	must(t, errors.Join(err, f.Close()))
	return data
}

func (h harm) inflict(t *testing.T, disk vfs.FS) {
	if h.edit == nil {
		must(t, disk.RemoveAll(h.path))
		return
	}
	data := h.edit(readFile(t, disk, h.path))
	f, err := disk.Create(h.path, vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = f.Write(data)
	must(t, errors.Join(err, f.Close()))
}

// harms removes each file and folder, cuts each file, and flips a bit in every part of it.
func harms(t *testing.T, disk vfs.FS, dir string, rng *rand.Rand) (all []harm) {
	const parts = 6
	names, err := disk.List(dir)
	must(t, err)
	slices.Sort(names)
	for _, name := range names {
		file := path.Join(dir, name)
		all = append(all, harm{"removing " + name, file, nil})
		info, err := disk.Stat(file)
		must(t, err)
		if info.IsDir() {
			all = append(all, harms(t, disk, file, rng)...)
			continue
		}
		size := int(info.Size())
		if size == 0 {
			continue
		}
		length := rng.IntN(size)
		all = append(all, harm{fmt.Sprintf("cutting %s at %d", name, length), file, func(data []byte) []byte { return data[:length] }})
		for part := range parts {
			bit := (8*size*part + rng.IntN(8*size)) / parts
			all = append(all, harm{fmt.Sprintf("flipping bit %d of %s", bit, name), file, func(data []byte) []byte {
				data[bit/8] ^= 1 << (bit % 8)
				return data
			}})
		}
	}
	return all
}

// readThrough makes a node lead, if it can, and reads every key.
func readThrough(ctx context.Context, db *router.DB, leader string) (map[string]string, error) {
	nodes, _ := db.Nodes(ctx)
	ranges, _ := db.Ranges(ctx)
	for _, n := range nodes {
		for _, r := range ranges {
			if n.Addr == leader {
				_ = db.Transfer(ctx, r.Start, n.ID) // it may have stopped
			}
		}
	}
	got := map[string]string{}
	for pair, err := range db.Scan(ctx, nil, nil) {
		if err != nil {
			return nil, err
		}
		got[string(pair.Key)] = string(pair.Value)
	}
	return got, nil
}

func TestDamagedNodeNeverGivesAWrongAnswer(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(1, 1))
		original, want := loadedDisks(t, rng)
		all := harms(t, original[victim], memoryDir, rng)
		for _, kind := range []string{".sst", ".blob", ".log"} {
			if !slices.ContainsFunc(all, func(h harm) bool { return path.Ext(h.path) == kind }) {
				t.Fatalf("the victim has no %s file", kind)
			}
		}
		answers, stops := 0, 0
		for _, h := range all {
			// With the laggard alone, the victim has the only copy of the last writes.
			for _, others := range [][]string{{laggard}, {laggard, survivor}} {
				c := &memoryCluster{t: t, join: everyone, disks: original.clone(t)}
				h.inflict(t, c.disks[victim])
				if !c.start(victim) {
					break
				}
				for _, addr := range others {
					c.start(addr)
				}
				var got map[string]string
				db, err := c.dial()
				if err == nil {
					got, err = readThrough(t.Context(), db, victim)
					must(t, db.Close())
				}
				_, alive := c.nodes.Load(victim)
				switch {
				case err == nil && !maps.Equal(got, want):
					t.Errorf("after %s, with %v, a scan gave %d keys that are not the right %d", h.name, others, len(got), len(want))
				case err != nil && (alive || len(others) > 1):
					t.Errorf("after %s, with %v, a majority did not answer: %v", h.name, others, err)
				case alive:
					answers++
				default:
					stops++
				}
				c.stopAll()
			}
		}
		if answers == 0 || stops == 0 {
			t.Errorf("the victim answered %d times, and stopped while running %d times", answers, stops)
		}
	})
}

func TestSalvagedNodeServesWhatIsLeft(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(2, 2))
		original, want := loadedDisks(t, rng)
		for _, h := range harms(t, original[victim], memoryDir, rng) {
			c := &memoryCluster{t: t, disks: disks{victim: original[victim]}.clone(t)}
			h.inflict(t, c.disks[victim])
			if path.Base(h.path) == "engine" { // then nothing is left
				continue
			}
			s, err := store.Examine(memoryDir, store.Options{FS: c.disks[victim], CacheBytes: 1 << 20})
			must(t, err)
			if s.Lossy() {
				_, err = s.Run(node.Rebootstrap)
			}
			must(t, errors.Join(err, s.Close()))
			if !s.Lossy() {
				continue
			}
			c.start(victim)
			db, err := c.dial()
			must(t, err)
			got, err := readThrough(t.Context(), db, victim)
			must(t, err)
			for key, value := range want {
				// The last write is only in the victim's Raft log, and losing INVENTORY loses nothing.
				lost := s.Flaws[0].Keys
				if got[key] != value && (path.Base(h.path) == "INVENTORY" || (lost != nil && !lost.Contains([]byte(key)))) {
					t.Errorf("after %s, %s is %q, though the plan was %+v", h.name, key, got[key], s.Flaws)
				}
				must(t, db.Put(t.Context(), []byte(key), []byte("new")))
			}
			got, err = readThrough(t.Context(), db, victim)
			must(t, err)
			for key := range want {
				if got[key] != "new" {
					t.Errorf("after %s, a new write to %s reads as %q", h.name, key, got[key])
				}
			}
			if report, err := db.Check(t.Context()); err != nil || len(report.Problems) > 0 {
				t.Errorf("after %s, check says %+v, %v", h.name, report, err)
			}
			must(t, db.Close())
			c.stopAll()
		}
	})
}
