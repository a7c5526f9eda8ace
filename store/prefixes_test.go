package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
)

// An ID whose last byte is 17 makes a key end as a version does.
func TestOtherStateMachinesKeysSurviveReopenFlushAndCompaction(t *testing.T) {
	const tenant = "user/tenant-0001/"
	rng := rand.New(rand.NewPCG(1, 2))
	written, ingested := Records{}, Records{}
	for id := range uint64(1000) {
		written.Set(binary.BigEndian.AppendUint64([]byte(tenant), id), []byte("counted"), nil)
		written.Set(binary.BigEndian.AppendUint64([]byte(tenant), rng.Uint64()), []byte("random"), nil)
		written.Set(binary.BigEndian.AppendUint64([]byte{0xff}, id), []byte("last"), nil)
		written.Set(AppKey(VersionKey(awkwardKey(rng, 8), kv.Timestamp{Logical: id})), []byte("app"), nil)
		ingested.Set(binary.BigEndian.AppendUint64([]byte("user/tenant-0002/"), id), []byte("ingested"), nil)
	}
	disk := vfs.NewMem()
	p, err := Open(dataDir, testOptions(disk))
	must(t, err)
	b := p.NewBatch()
	for key, value := range written {
		b.Set([]byte(key), value, nil)
	}
	must(t, b.Commit(true))
	in := NewIngestion(p)
	must(t, in.ReplaceWith(Extent{[]byte("user/tenant-0002/"), []byte("user/tenant-00020")}, ingested))
	must(t, in.Commit())
	in.Discard()
	must(t, p.Close())
	maps.Copy(written, ingested)

	p = openOn(t, disk)
	check := func(when string) {
		v := NewView(p)
		for key, want := range written {
			if got, _ := v.Get([]byte(key)); !bytes.Equal(got, want) {
				t.Fatalf("after %s, %q has %q, want %q", when, key, got, want)
			}
		}
		var scanned []string
		for key := range v.All(Extent{[]byte{0}, []byte{0xff, 0xff}}) {
			scanned = append(scanned, string(key))
		}
		must(t, v.Close())
		if !slices.Equal(scanned, slices.Sorted(maps.Keys(written))) {
			t.Fatalf("after %s, a scan has %d keys of %d, or another order", when, len(scanned), len(written))
		}
	}
	check("a reopen")
	must(t, p.db.Flush())
	check("a flush")
	must(t, p.db.Compact(t.Context(), []byte{0}, []byte{0xff, 0xff}, false))
	check("a compaction")
}

func TestReservedKeysFailTheirWholeBatch(t *testing.T) {
	p := openOn(t, vfs.NewMem())
	likeAVersion := slices.Concat([]byte("user/\x00\x00\x00\x01"), make([]byte, suffixSize))
	setting := func(key []byte) func(Batch) { return func(b Batch) { b.Set(key, nil, nil) } }
	for name, write := range map[string]func(Batch){
		"an empty key":            setting(nil),
		"a short key under r":     setting([]byte("role")),
		"a key within a log":      setting(append(entryKey(nil, 1, 2), 0)),
		"a key like a version":    setting(likeAVersion),
		"a clear over the logs":   func(b Batch) { b.Clear(Extent{[]byte("a"), []byte("z")}) },
		"a clear out of the logs": func(b Batch) { b.Clear(Extent{AppliedKey(1), []byte("z")}) },
	} {
		b := p.NewBatch()
		b.Set([]byte("harmless"), []byte("value"), nil)
		write(b)
		if err := b.Commit(false); !errors.Is(err, ErrReservedKey) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, found := viewOf(t, p).Get([]byte("harmless")); found {
		t.Error("a part of a refused batch was written")
	}

	in := NewIngestion(p)
	defer in.Discard()
	if err := in.ReplaceWith(Extent{[]byte("role/"), []byte("role0")}, Records{"role/admin": nil}); !errors.Is(err, ErrReservedKey) {
		t.Errorf("ingesting a key under r: %v", err)
	}
	if err := in.ReplaceWith(Extent{[]byte("a"), []byte("z")}, nil); !errors.Is(err, ErrReservedKey) {
		t.Errorf("ingesting over the logs: %v", err)
	}
}

func TestAppExtentHoldsExactlyTheKeysWithItsPrefix(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		prefix, key := awkwardKey(rng, 3), awkwardKey(rng, 4)
		prefix = prefix[:rng.IntN(len(prefix)+1)]
		if got := AppExtent(prefix).Contains(AppKey(key)); got != bytes.HasPrefix(key, prefix) {
			t.Fatalf("the extent of %q holds %q: %v", prefix, key, got)
		}
	}
}
