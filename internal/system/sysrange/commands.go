package sysrange

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/raftcmd"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// Command is an entry that changes the system range's records.
type Command interface {
	raftcmd.Command
	// apply changes s, which is locked, and writes the same change to b. If it returns a
	// refusal, it has changed nothing.
	apply(s *State, b store.Batch) (number uint64, refusal error)
}

var decoders = map[raftcmd.Kind]func(entry []byte) (Command, error){
	raftcmd.Register:      decodeAs[Register],
	raftcmd.Publish:       decodeAs[Publish],
	raftcmd.Allocate:      decodeAs[Allocate],
	raftcmd.Set:           decodeAs[Set],
	raftcmd.SetMembership: decodeAs[SetMembership],
	raftcmd.NoteBackup:    decodeAs[NoteBackup],
	raftcmd.SetHold:       decodeAs[SetHold],
	raftcmd.ReleaseHold:   decodeAs[ReleaseHold],
}

func decodeAs[C Command](entry []byte) (Command, error) { return raftcmd.Decode[C](entry) }

// Decode returns the command that an entry holds.
func Decode(entry []byte) (Command, error) {
	kind := raftcmd.KindOf(entry)
	decode, ok := decoders[kind]
	if !ok {
		return nil, raftcmd.UnknownKind(kind)
	}
	return decode(entry)
}

// Apply applies a command to s and to b. Only Allocate, NoteBackup and Register return a number.
func (s *State) Apply(b store.Batch, c Command) (number uint64, refusal error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.apply(s, b)
}

// Publish offers descriptors to the directory, which keeps those newer than what it has.
type Publish struct {
	Descs []*kv.Descriptor
}

// Kind implements raftcmd.Command.
func (Publish) Kind() raftcmd.Kind { return raftcmd.Publish }

func (c Publish) apply(s *State, b store.Batch) (uint64, error) {
	for _, desc := range c.Descs {
		written, removed := s.directory.Learn(desc, struct{}{})
		for _, start := range removed {
			b.Delete(directoryKey(start))
		}
		for _, interval := range written {
			store.Save(b, directoryKey(interval.Start), interval.Desc)
		}
	}
	return 0, nil
}

// Allocate takes the next Count numbers of a counter, and returns the last of them.
type Allocate struct {
	Counter Counter
	Count   uint64
}

// Kind implements raftcmd.Command.
func (Allocate) Kind() raftcmd.Kind { return raftcmd.Allocate }

// Validate returns an error if this build does not know the counter.
func (c Allocate) Validate() error {
	switch c.Counter {
	case RangeIDs, Timestamps, Restores, Backups:
		return nil
	default:
		return fmt.Errorf("unknown counter %d", c.Counter)
	}
}

func (c Allocate) apply(s *State, b store.Batch) (uint64, error) {
	last := s.counters[c.Counter] + c.Count
	s.counters[c.Counter] = last
	saveCounter(b, c.Counter, last)
	return last, nil
}

// Register records a node's address and zone, and returns its ID. A node whose join token
// is new gets the next ID.
type Register struct {
	Record kv.NodeRecord
}

// Kind implements raftcmd.Command.
func (Register) Kind() raftcmd.Kind { return raftcmd.Register }

func (c Register) apply(s *State, b store.Batch) (uint64, error) {
	i := slices.IndexFunc(s.nodes, func(n kv.NodeRecord) bool { return n.Token == c.Record.Token })
	if i < 0 {
		i = len(s.nodes)
		s.nodes = append(s.nodes, kv.NodeRecord{})
	}
	id := kv.NodeID(i + 1)
	known := s.nodes[i]
	if known.Membership == kv.Removed {
		return uint64(id), fmt.Errorf("%w: node %d has been decommissioned; to add this machine again, start it with an empty directory",
			api.ErrRefused, id)
	}
	if c.Record.Address.Incarnation > known.Address.Incarnation {
		record := c.Record
		record.Address.Node = id
		record.Membership = known.Membership
		s.nodes[i] = record
		saveNode(b, record)
	}
	return uint64(id), nil
}

// Set stores a setting. Its proposer has checked the name and the value.
type Set struct {
	Name, Value string
}

// Kind implements raftcmd.Command.
func (Set) Kind() raftcmd.Kind { return raftcmd.Set }

func (c Set) apply(s *State, b store.Batch) (uint64, error) {
	s.settings[c.Name] = c.Value
	saveSetting(b, c.Name, c.Value)
	return 0, nil
}

// SetMembership changes a node's membership to To, if it is still From.
type SetMembership struct {
	Node     kv.NodeID
	From, To kv.Membership
}

// Kind implements raftcmd.Command.
func (SetMembership) Kind() raftcmd.Kind { return raftcmd.SetMembership }

// Validate returns an error if this build does not know either membership.
func (c SetMembership) Validate() error {
	for _, m := range []kv.Membership{c.From, c.To} {
		if !m.Known() {
			return fmt.Errorf("unknown membership %d", m)
		}
	}
	return nil
}

func (c SetMembership) apply(s *State, b store.Batch) (uint64, error) {
	record := &s.nodes[c.Node-1]
	if record.Membership != c.From {
		return 0, ranges.ErrStale
	}
	record.Membership = c.To
	store.Save(b, nodeKey(c.Node), record)
	return 0, nil
}
