package ranges

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/multiraft"
	"github.com/shardd/shardd/store"
)

// Machine applies the entries of all of a node's replicas.
type Machine struct {
	// Epoch is begun for every effect that is Reshaped, before it is committed.
	Epoch Epoch

	batch batch // the apply stage's

	mu     sync.Mutex
	states map[kv.RangeID]*State
}

// NewMachine returns the machine of a node.
func NewMachine(engine store.Engine, rows *rowcache.Cache, node kv.NodeID) *Machine {
	return &Machine{batch: batch{engine: engine, rows: rows, node: node, system: &System{}}, states: map[kv.RangeID]*State{}}
}

// System returns the system range's contents. They are current while this node
// is that range's serving leader.
func (m *Machine) System() *System { return m.batch.system }

// Forget frees what is cached of a destroyed replica.
func (m *Machine) Forget(id kv.RangeID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.states, id)
}

// Apply applies entries in as few unsynced batches as it can. It returns, in
// order, the effect of each range's last entry and of any other that matters.
func (m *Machine) Apply(work []multiraft.Committed) ([]Effect, error) {
	b := &m.batch
	effects := make([]Effect, 0, len(work))
	for _, committed := range work {
		s, err := m.state(committed.Group, committed.Entries[0].Index)
		if err != nil {
			return nil, b.endReads(err)
		}
		b.wantResults = committed.Leading
		for i, entry := range committed.Entries {
			e := Effect{Range: committed.Group}
			if err := m.applyEntry(s, entry, &e); err != nil {
				return nil, b.endReads(fmt.Errorf("applying entry %d of %v: %w", entry.Index, s.Desc, err))
			}
			if committed.Leading || e.MetadataChanged || e.ChecksumView != nil || i == len(committed.Entries)-1 {
				e.State = *s
				effects = append(effects, e)
			}
		}
	}
	return effects, b.commit()
}

// state returns a replica's state before the entry at next. What is cached is
// out of date if a snapshot has come between.
func (m *Machine) state(id kv.RangeID, next kv.Index) (*State, error) {
	m.mu.Lock()
	s := m.states[id]
	m.mu.Unlock()
	if s != nil && s.Applied.Index+1 == next {
		return s, nil
	}
	v := store.NewView(m.batch.engine)
	loaded, ok := Load(v, id)
	if ok && id == kv.SystemRange {
		m.batch.system.load(v)
	}
	if err := v.Close(); err != nil {
		return nil, err
	}
	if !ok || loaded.Applied.Index+1 != next {
		return nil, fmt.Errorf("range %d is asked to apply entry %d after entry %d", id, next, loaded.Applied.Index)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.states[id], loaded.CacheGeneration = &loaded, m.batch.rows.NewGeneration()
	return &loaded, nil
}

func (m *Machine) applyEntry(s *State, entry multiraft.Entry, e *Effect) error {
	switch {
	case len(entry.Data) == 0:
		m.advance(s, entry)
		e.Refusal = ErrStale // raft's own entry, perhaps in place of a membership change
		return nil
	case kind(entry.Data[0]).holdsWrites():
		return m.applyWrites(s, entry, e)
	default:
		return m.applyCommand(s, entry, e)
	}
}

func (m *Machine) applyWrites(s *State, entry multiraft.Entry, e *Effect) error {
	m.advance(s, entry)
	if err := applyWrites(&m.batch, s, entry.Data, e); err != nil {
		return err
	}
	m.saveShape(s, e)
	return m.batch.commitIfFull()
}

// applyCommand gives a command a batch of its own, so that what it reads, and what
// is read after it, does not depend on how a replica happened to batch its entries.
func (m *Machine) applyCommand(s *State, entry multiraft.Entry, e *Effect) error {
	b := &m.batch
	command, err := decode(entry.Data)
	if err == nil {
		err = b.commit()
	}
	if err != nil {
		return err
	}
	m.advance(s, entry)
	e.Refusal = command.apply(b, s, e)
	m.saveShape(s, e)
	if err := b.commit(); err != nil {
		return err
	}
	if _, audit := command.(Checksum); audit && e.Refusal == nil {
		e.ChecksumView = store.NewView(b.engine)
	}
	return nil
}

func (m *Machine) advance(s *State, entry multiraft.Entry) {
	s.Applied = entry.Position
	m.batch.touch(s)
}

func (m *Machine) saveShape(s *State, e *Effect) {
	if e.MetadataChanged {
		m.Epoch.Begin()
		s.save(m.batch.writer())
	}
}

// Epoch lets a read skip looking up its range's descriptor in the view that it
// reads. Whoever changes a stored shape calls Begin first, and the loop calls End
// once it knows. If every change begun before the view was opened had ended when
// the loop checked the read, the loop saw what the view holds.
type Epoch struct {
	begun atomic.Uint64
	ended uint64
}

// EpochMark is the loop's knowledge at some moment.
type EpochMark uint64

// Begin may be called from any task.
func (e *Epoch) Begin() { e.begun.Add(1) }

// End must be called on the loop.
func (e *Epoch) End() { e.ended++ }

// Mark must be called on the loop.
func (e *Epoch) Mark() EpochMark { return EpochMark(e.ended) }

// Holds reports whether no shape can differ from what the loop knew at mark.
func (e *Epoch) Holds(mark EpochMark) bool { return e.begun.Load() == uint64(mark) }
