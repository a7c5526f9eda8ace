package mvcc

import (
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

// Batch gathers writes, to any ranges, into one engine batch, and lets later writes read
// what earlier ones wrote. It is reused after each Commit. Only the apply goroutine uses it.
//
// A read that fails looks like a missing key. Its error comes out of Commit, before
// anything that depends on it is stored.
type Batch struct {
	engine store.Engine
	rows   *rowcache.Cache

	// out and view are opened on first use. The view shows the engine without out.
	out  store.Batch
	view *View

	versions  stagedVersions
	lockEdits lockEdits
	// deadlines has those that out sets or, with zero, drops.
	deadlines map[string]kv.WallTime
	// ownsLocks is set once the current entry has a private copy of its range's locks.
	ownsLocks bool
	following bool
	size      int64
	scratch   []byte
}

// NewBatch returns an empty batch. It is returned by value for its owner to embed.
func NewBatch(engine store.Engine, rows *rowcache.Cache) Batch {
	return Batch{engine: engine, rows: rows}
}

// Writer returns the engine batch, for records other than versions and locks. The
// batch's own reads do not see them.
func (b *Batch) Writer() store.Batch {
	if b.out == nil {
		b.out = b.engine.NewBatch()
	}
	return b.out
}

// View returns a view of the engine without the batch's writes. The batch closes it.
func (b *Batch) View() *View {
	if b.view == nil {
		b.view = NewView(b.engine, b.rows)
	}
	return b.view
}

// Size is about how many bytes of versions and locks the batch holds.
func (b *Batch) Size() int64 { return b.size }

// SetFollowing says whether the next writes are for a range that another node leads. A
// follower serves no gets, so once the cache is full it adds only the keys that it has had to read.
func (b *Batch) SetFollowing(following bool) { b.following = following }

// Put adds a version, which must be the key's newest. It keeps key and the value.
func (b *Batch) Put(gen rowcache.Generation, key []byte, ver *store.Version) {
	b.versions.add(key, ver)
	b.scratch = appendRowHeader(b.scratch[:0], ver)
	if b.following {
		b.rows.Refresh(gen, key, b.scratch, ver.Value)
	} else {
		b.rows.Set(gen, key, b.scratch, ver.Value)
	}
	b.size += ver.Size(key)
}

// Get returns a key's current value, which is valid until the next read.
func (b *Batch) Get(gen rowcache.Generation, tombstones RangeTombstones, key []byte) (value []byte, exists bool) {
	ver, exists := b.current(gen, tombstones, key)
	return ver.Value, exists
}

// current returns the version that holds a key's current value, if it has one.
func (b *Batch) current(gen rowcache.Generation, tombstones RangeTombstones, key []byte) (ver store.Version, exists bool) {
	ver, ok := b.version(gen, key, kv.MaxTimestamp)
	if !ok || ver.Tombstone || ver.TS.Less(tombstones.DeletedAt(key, kv.MaxTimestamp)) {
		return store.Version{}, false
	}
	return ver, true
}

// version returns a key's newest version. A batch reads only the present, so it ignores
// the timestamp that versionSource passes.
func (b *Batch) version(gen rowcache.Generation, key []byte, _ kv.Timestamp) (store.Version, bool) {
	if ver, ok := b.View().cached(gen, key); ok {
		return ver, true
	}
	if i := b.versions.newest(key); i != noVersion {
		return b.versions.list[i].Version, true
	}
	return b.View().stored(gen, key)
}

// changes is Within, less some keys that were deleted by a timestamp.
func (b *Batch) changes(gen rowcache.Generation, span kv.Span, after, _ kv.Timestamp) iter.Seq2[[]byte, store.Version] {
	return b.stagedAnd(span, b.View().changes(gen, span, after, kv.MaxTimestamp))
}

// Within yields every key in span with its newest version. A key may come again with
// older ones. The order depends on how entries were batched, so it differs among replicas.
func (b *Batch) Within(span kv.Span) iter.Seq2[[]byte, store.Version] {
	return b.stagedAnd(span, b.View().Scan(span, kv.MaxTimestamp, false))
}

// stagedAnd yields the batch's versions in span, and then stored.
func (b *Batch) stagedAnd(span kv.Span, stored iter.Seq2[[]byte, store.Version]) iter.Seq2[[]byte, store.Version] {
	return func(yield func([]byte, store.Version) bool) {
		for i := range b.versions.list {
			staged := &b.versions.list[i]
			if span.Contains(staged.key) && !yield(staged.key, staged.Version) {
				return
			}
		}
		stored(yield)
	}
}

// Versions yields a key's versions, newest first, each with its Writer.
func (b *Batch) Versions(key []byte) iter.Seq[store.Version] {
	return func(yield func(store.Version) bool) {
		for i := b.versions.newest(key); i != noVersion; i = b.versions.list[i].older {
			if !yield(b.versions.list[i].Version) {
				return
			}
		}
		b.View().Versions(key)(yield)
	}
}

// BeginEntry must be called before each entry that may change locks. Other goroutines may
// hold the locks as the last entry left them, so the next change copies them first.
func (b *Batch) BeginEntry() { b.ownsLocks = false }

// AddLock stores a lock or a transaction record, and adds it to a range's locks. It keeps l.
func (b *Batch) AddLock(locks *Locks, l *Lock) {
	b.own(locks)
	locks.add(l)
	b.lockEdits.add(l)
	b.size += int64(len(l.Key) + len(l.Value))
}

// DropLock undoes AddLock. l must be one of locks.
func (b *Batch) DropLock(locks *Locks, l *Lock) {
	b.own(locks)
	locks.remove(l)
	b.lockEdits.drop(l)
}

// own makes locks safe to change in place until the current entry ends.
func (b *Batch) own(locks *Locks) {
	if !b.ownsLocks {
		*locks = locks.clone()
		b.ownsLocks = true
	}
}

// Commit writes the batch to the engine, without a sync, unless one of its reads failed.
func (b *Batch) Commit() error {
	if err := b.CloseView(); err != nil {
		return err
	}
	out := b.Writer()
	b.lockEdits.flush(out)
	b.rows.Gaps.BeginCommit(len(b.versions.list), func(i int) []byte { return b.versions.list[i].key })
	b.versions.flush(out)
	b.out = nil
	b.size = 0
	b.deadlines = nil
	err := out.Commit(false)
	b.rows.EndRound()
	b.rows.Gaps.EndCommit()
	return err
}

// CloseView closes the view, if one is open, and returns any error that a read met.
func (b *Batch) CloseView() error {
	view := b.view
	if view == nil {
		return nil
	}
	b.view = nil
	return view.Close()
}
