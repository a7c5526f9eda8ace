package shardd_test

import (
	"archive/zip"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/node"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// A fixture is the three data directories of a cluster, as a release left them: with
// tables, blob files and write-ahead logs, one node far behind in its Raft logs, and
// transactions in the middle of their commits. Once released, it is never written again.

var newFixture = flag.Bool("new-fixture", false, "write the fixture of a format version that has none")

var fixtureNodes = []string{"a:1", "b:1", "c:1"}

func fixturePath(version int) string { return fmt.Sprintf("testdata/format-%d.zip", version) }

// twins is how many pairs of keys, in different ranges, are only ever written together.
const twins = 16

func twinKeys(i int) (left, right string) {
	return fmt.Sprint("a/twin/", i), fmt.Sprint("z/twin/", i)
}

// fixtureContents is what a fixture holds besides the twins, after so many rounds of writing.
func fixtureContents(rounds int) map[string]string {
	all := map[string]string{}
	for round := range rounds {
		for _, key := range []string{"\x00", "a", "m\x00\x01", "m/kept", "z", "\xff\xff"} {
			all[key] = fmt.Sprint(key, round)
			all[fmt.Sprint(key, "/empty", round)] = ""
			all[fmt.Sprint(key, "/long", round)] = strings.Repeat(key+"\xfe", 300)
		}
		all["swapped"], all["counter"] = fmt.Sprint(round), fmt.Sprint(-7*(round+1))
	}
	return all
}

func TestOpensTheDataOfEveryFormat(t *testing.T) {
	t.Parallel()
	if *newFixture {
		writeFixture(t)
	}
	for version := 1; version <= store.FormatVersion; version++ {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			archive, err := zip.OpenReader(fixturePath(version))
			must(t, err)
			c := &trio{t: t, dir: t.TempDir()}
			must(t, errors.Join(os.CopyFS(c.dir, archive), archive.Close()))
			checkFixture(t, c.start())
		})
	}
}

func checkFixture(t *testing.T, db *router.DB) {
	ctx, got := t.Context(), map[string]string{}
	for pair, err := range db.Scan(ctx, nil, nil) {
		must(t, err)
		got[string(pair.Key)] = string(pair.Value)
	}
	for i := range twins {
		left, right := twinKeys(i)
		if got[left] == "" || got[left] != got[right] {
			t.Errorf("%s is %q, and %s is %q", left, got[left], right, got[right])
		}
		delete(got, left)
		delete(got, right)
	}
	if want := fixtureContents(3); !maps.Equal(got, want) {
		t.Errorf("got  %.20q\nwant %.20q", got, want)
	}

	ranges, err := db.Ranges(ctx)
	must(t, err)
	var starts []string
	for _, r := range ranges {
		starts = append(starts, string(r.Start))
	}
	if got := strings.Join(starts, ","); got != ",m,n0,n1,n2" {
		t.Errorf("ranges start at %q", got)
	}
	settings, err := db.Settings(ctx)
	must(t, err)
	for _, s := range settings {
		if changed := s.Value != s.Default; changed != (s.Name == "max-moves") || changed && s.Value != "7" {
			t.Errorf("the setting %s is %s", s.Name, s.Value)
		}
	}

	// The node that was behind must make the same of the old commands as the others did.
	if total, err := db.Increment(ctx, []byte("counter"), 1); total != -20 || err != nil {
		t.Errorf("the counter went to %d, %v", total, err)
	}
	if report, err := db.Check(ctx); err != nil || len(report.Problems) > 0 {
		t.Errorf("check: %+v, %v", report, err)
	}
}

