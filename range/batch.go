package ranges

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

// fullBatchBytes is the size past which a batch should be committed.
const fullBatchBytes = 8 << 20

// Batch applies whole entries, of any of a node's ranges, and commits their effects
// atomically with the ranges' applied states. Only the apply goroutine uses it.
type Batch struct {
	data   mvcc.Batch
	engine store.Engine
	rows   *rowcache.Cache
	node   kv.NodeID
	// advanced has the states whose AppliedState the next Commit must store.
	advanced []*State
	// recording is that of the entry being applied.
	recording *Recording
}

// NewBatch returns an empty batch for a node's engine. It is reused after each Commit.
func NewBatch(engine store.Engine, rows *rowcache.Cache, node kv.NodeID) *Batch {
	return &Batch{data: mvcc.NewBatch(engine, rows), engine: engine, rows: rows, node: node}
}

// Advance makes the entry at a position the last that s has applied. It must be called
// before each entry is applied, even an empty one. The batch keeps s until Commit.
func (b *Batch) Advance(s *State, position kv.Position) {
	s.Applied = position
	if n := len(b.advanced); n == 0 || b.advanced[n-1] != s {
		b.advanced = append(b.advanced, s)
	}
	b.data.BeginEntry()
}

// ApplyCommand applies a command to s. Commands read the engine without the batch's
// writes, so the batch must be committed just before and just after.
func (b *Batch) ApplyCommand(s *State, c Command, out *Outcome) {
	b.recording = &out.Recording
	out.Refusal = c.apply(b, s, out)
}

// Writer returns the engine batch, for records that must be committed with the entries.
func (b *Batch) Writer() store.Batch { return b.data.Writer() }

// Full reports whether the batch has grown large enough to be committed.
func (b *Batch) Full() bool { return b.data.Size() >= fullBatchBytes }

// Commit writes the batch to the engine, without a sync. It must be called between
// entries, so that a crash keeps the data and the applied index together.
func (b *Batch) Commit() error {
	if len(b.advanced) == 0 {
		return b.data.CloseView()
	}
	for _, s := range b.advanced {
		s.saveAppliedState(b.Writer())
	}
	clear(b.advanced)
	b.advanced = b.advanced[:0]
	return b.data.Commit()
}

// Abandon ends a batch that cannot be committed, and returns any error that a read met.
// The batch must not be used again.
func (b *Batch) Abandon() error { return b.data.CloseView() }

// view returns the engine as it was before the batch.
func (b *Batch) view() *store.View { return b.data.View().View }

// get returns a key's current value, which is valid until the next read.
func (b *Batch) get(s *State, key []byte) (value []byte, exists bool) {
	return b.data.Get(s.CacheGeneration, s.RangeTombstones, key)
}

// SetFollowing says whether the next entries are for a range that another node leads.
func (b *Batch) SetFollowing(following bool) { b.data.SetFollowing(following) }

// put adds a key's newest version, and accounts for it in s. It keeps key and the value.
func (b *Batch) put(s *State, key []byte, ver store.Version) {
	size := ver.Size(key)
	// A value is assumed to replace one of its own size, which saves a read. A tombstone
	// says nothing about the size of what it deletes, so that is looked up.
	s.GarbageBytes += size
	deletes := false
	if ver.Tombstone {
		var deleted []byte
		deleted, deletes = b.get(s, key)
		s.GarbageBytes += int64(len(deleted))
	}
	b.recording.add(key, &ver, deletes)
	b.data.Put(s.CacheGeneration, key, &ver)
	s.Bytes += size
	s.MaxWriteTS = s.MaxWriteTS.Max(ver.TS)
}

// addLock adds a lock or a transaction record. It keeps l.
func (b *Batch) addLock(s *State, l *mvcc.Lock) {
	b.data.AddLock(&s.Locks, l)
	s.Locked = true
}

func (b *Batch) dropLock(s *State, l *mvcc.Lock) {
	b.data.DropLock(&s.Locks, l)
	s.Locked = !s.Locks.Empty()
}
