package multiraft

import (
	"maps"
	"slices"
	"time"
)

// maxLazyDelay is how long a lazy proposal waits for a round that it can share.
const maxLazyDelay = 2 * time.Millisecond

// groupSet is a host's groups, and the lists by which they ask the loop for attention.
type groupSet struct {
	byID      map[GroupID]*Group
	awake     groupList // are to be ticked
	dirty     groupList // may have a Ready
	proposers groupList // have called WantPropose
	lazy      groupList // have called WantProposeLazily
	// lazyUntil is when the lazy groups get a round of their own.
	lazyUntil time.Time
}

func newGroupSet() *groupSet {
	return &groupSet{
		byID:      map[GroupID]*Group{},
		awake:     groupList{bit: 1},
		dirty:     groupList{bit: 2},
		proposers: groupList{bit: 4},
		lazy:      groupList{bit: 8},
	}
}

// promoteLazy makes proposers of the lazy groups, if a round is wanted anyway or they are due.
func (s *groupSet) promoteLazy(now time.Time) {
	if len(s.lazy.groups) == 0 {
		return
	}
	if s.lazyUntil.IsZero() {
		s.lazyUntil = now.Add(maxLazyDelay)
	}
	if len(s.proposers.groups) == 0 && now.Before(s.lazyUntil) {
		return
	}
	s.lazyUntil = time.Time{}
	for _, g := range s.lazy.take() {
		s.proposers.add(g)
	}
}

// livenessChanged tells every group, in a fixed order, that a node has come or gone.
func (s *groupSet) livenessChanged(node NodeID, lost bool) {
	for _, id := range slices.Sorted(maps.Keys(s.byID)) {
		s.byID[id].livenessChanged(node, lost)
	}
}

// groupList is a set of groups in the order that they were added.
type groupList struct {
	bit           uint8 // marks the list's members, in Group.listed
	groups, taken []*Group
}

func (l *groupList) add(g *Group) {
	if g.listed&l.bit == 0 {
		g.listed |= l.bit
		l.groups = append(l.groups, g)
	}
}

// take empties the list. The result is valid until the next take.
func (l *groupList) take() []*Group {
	clear(l.taken)
	l.taken, l.groups = l.groups, l.taken[:0]
	for _, g := range l.taken {
		g.listed &^= l.bit
	}
	return l.taken
}
