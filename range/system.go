package ranges

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// System is the contents of the system range. It is unversioned, so it needs no
// oracle, and small, so each replica keeps all of it in memory as well as on disk.
// Commands change it on the apply stage; any task may read it.
type System struct {
	mu        sync.RWMutex
	nodes     []kv.NodeRecord // node n is at n-1
	counters  map[Counter]uint64
	settings  map[string]string
	directory kv.IntervalMap[struct{}]
}

// The kinds of system record. Each value is msgpack.
const (
	counterRecord = 'c' // by Counter: the last number allotted
	pieceRecord   = 'd' // by first key: the directory's descriptor from there on
	nodeRecord    = 'n' // by node ID
	settingRecord = 's' // by name: a value that is not the default
)

func nodeKey(id kv.NodeID) []byte { return store.SystemKey(nodeRecord, wire.AppendFixed(nil, id)) }

func counterKey(c Counter) []byte { return store.SystemKey(counterRecord, []byte{byte(c)}) }

func foundSystem(b store.Batch, first kv.NodeRecord, whole *kv.Descriptor, settings map[string]string) {
	store.Save(b, nodeKey(first.Address.Node), &first)
	store.Save(b, counterKey(RangeIDs), &whole.ID)
	store.Save(b, store.SystemKey(pieceRecord, nil), whole)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		store.Save(b, store.SystemKey(settingRecord, []byte(name)), new(settings[name]))
	}
}

func (sys *System) load(v *store.View) {
	sys.mu.Lock()
	defer sys.mu.Unlock()
	sys.nodes, sys.counters, sys.settings = nil, map[Counter]uint64{}, map[string]string{}
	sys.directory = kv.IntervalMap[struct{}]{}
	for key, value := range v.All(store.SystemExtent()) {
		v.Fail(key, sys.loadRecord(key, value))
	}
}

func (sys *System) loadRecord(key, value []byte) (err error) {
	switch kind, name := store.SplitSystemKey(key); kind {
	case counterRecord:
		if len(name) != 1 {
			return wire.ErrMalformed
		}
		var last uint64
		err = wire.Unmarshal(value, &last)
		sys.counters[Counter(name[0])] = last
	case pieceRecord:
		piece := kv.Interval[struct{}]{Start: bytes.Clone(name), Desc: &kv.Descriptor{}}
		err = wire.Unmarshal(value, piece.Desc)
		sys.directory.Restore(piece)
	case nodeRecord:
		var record kv.NodeRecord
		err = wire.Unmarshal(value, &record)
		sys.nodes = append(sys.nodes, record)
	case settingRecord:
		var text string
		err = wire.Unmarshal(value, &text)
		sys.settings[string(name)] = text
	default:
		err = wire.ErrMalformed
	}
	return err
}

// Nodes returns every node that has joined, in order of ID.
func (sys *System) Nodes() []kv.NodeRecord {
	sys.mu.RLock()
	defer sys.mu.RUnlock()
	return slices.Clone(sys.nodes)
}

// Settings returns the settings that have been set.
func (sys *System) Settings() map[string]string {
	sys.mu.RLock()
	defer sys.mu.RUnlock()
	return maps.Clone(sys.settings)
}

// Lookup returns the directory's descriptor for key, or for the keys just before
// it, followed by up to more that come after.
func (sys *System) Lookup(key []byte, before bool, more int) (found []*kv.Descriptor) {
	sys.mu.RLock()
	defer sys.mu.RUnlock()
	if before {
		key = sys.directory.Before(key).Start
	}
	for piece := range sys.directory.Within(kv.Span{Start: key}) {
		found = append(found, piece.Desc)
		if len(found) > more {
			break
		}
	}
	return found
}

// Knows reports whether the directory has desc, or something newer at its start.
func (sys *System) Knows(desc *kv.Descriptor) bool {
	sys.mu.RLock()
	defer sys.mu.RUnlock()
	return sys.directory.At(desc.Span.Start).Desc.Generation >= desc.Generation
}

