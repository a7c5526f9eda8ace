package store

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
)

func describe(key []byte, ver Version) string { return fmt.Sprintf("%q %+v", key, ver) }

func describeAll(versions iter.Seq2[[]byte, Version]) (all []string) {
	for key, ver := range versions {
		all = append(all, describe(key, ver))
	}
	return all
}

// model holds each key's versions, newest first.
type model map[string][]Version

// within describes the newest version of each key up to a timestamp, and all versions.
func (m model) within(span kv.Span, at kv.Timestamp) (newest, history []string) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		found := false
		for _, ver := range m[key] {
			if !span.Contains([]byte(key)) {
				break
			}
			history = append(history, describe([]byte(key), ver))
			if !found && !at.Less(ver.TS) {
				found, newest = true, append(newest, describe([]byte(key), ver))
			}
		}
	}
	return newest, history
}

// check mixes all kinds of read on one view, since they share its iterator.
func (m model) check(t *testing.T, v *View, rng *rand.Rand, last kv.Timestamp) {
	t.Helper()
	same := func(what string, got, want []string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
		}
	}
	kept := func(key []byte) (Version, bool) { // any version, or none
		if all := m[string(key)]; len(all) > 0 && rng.IntN(3) > 0 {
			return all[rng.IntN(len(all))], true
		}
		return Version{}, false
	}
	for range 30 {
		key := awkwardKey(rng, 3)
		at := kv.Timestamp{Oracle: kv.OracleTS(rng.Uint64N(uint64(last.Oracle)*3/2 + 2)), Logical: rng.Uint64N(3)}
		var latest, versions []string
		if ver, ok := v.At(key, at); ok {
			latest = append(latest, describe(key, ver))
		}
		for ver := range v.Versions(key) {
			versions = append(versions, describe(key, ver))
		}
		newest, history := m.within(kv.Point(key), at)
		same(fmt.Sprintf("versions of %q", key), versions, history)
		same(fmt.Sprintf("latest of %q", key), latest, newest)

		span := kv.Span{Start: awkwardKey(rng, 3)[1:], End: awkwardKey(rng, 3)[1:]}
		newest, history = m.within(span, at)
		same(fmt.Sprint("scan of ", span), describeAll(v.Scan(span, at, false)), newest)
		same(fmt.Sprint("scan beside a cache of ", span), describeAll(v.ScanCached(ScanHooks{Cached: kept}, span, at, false)), newest)
		slices.Reverse(newest)
		same(fmt.Sprint("reverse scan of ", span), describeAll(v.Scan(span, at, true)), newest)
		same(fmt.Sprint("reverse scan beside a cache of ", span), describeAll(v.ScanCached(ScanHooks{Cached: kept}, span, at, true)), newest)
		same(fmt.Sprint("history of ", span), describeAll(v.History(span)), history)
		var outlines, want []string
		for key, outline := range v.VersionInfos(span) {
			outlines = append(outlines, fmt.Sprintf("%q %v", key, outline))
		}
		for key, ver := range v.History(span) {
			want = append(want, fmt.Sprintf("%q %v", key, VersionInfo{ver.TS, ver.Tombstone, ver.Size(key)}))
		}
		same(fmt.Sprint("outlines of ", span), outlines, want)
		if value, _ := v.Get(SystemKey('k', nil)); string(value) != "neighbour" {
			t.Fatalf("the system record reads as %q", value)
		}
	}
}

func TestViewAgreesWithModel(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	p, m := openOn(t, vfs.NewMem()), model{}
	var (
		w  VersionWriter
		ts kv.Timestamp
	)
	for round := range 6 {
		before, past := viewOf(t, p), maps.Clone(m)
		b := p.NewBatch()
		b.Set(SystemKey('k', nil), []byte("neigh"), []byte("bour"))
		if round == 4 {
			span := kv.Span{Start: []byte{0, 1}, End: []byte{1, 0}}
			b.Clear(UserExtent(span))
			maps.DeleteFunc(m, func(key string, _ []Version) bool { return span.Contains([]byte(key)) })
		}
		for range 60 {
			ts = ts.Next()
			if rng.IntN(10) == 0 {
				ts = kv.Timestamp{Oracle: ts.Oracle + 100}
			}
			key := awkwardKey(rng, 3)
			ver := Version{
				TS: ts, Writer: kv.RequestID{Client: kv.ClientID(rng.Uint64()), Seq: rng.Uint64()},
				Tombstone: rng.IntN(4) == 0, Local: rng.IntN(2) == 0, Value: awkwardKey(rng, 4+300*rng.IntN(2))[1:],
			}
			w.Put(b, key, &ver)
			m[string(key)] = append([]Version{ver}, m[string(key)]...)
		}
		must(t, b.Commit(false))
		m.check(t, viewOf(t, p), rng, ts)
		if round%2 == 1 {
			must(t, p.db.Flush())
			m.check(t, viewOf(t, p), rng, ts)
			past.check(t, before, rng, ts)
		}
	}
	must(t, p.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
	m.check(t, viewOf(t, p), rng, ts)
}

func TestCorruptRecordsFailTheView(t *testing.T) {
	p := openOn(t, vfs.NewMem())
	b := p.NewBatch()
	b.Set(appendSuffix(appendUserKey(nil, []byte("k")), kv.Timestamp{}), []byte{0}, nil)
	b.Set(replicaKey(nil, 1, hardStateKind), []byte{0xc1}, nil)
	b.Set(entryKey(nil, 1, 2), []byte{0x80}, nil)
	must(t, b.Commit(false))
	for name, read := range map[string]func(*View){
		"version":    func(v *View) { v.At([]byte("k"), kv.MaxTimestamp) },
		"hard state": func(v *View) { v.HardState(1) },
		"entry":      func(v *View) { _ = slices.Collect(v.Entries(1, 0)) },
	} {
		v := NewView(p)
		read(v)
		if v.Close() == nil {
			t.Errorf("a corrupt %s was read without an error", name)
		}
	}
}
