// Package sysrange is the state machine of range 1, the system range. It holds the
// cluster's nodes, its settings, the counters behind range IDs and timestamps, and the
// directory of ranges. Its descriptor and applied state are those of any range, in
// package ranges.
//
// Only the apply goroutine applies commands. Any goroutine may read a [State].
package sysrange

import (
	"maps"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/base/kv"
)

// State is the contents of the system range. It has no versions, so it needs no oracle.
// It is small, so each replica keeps all of it in memory as well as on disk.
type State struct {
	mu        sync.RWMutex
	nodes     []kv.NodeRecord // node n is at index n-1
	counters  map[Counter]uint64
	settings  map[string]string
	directory kv.IntervalMap[struct{}]
	holds     holds
	backups   map[uint64]uint64 // the tokens of the latest backups, by number
}

// Counter is a sequence of numbers that are never given out twice.
type Counter uint8

// The counters. Their numbers are stored.
const (
	RangeIDs Counter = iota
	// Timestamps is the highest timestamp that the oracle may hand out.
	Timestamps
	// Restores is how many restores have begun.
	Restores
	// Backups is how many backups have begun.
	Backups
)

// Nodes returns every node that has joined, in order of ID.
func (s *State) Nodes() []kv.NodeRecord {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.nodes)
}

// Settings returns the settings that have been set.
func (s *State) Settings() map[string]string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.settings)
}

// Holds returns the holds, expired ones too, in order of name.
func (s *State) Holds() []kv.Hold {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.holds)
}

// Allocated returns the last number that a counter has given out.
func (s *State) Allocated(c Counter) uint64 {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.counters[c]
}

// Lookup returns the directory's descriptor for key or, if before is set, for the keys just
// below it. Up to more descriptors of the following ranges come after that one.
func (s *State) Lookup(key []byte, before bool, more int) (found []*kv.Descriptor) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if before {
		key = s.directory.Before(key).Start
	}
	for interval := range s.directory.Within(kv.Span{Start: key}) {
		found = append(found, interval.Desc)
		if len(found) > more {
			break
		}
	}
	return found
}

// Knows reports whether the directory has desc, or something newer at its start.
func (s *State) Knows(desc *kv.Descriptor) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.directory.At(desc.Span.Start).Desc.Generation >= desc.Generation
}

// RemembersBackup reports whether the backup with a number had the given token.
func (s *State) RemembersBackup(number, token uint64) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	noted, ok := s.backups[number]
	return ok && noted == token
}
