package sim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// Checks and scripts look at disks behind their nodes' backs.

// replicaName names a replica.
type replicaName struct {
	group   kv.RangeID
	replica kv.ReplicaID
}

func (d *disk) read(f func(*store.View)) {
	v := store.NewView(engine{disk: d})
	f(v)
	if err := v.Close(); err != nil {
		d.w.failf("a disk is unreadable: %v", err)
	}
}

func (d *disk) replica(group kv.RangeID) (s ranges.State, ok bool) {
	d.read(func(v *store.View) { s, ok = ranges.Load(v, group) })
	return s, ok
}

// replicas returns those of user ranges.
func (d *disk) replicas() (states []ranges.State) {
	d.read(func(v *store.View) {
		for _, id := range v.Replicas() {
			if s, ok := ranges.Load(v, id); ok && id != kv.SystemRange {
				states = append(states, s)
			}
		}
	})
	return states
}

func (d *disk) truncated(group kv.RangeID) kv.Index {
	var pos kv.Position
	d.read(func(v *store.View) { pos, _ = v.Truncated(group) })
	return pos.Index
}

// holders returns, for each key, the most advanced replica that holds it on any disk.
func (c *cluster) holders() (newest [len(keys)]ranges.State) {
	for _, m := range c.machines {
		for _, s := range m.disk.replicas() {
			for i, best := range newest {
				if s.Desc.Span.Contains([]byte(keys[i])) && (best.Desc == nil || s.Desc.Generation > best.Desc.Generation ||
					(s.Desc.ID == best.Desc.ID && s.Applied.Index > best.Applied.Index)) {
					newest[i] = s
				}
			}
		}
	}
	return newest
}

// checkIdle counts the user ranges on a disk, and returns an error if anything is left half done.
func (d *disk) checkIdle() (replicas int, err error) {
	v := store.NewView(engine{disk: d})
	var owned []kv.Span
	for _, id := range v.Replicas() {
		s, ok := ranges.Load(v, id)
		if !ok || s.Merge != nil || s.Frozen || s.SizeEstimated || !s.Desc.Members.Stable() {
			return 0, fmt.Errorf("range %d is half way through a change: %+v", id, s.Metadata)
		}
		if id != kv.SystemRange {
			owned = append(owned, s.Desc.Span)
		}
	}
	for key := range v.All(store.LockExtent(kv.Span{})) {
		return 0, fmt.Errorf("lock %q is left", bytes.Clone(key))
	}
	for key := range v.All(store.RangeTombstoneExtent(kv.Span{})) {
		if !slices.ContainsFunc(owned, func(span kv.Span) bool { return store.RangeTombstoneExtent(span).Contains(key) }) {
			return 0, fmt.Errorf("range tombstone %q belongs to no replica", key)
		}
	}
	for d := range mvcc.Deadlines(v, kv.Span{}) {
		if !kv.Union(owned).Contains(d.Key) {
			return 0, fmt.Errorf("the deadline of %q belongs to no replica", d.Key)
		}
	}
	for key := range v.History(kv.Span{}) {
		if !kv.Union(owned).Contains(key) {
			return 0, fmt.Errorf("key %q belongs to no replica", key)
		}
	}
	return len(owned), errors.Join(v.Close(), d.checkSizes())
}

// checkSizes checks the size that each replica claims.
func (d *disk) checkSizes() (err error) {
	for _, s := range d.replicas() {
		d.read(func(v *store.View) {
			if size := mvcc.Measure(v, s.Desc.Span); size != s.Bytes && !s.SizeEstimated && ranges.MinReplicaID(v, s.Desc.ID) != ranges.Gone {
				err = fmt.Errorf("%v holds %d bytes at entry %d, which left it %d", s.Desc, size, s.Applied.Index, s.Bytes)
			}
		})
	}
	return err
}
