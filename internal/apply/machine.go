// Package apply applies a node's committed Raft entries. It keeps each replica's state
// between entries, hands every entry to the state machine that it is for (package ranges
// or package sysrange), and decides when their shared batch is committed.
//
// [Machine.Apply] runs on multiraft's apply goroutine, of which a node has one. The effects
// that it returns go to the Raft loop. Any goroutine may call Machine's other methods.
package apply

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/internal/system/sysrange"
	"github.com/shardd/shardd/multiraft"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// Machine applies the entries of all of a node's replicas.
type Machine struct {
	// Epoch has a change begun for every effect with MetadataChanged, before that effect is
	// committed. The receiver of the effect must end it.
	Epoch Epoch
	// Recording asks for the changes of each entry of the ranges that this node leads.
	Recording atomic.Bool

	engine store.Engine
	rows   *rowcache.Cache
	batch  *ranges.Batch
	system *sysrange.State

	// mu guards the map. The states in it belong to the apply goroutine.
	mu     sync.Mutex
	states map[kv.RangeID]*ranges.State
}

// Effect is what came of one entry.
type Effect struct {
	Range kv.RangeID
	// State is the range's state just after the entry.
	State ranges.State
	ranges.Outcome
	// Number is the result of a sysrange.Allocate or a sysrange.Register.
	Number uint64
	// ChecksumView is the replica as of a ranges.Checksum. The receiver must close it.
	ChecksumView *store.View
}

// NewMachine returns the machine of a node.
func NewMachine(engine store.Engine, rows *rowcache.Cache, node kv.NodeID) *Machine {
	return &Machine{
		engine: engine,
		rows:   rows,
		batch:  ranges.NewBatch(engine, rows, node),
		system: &sysrange.State{},
		states: map[kv.RangeID]*ranges.State{},
	}
}

// System returns the system range's contents. They are current while this node
// is that range's serving leader.
func (m *Machine) System() *sysrange.State { return m.system }

// NewView returns a view of the node's replicas as they are now. The caller must close it.
func (m *Machine) NewView() *mvcc.View { return mvcc.NewView(m.engine, m.rows) }

// Forget frees the cached state of a destroyed replica.
func (m *Machine) Forget(id kv.RangeID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.states, id)
}

// Apply applies entries in as few unsynced batches as it can. It returns, in order, the
// effect of every entry of a range that this node leads. Of any other range it returns
// only the last, and those that change metadata or ask for a checksum. An error is fatal
// to the node.
func (m *Machine) Apply(work []multiraft.Committed) ([]Effect, error) {
	effects := make([]Effect, 0, len(work))
	for _, committed := range work {
		s, err := m.stateBefore(committed.Group, committed.Entries[0].Index)
		if err != nil {
			return nil, errors.Join(err, m.batch.Abandon())
		}
		m.batch.SetFollowing(!committed.Leading)
		for i, entry := range committed.Entries {
			e := Effect{Range: committed.Group}
			e.Recording.Complete = committed.Leading && m.Recording.Load()
			if err := m.applyEntry(s, entry, committed.Leading, &e); err != nil {
				err = fmt.Errorf("applying entry %d of %v: %w", entry.Index, s.Desc, err)
				return nil, errors.Join(err, m.batch.Abandon())
			}
			last := i == len(committed.Entries)-1
			if committed.Leading || last || e.MetadataChanged || e.ChecksumView != nil {
				e.State = *s
				effects = append(effects, e)
			}
		}
	}
	return effects, m.batch.Commit()
}

// stateBefore returns a replica's state just before the entry at next. It reads the engine
// if no state is cached, or if a snapshot has made the cached one out of date.
func (m *Machine) stateBefore(id kv.RangeID, next kv.Index) (*ranges.State, error) {
	m.mu.Lock()
	cached := m.states[id]
	m.mu.Unlock()
	if cached != nil && cached.Applied.Index+1 == next {
		return cached, nil
	}

	v := store.NewView(m.engine)
	loaded, ok := ranges.Load(v, id)
	if ok && id == kv.SystemRange {
		m.system.Load(v)
	}
	if err := v.Close(); err != nil {
		return nil, err
	}
	if !ok || loaded.Applied.Index+1 != next {
		return nil, fmt.Errorf("range %d is asked to apply entry %d after entry %d", id, next, loaded.Applied.Index)
	}
	loaded.CacheGeneration = m.rows.NewGeneration()
	m.remember(&loaded)
	return &loaded, nil
}

func (m *Machine) remember(s *ranges.State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.states[s.Desc.ID] = s
}

func (m *Machine) applyEntry(s *ranges.State, entry multiraft.Entry, wantResults bool, e *Effect) error {
	switch {
	case len(entry.Data) == 0:
		// Raft's own entry. It may stand in place of a membership change that Raft dropped.
		m.batch.Advance(s, entry.Position)
		e.Refusal = ranges.ErrStale
		return nil
	case raftcmd.KindOf(entry.Data).HoldsWrites():
		return m.applyWrites(s, entry, wantResults, e)
	default:
		return m.applyCommand(s, entry, e)
	}
}

func (m *Machine) applyWrites(s *ranges.State, entry multiraft.Entry, wantResults bool, e *Effect) error {
	m.batch.Advance(s, entry.Position)
	if err := m.batch.ApplyWrites(s, entry.Data, wantResults, &e.Outcome); err != nil {
		return err
	}
	m.saveMetadata(s, e)
	if m.batch.Full() {
		return m.batch.Commit()
	}
	return nil
}

// applyCommand gives a command a batch of its own, so that what it reads, and what
// is read after it, does not depend on how a replica happened to batch its entries.
func (m *Machine) applyCommand(s *ranges.State, entry multiraft.Entry, e *Effect) error {
	if err := m.batch.Commit(); err != nil {
		return err
	}
	m.batch.Advance(s, entry.Position)
	if err := m.dispatch(s, entry.Data, e); err != nil {
		return err
	}
	m.saveMetadata(s, e)
	if err := m.batch.Commit(); err != nil {
		return err
	}
	if e.Sibling != nil {
		// The right half of a split goes on with its parent's cache generation, so its rows stay cached.
		m.remember(new(*e.Sibling))
	}
	if raftcmd.KindOf(entry.Data) == raftcmd.Checksum && e.Refusal == nil {
		e.ChecksumView = store.NewView(m.engine)
	}
	return nil
}

// dispatch decodes a command, and has its state machine apply it.
func (m *Machine) dispatch(s *ranges.State, entry []byte, e *Effect) error {
	if raftcmd.KindOf(entry).IsSystem() {
		command, err := sysrange.Decode(entry)
		if err != nil {
			return err
		}
		e.Number, e.Refusal = m.system.Apply(m.batch.Writer(), command)
		return nil
	}
	command, err := ranges.Decode(entry)
	if err != nil {
		return err
	}
	m.batch.ApplyCommand(s, command, &e.Outcome)
	return nil
}

// saveMetadata adds the range's metadata to the batch, if the entry changed it.
func (m *Machine) saveMetadata(s *ranges.State, e *Effect) {
	if e.MetadataChanged {
		m.Epoch.Begin()
		s.Save(m.batch.Writer())
	}
}
