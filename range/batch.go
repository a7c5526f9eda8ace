package ranges

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/store"
)

// batchBytes is the size past which a batch is committed at the next entry's end.
const batchBytes = 8 << 20

// batch gathers the effects of whole entries, of any ranges, into one engine
// batch, and lets later commands read what earlier ones wrote.
type batch struct {
	engine store.Engine
	rows   *rowcache.Cache
	node   kv.NodeID
	system *System

	out     store.Batch
	view    *View // of the engine before out
	touched []*State
	bytes   int64
	// wantResults is set while a leader's entries are applied.
	wantResults bool
	// ownLocks is set once the entry being applied has its own copy of its range's locks.
	ownLocks  bool
	lockEdits lockEdits
	head      []byte // scratch

	// Versions are held back to be written in key order, which Pebble takes faster.
	staged   []stagedVersion
	order    []int32
	newest   map[string]int32 // into staged[:indexed]; blind writes never build it
	indexed  int
	versions store.VersionWriter
}

type stagedVersion struct {
	key []byte
	store.Version
	older int32 // the key's previous staged version, or -1
}

func (b *batch) writer() store.Batch {
	if b.out == nil {
		b.out = b.engine.NewBatch()
	}
	return b.out
}

// reader's faults come out in commit, before any effect is used.
func (b *batch) reader() *store.View { return b.cachedReader().View }

func (b *batch) cachedReader() *View {
	if b.view == nil {
		b.view = b.newView()
	}
	return b.view
}

// touch has s's progress written with the batch.
func (b *batch) touch(s *State) {
	if n := len(b.touched); n == 0 || b.touched[n-1] != s {
		b.touched = append(b.touched, s)
	}
}

// put adds a version, which must be the key's newest. It keeps key and the value.
func (b *batch) put(s *State, key []byte, ver store.Version) {
	s.GarbageBytes += ver.Size(key)
	if ver.Tombstone { // any other version displaces about its own size
		old, _ := b.current(s, key)
		s.GarbageBytes += int64(len(old))
	}
	b.staged = append(b.staged, stagedVersion{key: key, Version: ver})
	b.head = appendRow(b.head[:0], &ver)
	b.rows.Set(s.CacheGeneration, key, b.head, ver.Value)
	b.bytes += ver.Size(key)
	s.Bytes += ver.Size(key)
	s.MaxWriteTS = s.MaxWriteTS.Max(ver.TS)
}

// history yields a key's versions, newest first.
func (b *batch) history(key []byte) iter.Seq[store.Version] {
	return func(yield func(store.Version) bool) {
		for i := b.find(key); i >= 0; i = b.staged[i].older {
			if !yield(b.staged[i].Version) {
				return
			}
		}
		b.reader().Versions(key)(yield)
	}
}

// latest returns a key's newest version, whose value lasts until the next read.
func (b *batch) latest(s *State, key []byte) (store.Version, bool) {
	if ver, ok := b.cachedReader().cached(s.CacheGeneration, key); ok {
		return ver, true
	}
	if i := b.find(key); i >= 0 {
		return b.staged[i].Version, true
	}
	return b.cachedReader().stored(s.CacheGeneration, key)
}

// current returns a key's value, which lasts until the next read.
func (b *batch) current(s *State, key []byte) (value []byte, exists bool) {
	ver, ok := b.latest(s, key)
	if !ok || ver.Tombstone || ver.TS.Less(s.RangeTombstones.last(key, kv.MaxTimestamp)) {
		return nil, false
	}
	return ver.Value, true
}

// within yields every key in span with the stamp of its newest version. A key may
// come again with older ones, and the order is not the same on all replicas.
func (b *batch) within(span kv.Span) iter.Seq2[[]byte, kv.Timestamp] {
	return func(yield func([]byte, kv.Timestamp) bool) {
		for i := range b.staged {
			if v := &b.staged[i]; span.Contains(v.key) && !yield(v.key, v.TS) {
				return
			}
		}
		for key, ver := range b.reader().Scan(span, kv.MaxTimestamp, false) {
			if !yield(key, ver.TS) {
				return
			}
		}
	}
}

func (b *batch) find(key []byte) int32 {
	if b.newest == nil {
		b.newest = map[string]int32{}
	}
	for ; b.indexed < len(b.staged); b.indexed++ {
		v := &b.staged[b.indexed]
		v.older = b.newest[string(v.key)] - 1
		b.newest[string(v.key)] = int32(b.indexed) + 1
	}
	return b.newest[string(key)] - 1
}

func (b *batch) writeVersions() {
	b.order = b.order[:0]
	for i := range b.staged {
		b.order = append(b.order, int32(i))
	}
	slices.SortFunc(b.order, func(i, j int32) int {
		return cmp.Or(bytes.Compare(b.staged[i].key, b.staged[j].key), int(j-i))
	})
	for _, i := range b.order {
		b.versions.Put(b.writer(), b.staged[i].key, &b.staged[i].Version)
	}
	clear(b.staged)
	clear(b.newest)
	b.staged, b.indexed = b.staged[:0], 0
}

func (b *batch) commitIfFull() error {
	if b.bytes < batchBytes {
		return nil
	}
	return b.commit()
}

// commit must come between entries, so that data and applied index stay together.
func (b *batch) commit() error {
	if err := b.endReads(nil); err != nil || len(b.touched) == 0 {
		return err
	}
	for _, s := range b.touched {
		s.saveProgress(b.writer())
	}
	b.lockEdits.write(b.writer())
	b.writeVersions()
	out := b.writer()
	clear(b.touched)
	b.out, b.touched, b.bytes = nil, b.touched[:0], 0
	defer b.rows.Settle()
	return out.Commit(false)
}

// endReads closes the view, and returns cause with any fault that a read met.
func (b *batch) endReads(cause error) error {
	if v := b.view; v != nil {
		b.view = nil
		return errors.Join(cause, v.Close())
	}
	return cause
}