func writeFixture(t *testing.T) {
	c, ctx := &trio{t: t, dir: t.TempDir()}, t.Context()
	c.boot()
	must(t, router.Init(ctx, fixtureNodes, 3, router.WithNetwork(c)))
	db := c.dial()
	must(t, errors.Join(db.SetSetting(ctx, "max-moves", "7"), db.Split(ctx, []byte("m")), db.Split(ctx, []byte("t"))))
	writeRound(t, db, 0)
	must(t, db.Merge(ctx, []byte("t")))
	c.stop(fixtureNodes...) // the next start turns the write-ahead logs into tables
	db = c.start()
	writeRound(t, db, 1)
	c.stop(fixtureNodes[2])
	writeRound(t, db, 2)

	var started, ended sync.WaitGroup
	busy, cancel := context.WithCancel(ctx)
	for i := range twins {
		left, right := twinKeys(i)
		write := func(n int) error {
			return db.Update(busy, func(tx *router.Txn) error {
				return errors.Join(tx.Put([]byte(left), fmt.Append(nil, n)), tx.Put([]byte(right), fmt.Append(nil, n)))
			})
		}
		must(t, write(0))
		started.Add(1)
		ended.Go(func() {
			underway := sync.OnceFunc(started.Done)
			defer underway()
			for n := 1; write(n) == nil; n++ {
				underway()
			}
		})
	}
	started.Wait()
	c.stop(fixtureNodes[:2]...)
	cancel()
	ended.Wait()
	if !c.locked {
		t.Fatal("no transaction was caught in its commit; run it again")
	}

	out, err := os.OpenFile(fixturePath(store.FormatVersion), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(out)
	must(t, errors.Join(archive.AddFS(os.DirFS(c.dir)), archive.Close(), out.Close()))
}

// writeRound makes every kind of plain write.
func writeRound(t *testing.T, db *router.DB, round int) {
	ctx, before := t.Context(), fixtureContents(round)
	for key, value := range fixtureContents(round + 1) {
		old, had := before[key]
		var err error
		switch {
		case key == "counter":
			_, err = db.Increment(ctx, []byte(key), -7)
		case key == "swapped" && had:
			_, err = db.CompareAndSwap(ctx, []byte(key), []byte(old), []byte(value))
		case !had || old != value:
			err = db.Put(ctx, []byte(key), []byte(value))
		}
		must(t, err)
	}
	deleted, erased := fmt.Append(nil, "deleted", round), fmt.Append(nil, "l/erased", round)
	must(t, errors.Join(db.Put(ctx, deleted, deleted), db.Delete(ctx, deleted)))
	must(t, errors.Join(db.Put(ctx, erased, erased), db.DeleteRange(ctx, []byte("l"), []byte("m\x00"))))
	must(t, db.Split(ctx, fmt.Append(nil, "n", round)))
}

// trio is three nodes on a network of their own, so that stored addresses reach nobody else.
type trio struct {
	t       *testing.T
	dir     string
	members [3]atomic.Pointer[member]
	locked  bool // some node held a lock when it was last stopped
}

type member struct {
	node   *node.Node
	engine *store.Pebble
}

func (c *trio) at(addr string) *atomic.Pointer[member] { return &c.members[addr[0]-'a'] }

func (c *trio) Dial(ctx context.Context, addr string) (rpc.Stream, error) {
	m := c.at(addr).Load()
	if m == nil {
		return nil, rpc.ErrStreamClosed
	}
	return m.node.Local().Dial(ctx, addr)
}

func (c *trio) boot() {
	quiet := slog.New(slog.DiscardHandler)
	for _, addr := range fixtureNodes {
		engine, err := store.Open(filepath.Join(c.dir, addr[:1]), store.Options{ReadOnly: true, Logger: quiet})
		must(c.t, err)
		n, err := node.Start(node.Config{Engine: engine, Directory: engine, Advertise: addr, Join: fixtureNodes, Network: c, Logger: quiet})
		must(c.t, err)
		c.at(addr).Store(&member{n, engine})
	}
	c.t.Cleanup(func() { c.stop(fixtureNodes...) })
}

func (c *trio) dial() *router.DB {
	db, err := router.Dial(c.t.Context(), fixtureNodes, router.WithNetwork(c))
	must(c.t, err)
	c.t.Cleanup(func() { must(c.t, db.Close()) })
	return db
}

func (c *trio) start() *router.DB {
	c.boot()
	return c.dial()
}

func (c *trio) stop(addrs ...string) {
	c.locked = false
	for _, addr := range addrs {
		m := c.at(addr).Swap(nil)
		if m == nil {
			continue
		}
		must(c.t, m.node.Stop())
		locks, it := store.LockExtent(kv.Span{}), m.engine.NewIter()
		it.SetBounds(locks.Lower, locks.Upper)
		c.locked = it.SeekGE(locks.Lower) || c.locked
		must(c.t, errors.Join(it.Close(), m.engine.Close()))
	}
}
