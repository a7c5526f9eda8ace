package sim

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/store"
)

// disk outlives the processes that use it. A crash keeps what was synced, every
// ingestion, and a seeded prefix of the other batches, as Pebble may.
type disk struct {
	w                *world
	visible          *tree
	readers          int // of visible, which is copied before it changes under one
	unsynced         []change
	written, synced  int // counts of changes
	latency          time.Duration
	extraSyncLatency time.Duration // added to every sync
	stalledUntil     time.Duration
	// capacity, if set, is how much the disk can hold, and free how much is always left.
	capacity, free int64
	// unsyncedAcks makes a sync return before it is done.
	unsyncedAcks bool
	// onWrite is shown the versions of each batch, as an engine that holds only those.
	onWrite func(store.Engine)
	// onSync is called as each sync begins.
	onSync func()
	// If set, onStep follows each write and each wait, and onRead comes before each view.
	onStep, onRead func()
	// moves counts the seeks and steps of all iterators.
	moves int64
	// removed holds the replicas that must never be here again.
	removed map[replicaName]bool
	// copied is set while the disk holds files that were copied from another.
	copied bool
	// readOnly is set from a crash until the next node enables writes.
	readOnly bool
	// onEnable, if set, is called then.
	onEnable func()
}

type (
	tree = btree.BTreeG[pair]
	pair struct{ key, value []byte }
)

func newTree() *tree {
	less := func(a, b pair) bool { return bytes.Compare(a.key, b.key) < 0 }
	return btree.NewBTreeGOptions(less, btree.Options{Degree: 8, NoLocks: true})
}

// change is a batch or an ingestion.
type change struct {
	steps    []step
	ingested bool
	// undo has what the steps replaced, in order. A pair with no value was absent.
	undo []pair
}

// step sets a key, or with no value deletes [key, upper), or with neither, key.
type step struct{ key, value, upper []byte }

func (c *change) applyTo(t *tree) {
	c.undo = make([]pair, 0, len(c.steps))
	for _, s := range c.steps {
		var old pair
		switch {
		case s.value != nil:
			old, _ = t.Set(pair{s.key, s.value})
		case s.upper == nil:
			old, _ = t.Delete(pair{key: s.key})
		default:
			c.clear(t, s)
			continue
		}
		c.undo = append(c.undo, pair{s.key, old.value})
	}
}

func (c *change) clear(t *tree, s step) {
	first := len(c.undo)
	t.Ascend(pair{key: s.key}, func(p pair) bool {
		if bytes.Compare(p.key, s.upper) >= 0 {
			return false
		}
		c.undo = append(c.undo, p)
		return true
	})
	for _, p := range c.undo[first:] {
		t.Delete(p)
	}
}

func (c *change) revert(t *tree) {
	for _, p := range slices.Backward(c.undo) {
		if p.value == nil {
			t.Delete(p)
		} else {
			t.Set(p)
		}
	}
}

func (d *disk) writable() *tree {
	if d.readers > 0 {
		d.visible = d.visible.Copy()
		d.readers = 0
	}
	return d.visible
}

func (d *disk) write(c change) {
	if d.readOnly {
		d.w.failf("a node wrote to its disk before it had enabled writes")
	}
	for _, s := range c.steps {
		d.w.record(s.key, s.value, s.upper)
	}
	c.applyTo(d.writable())
	d.unsynced = append(d.unsynced, c)
	d.written++
	call(d.onStep)
}

func (d *disk) syncThrough(n int) {
	for ; d.synced < n && len(d.unsynced) > 0; d.synced++ {
		d.unsynced = d.unsynced[1:]
	}
}

func (d *disk) crash() {
	kept := pick(d.w, 0, 0, d.w.IntN(len(d.unsynced)+1), len(d.unsynced))
	if kept < len(d.unsynced) {
		d.w.note("unsynced writes lost")
	}
	t, lost := d.writable(), d.unsynced[kept:]
	for _, c := range slices.Backward(lost) {
		c.revert(t)
	}
	for _, c := range lost {
		if c.ingested {
			c.applyTo(t)
		}
	}
	d.unsynced = nil
	d.synced = d.written
	d.readOnly = true
}

// backup returns a disk with all that this one holds now, as a crash could leave it.
func (d *disk) backup() *disk {
	return &disk{
		w: d.w, visible: d.visible.Copy(), latency: d.latency, unsyncedAcks: d.unsyncedAcks, removed: maps.Clone(d.removed),
		onWrite: d.onWrite, onSync: d.onSync, copied: true, readOnly: true,
	}
}

// EnableWrites implements node.Directory.
func (d *disk) EnableWrites() error {
	d.readOnly = false
	call(d.onEnable)
	return nil
}

// Copied implements node.Directory.
func (d *disk) Copied() bool { return d.copied }

// DamagedFiles implements node.Directory. The simulated disk has no files.
func (d *disk) DamagedFiles() ([]string, error) { return nil, nil }

// MarkOriginal implements node.Directory.
func (d *disk) MarkOriginal() error {
	d.copied = false
	return nil
}

// engine is a disk as one process has it open.
type engine struct {
	*disk
	p *process
}

func (e engine) NewBatch() store.Batch { return &batch{engine: e} }

func (e engine) NewIter() store.Iterator {
	if e.p != nil {
		call(e.onRead)
	}
	e.readers++
	return &iterator{disk: e.disk, tree: e.visible}
}

