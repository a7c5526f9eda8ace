package store

import (
	"bytes"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base/kv"
)

// FuzzKeys checks that a snapshot's keys are taken only if they are the one encoding of something.
func FuzzKeys(f *testing.F) {
	f.Add(VersionKey([]byte("a\x00b"), kv.Timestamp{Oracle: 1, Logical: 2}))
	f.Add(SystemKey('c', []byte{1}))
	f.Fuzz(func(t *testing.T, key []byte) {
		if len(key) == 0 || !wellFormed(key) {
			return
		}
		switch key[0] {
		case systemPrefix:
			if again := SystemKey(SplitSystemKey(key)); !bytes.Equal(again, key) {
				t.Errorf("%x came back as %x", key, again)
			}
		case userPrefix:
			if again := VersionKey(decodeUserKey(nil, key[:PrefixLen(key)]), decodeSuffix(key)); !bytes.Equal(again, key) {
				t.Errorf("%x came back as %x", key, again)
			}
		}
	})
}

// FuzzRecords checks that a damaged record is read as something, or is a fault of its view.
func FuzzRecords(f *testing.F) {
	engine, err := Open("/data", testOptions(vfs.NewMem()))
	if err != nil {
		f.Fatal(err)
	}
	defer func() { _ = engine.Close() }()
	user := []byte("k")
	records := []struct {
		key  []byte
		read func(*View) bool
	}{
		{VersionKey(user, kv.Timestamp{Oracle: 1}), func(v *View) (found bool) {
			for range v.VersionInfos(kv.Span{}) {
				_, found = v.At(user, kv.MaxTimestamp)
				break
			}
			return found
		}},
		{entryKey(nil, 1, 2), func(v *View) (found bool) {
			for range v.Entries(1, 0) {
				found = true
			}
			return found
		}},
		{replicaKey(nil, 1, truncatedKind), func(v *View) bool { _, found := v.Truncated(1); return found }},
		{replicaKey(nil, 1, hardStateKind), func(v *View) bool { return Load(v, replicaKey(nil, 1, hardStateKind), new(HardState)) }},
	}
	for i := range records {
		f.Add(uint8(i), []byte("\x93\x01\x02\x03 and so on"))
		f.Add(uint8(i), []byte{})
	}
	f.Fuzz(func(t *testing.T, which uint8, value []byte) {
		record, b := records[int(which)%len(records)], engine.NewBatch()
		b.Set(record.key, value, nil)
		must(t, b.Commit(false))
		v := NewView(engine)
		if found := record.read(v); v.Close() == nil && !found {
			t.Errorf("%x under %q was taken for no record", value, record.key)
		}
	})
}