// Publish offers descriptors to the directory, which keeps those that are news.
type Publish struct {
	Descs []*kv.Descriptor
}

func (Publish) kind() kind { return kindPublish }

func (c Publish) apply(b *batch, _ *State, _ *Effect) error {
	sys := b.system
	sys.mu.Lock()
	defer sys.mu.Unlock()
	for _, desc := range c.Descs {
		written, removed := sys.directory.Learn(desc, struct{}{})
		for _, start := range removed {
			b.writer().Delete(store.SystemKey(pieceRecord, start))
		}
		for _, piece := range written {
			store.Save(b.writer(), store.SystemKey(pieceRecord, piece.Start), piece.Desc)
		}
	}
	return nil
}

// Counter is a sequence of numbers that are never given out twice.
type Counter uint8

// The counters. Their numbers are stored.
const (
	RangeIDs   Counter = iota
	Timestamps         // its value is the oracle's ceiling
)

// Allocate takes the next Count numbers of a counter. Its effect's Number is the last.
type Allocate struct {
	Counter Counter
	Count   uint64
}

func (Allocate) kind() kind { return kindAllot }

func (c Allocate) check() error {
	if c.Counter > Timestamps {
		return fmt.Errorf("unknown counter %d", c.Counter)
	}
	return nil
}

func (c Allocate) apply(b *batch, _ *State, e *Effect) error {
	e.Number = b.system.counters[c.Counter] + c.Count // only this stage reads counters
	b.system.counters[c.Counter] = e.Number
	store.Save(b.writer(), counterKey(c.Counter), &e.Number)
	return nil
}

// Register records a node's address and zone, and gives it an ID if its token is
// new. Its effect's Number is the node's ID.
type Register struct {
	Record kv.NodeRecord
}

func (Register) kind() kind { return kindRegister }

func (c Register) apply(b *batch, _ *State, e *Effect) error {
	sys := b.system
	sys.mu.Lock()
	defer sys.mu.Unlock()
	record := c.Record
	i := slices.IndexFunc(sys.nodes, func(n kv.NodeRecord) bool { return n.Token == record.Token })
	if i < 0 {
		i = len(sys.nodes)
		sys.nodes = append(sys.nodes, kv.NodeRecord{})
	}
	known := sys.nodes[i]
	record.Address.Node, record.Membership = kv.NodeID(i+1), known.Membership
	e.Number = uint64(record.Address.Node)
	if known.Membership == kv.Removed {
		return fmt.Errorf("%w: node %d has been decommissioned; to add this machine again, start it with an empty directory",
			api.ErrRefused, record.Address.Node)
	}
	if record.Address.Incarnation > known.Address.Incarnation {
		sys.nodes[i] = record
		store.Save(b.writer(), nodeKey(record.Address.Node), &record)
	}
	return nil
}

// Set stores a setting that has been checked.
type Set struct {
	Name, Value string
}

func (Set) kind() kind { return kindSet }

func (c Set) apply(b *batch, _ *State, _ *Effect) error {
	sys := b.system
	sys.mu.Lock()
	defer sys.mu.Unlock()
	sys.settings[c.Name] = c.Value
	store.Save(b.writer(), store.SystemKey(settingRecord, []byte(c.Name)), &c.Value)
	return nil
}

// SetMembership moves a node from one standing to another.
type SetMembership struct {
	Node     kv.NodeID
	From, To kv.Membership
}

func (SetMembership) kind() kind { return kindStanding }

func (c SetMembership) check() error {
	if highest := max(c.From, c.To); highest > kv.Removed {
		return fmt.Errorf("unknown standing %d", highest)
	}
	return nil
}

func (c SetMembership) apply(b *batch, _ *State, _ *Effect) error {
	sys := b.system
	sys.mu.Lock()
	defer sys.mu.Unlock()
	record := &sys.nodes[c.Node-1]
	if record.Membership != c.From {
		return ErrStale
	}
	record.Membership = c.To
	store.Save(b.writer(), nodeKey(c.Node), record)
	return nil
}