func (e engine) NewTable(extent store.Extent) (store.Table, error) {
	return &table{engine: e, steps: []step{{key: extent.Lower, upper: extent.Upper}}}, nil
}

func (e engine) Ingest(tables []store.Table) error {
	e.wait()
	c := change{ingested: true}
	for _, t := range tables {
		c.steps = append(c.steps, t.(*table).steps...)
	}
	e.write(c)
	e.onSync()
	e.wait()
	return nil
}

func (e engine) Reclaim(store.Extent, int64) {} // its trees hold nothing dead

func (e engine) wait() {
	e.p.sleep(max(0, e.stalledUntil-e.w.now) + e.extraSyncLatency + e.w.usually(e.latency))
	call(e.onStep)
}

func call(hook func()) {
	if hook != nil {
		hook()
	}
}

type batch struct {
	engine
	steps []step
}

func (b *batch) Set(key, head, tail []byte) {
	pair := slices.Concat(key, head, tail)
	b.steps = append(b.steps, step{key: pair[:len(key)], value: pair[len(key):]})
}

func (b *batch) Delete(key []byte) { b.steps = append(b.steps, step{key: bytes.Clone(key)}) }

func (b *batch) Clear(e store.Extent) {
	b.steps = append(b.steps, step{key: bytes.Clone(e.Lower), upper: bytes.Clone(e.Upper)})
}

func (b *batch) Commit(sync bool) error {
	if b.w.IntN(8) == 0 { // let others in, before and after the batch shows
		b.p.Yield()
		defer b.p.Yield()
	}
	b.write(change{steps: b.steps})
	b.showVersions()
	if !sync {
		return nil
	}
	n := b.written
	b.onSync()
	if b.unsyncedAcks {
		b.w.after(b.w.between(0, 50*b.latency), func() { b.syncThrough(n) })
		return nil
	}
	b.wait()
	b.syncThrough(n)
	return nil
}

var userKeys = store.UserExtent(kv.Span{})

func (b *batch) showVersions() {
	var versions *tree
	for _, s := range b.steps {
		if s.value != nil && userKeys.Contains(s.key) {
			if versions == nil {
				versions = newTree()
			}
			versions.Set(pair{s.key, s.value})
		}
	}
	if versions != nil {
		b.onWrite(engine{disk: &disk{visible: versions}})
	}
}

type table struct {
	engine
	steps []step
}

func (t *table) Set(key, value []byte) error {
	if last := t.steps[len(t.steps)-1]; last.value != nil && bytes.Compare(key, last.key) <= 0 {
		return errors.New("keys out of order")
	}
	t.steps = append(t.steps, step{key: bytes.Clone(key), value: append([]byte{}, value...)})
	return nil
}

func (t *table) Finish() error {
	t.wait()
	return nil
}

func (t *table) Discard() { t.steps = nil }

// iterator overwrites what it has returned whenever it moves, as Pebble's may.
type iterator struct {
	disk                 *disk
	tree                 *tree
	lower, upper, prefix []byte
	at, shown            pair
	buffer, spare        []byte // shown is in buffer
	moves                int64
}

func (it *iterator) SetBounds(lower, upper []byte) {
	it.lower = append(it.lower[:0], lower...)
	it.upper = append(it.upper[:0], upper...)
}

func (it *iterator) move(walk func(pair, func(pair) bool), from []byte, inclusive bool) (found bool) {
	it.moves++
	it.disk.moves++
	walk(pair{key: from}, func(p pair) bool {
		if !inclusive && bytes.Equal(p.key, from) {
			return true
		}
		it.at, found = p, true
		return false
	})
	key := it.at.key
	clear(it.buffer)
	it.buffer, it.spare = it.spare, it.buffer
	it.buffer = append(append(it.buffer[:0], key...), it.at.value...)
	it.shown = pair{slices.Clip(it.buffer[:len(key)]), slices.Clip(it.buffer[len(key):])}
	return found && store.Extent{Lower: it.lower, Upper: it.upper}.Contains(key) &&
		(it.prefix == nil || bytes.Equal(it.prefix, key[:store.PrefixLen(key)]))
}

func (it *iterator) SeekGE(key []byte) bool {
	it.prefix = nil
	return it.move(it.tree.Ascend, key, true)
}

func (it *iterator) SeekPrefixGE(key []byte) bool {
	it.prefix = bytes.Clone(key[:store.PrefixLen(key)])
	return it.move(it.tree.Ascend, key, true)
}

func (it *iterator) SeekLT(key []byte) bool {
	it.prefix = nil
	return it.move(it.tree.Descend, key, false)
}

func (it *iterator) Next() bool                   { return it.move(it.tree.Ascend, it.at.key, false) }
func (it *iterator) Prev() bool                   { return it.move(it.tree.Descend, it.at.key, false) }
func (it *iterator) Key() []byte                  { return it.shown.key }
func (it *iterator) ValueAndErr() ([]byte, error) { return it.shown.value, nil }
func (it *iterator) Peek() (int, byte)            { return len(it.shown.value), store.Flags(it.shown.value) }
func (it *iterator) ValueFile() uint64            { return uint64(len(it.shown.value) % 4) } // so that scans use their caches, or not
func (it *iterator) Steps() int64                 { return it.moves }
func (it *iterator) Error() error                 { return nil }

func (it *iterator) Close() error {
	clear(it.buffer)
	if it.tree == it.disk.visible {
		it.disk.readers--
	}
	it.tree = nil
	return nil
}
