package multiraft

import (
	"maps"
	"slices"
)

// groupSet is a host's groups, and the lists by which they ask the loop for attention.
type groupSet struct {
	byID      map[GroupID]*Group
	awake     groupList // are to be ticked
	dirty     groupList // may have a Ready
	proposers groupList // have called WantPropose
}

func newGroupSet() *groupSet {
	return &groupSet{
		byID:      map[GroupID]*Group{},
		awake:     groupList{bit: 1},
		dirty:     groupList{bit: 2},
		proposers: groupList{bit: 4},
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
