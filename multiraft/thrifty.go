package multiraft

import (
	"slices"
	"time"
)

// An entry commits once a majority has it, and a small round costs mostly frames and syncs. So
// replication is thrifty: appends go at once to just enough followers, and to the others in
// bulk. What is held back is sent as soon as a commit is late, and a follower that then proves
// quicker takes the place of a slower one. Only the timing of messages changes, which Raft
// never relies on for safety.

const (
	// maxHold is how long an append is held back. A host whose commits take longer holds nothing.
	maxHold = 10 * time.Millisecond
	// maxHeldBytes is enough for one frame and one sync to cost little beside the entries.
	maxHeldBytes = 256 << 10
)

// heldAppends is the encoded appends that wait for one peer.
type heldAppends struct {
	envelopes []byte
	// due is when they must be sent. It is zero until the end of the round that held the first.
	due time.Time
}

// dueAt returns when they are to be sent, given the time from which a commit counts as late.
func (h *heldAppends) dueAt(late time.Time) time.Time {
	if !late.IsZero() && late.Before(h.due) {
		return late
	}
	return h.due
}

// ranking orders the other nodes, with the one that last completed a commit first.
type ranking struct{ nodes []NodeID }

// ahead reports whether a is ranked before b.
func (r *ranking) ahead(a, b NodeID) bool {
	for _, node := range r.nodes {
		if node == a || node == b {
			return node != b
		}
	}
	return false
}

func (r *ranking) promote(node NodeID) {
	if i := slices.Index(r.nodes, node); i > 0 {
		copy(r.nodes[1:], r.nodes[:i])
		r.nodes[0] = node
	}
}

// add puts a node last.
func (r *ranking) add(node NodeID) { r.nodes = append(r.nodes, node) }
