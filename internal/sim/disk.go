package sim

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/store"
)

// disk outlives the processes that use it. A crash keeps what was synced, every
// ingestion, and a seeded prefix of the other batches, as Pebble may.
type disk struct {
	w                *world
	visible, durable *tree
	unsynced         []change
	written, synced  int // counts of changes
	latency          time.Duration
	stalledUntil     time.Duration
	// lying makes a sync return before it is done.
	lying bool
	// onWrite is shown each batch, as an engine that holds only that batch.
	onWrite func(store.Engine)
	// onSync is called as each sync begins.
	onSync func()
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
}

// step sets a key, or with no value deletes [key, upper), or with neither, key.
type step struct{ key, value, upper []byte }

func (c change) applyTo(t *tree) {
	for _, s := range c.steps {
		switch {
		case s.value != nil:
			t.Set(pair{s.key, s.value})
		case s.upper == nil:
			t.Delete(pair{key: s.key})
		default:
			var doomed []pair
			t.Ascend(pair{key: s.key}, func(p pair) bool {
				if bytes.Compare(p.key, s.upper) >= 0 {
					return false
				}
				doomed = append(doomed, p)
				return true
			})
			for _, p := range doomed {
				t.Delete(p)
			}
		}
	}
}

func (d *disk) write(c change) {
	for _, s := range c.steps {
		d.w.record(s.key, s.value, s.upper)
	}
	c.applyTo(d.visible)
	d.unsynced = append(d.unsynced, c)
	d.written++
}

func (d *disk) syncThrough(n int) {
	for ; d.synced < n && len(d.unsynced) > 0; d.synced++ {
		d.unsynced[0].applyTo(d.durable)
		d.unsynced = d.unsynced[1:]
	}
}

func (d *disk) crash() {
	kept := pick(d.w, 0, 0, d.w.IntN(len(d.unsynced)+1), len(d.unsynced))
	if kept < len(d.unsynced) {
		d.w.note("unsynced writes lost")
	}
	for i, c := range d.unsynced {
		if i < kept || c.ingested {
			c.applyTo(d.durable)
		}
	}
	d.visible, d.unsynced, d.synced = d.durable.Copy(), nil, d.written
}

// engine is a disk as one process has it open.
type engine struct {
	*disk
	p *process
}

func (e engine) NewBatch() store.Batch { return &batch{engine: e} }

func (e engine) NewIter() store.Iterator { return &iterator{tree: e.visible.Copy()} }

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

func (e engine) wait() { e.p.sleep(max(0, e.stalledUntil-e.w.now) + e.w.usually(e.latency)) }

type batch struct {
	engine
	steps []step
}

func (b *batch) Set(key, head, tail []byte) {
	b.steps = append(b.steps, step{key: bytes.Clone(key), value: append(append([]byte{}, head...), tail...)})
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
	c := change{steps: b.steps}
	b.write(c)
	alone := &disk{visible: newTree()}
	c.applyTo(alone.visible)
	b.onWrite(engine{disk: alone})
	if !sync {
		return nil
	}
	n := b.written
	b.onSync()
	if b.lying {
		b.w.after(b.w.between(0, 50*b.latency), func() { b.syncThrough(n) })
		return nil
	}
	b.wait()
	b.syncThrough(n)
	return nil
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

// iterator spoils what it has returned whenever it moves, as Pebble's may.
type iterator struct {
	tree                 *tree
	lower, upper, prefix []byte
	at, shown            pair
}

func (it *iterator) SetBounds(lower, upper []byte) {
	it.lower, it.upper = bytes.Clone(lower), bytes.Clone(upper)
}

func (it *iterator) move(walk func(pair, func(pair) bool), from []byte, inclusive bool) (found bool) {
	from = bytes.Clone(from)
	clear(it.shown.key)
	clear(it.shown.value)
	walk(pair{key: from}, func(p pair) bool {
		if !inclusive && bytes.Equal(p.key, from) {
			return true
		}
		it.at, it.shown = p, pair{slices.Clone(p.key), slices.Clone(p.value)}
		found = store.Extent{Lower: it.lower, Upper: it.upper}.Contains(p.key) &&
			(it.prefix == nil || bytes.Equal(it.prefix, p.key[:store.PrefixLen(p.key)]))
		return false
	})
	return found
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
func (it *iterator) Error() error                 { return nil }

func (it *iterator) Close() error {
	clear(it.shown.key)
	clear(it.shown.value)
	return nil
}
