package kv

import "errors"

// The errors of waiting locks. Package router documents them.
var (
	ErrLocked   = errors.New("locked")
	ErrDeadlock = errors.New("deadlock")
)

// LockOwner names whoever holds or awaits locks in leaders' lock tables. It is drawn at
// random. Zero is nobody.
type LockOwner uint64

// LockMode says whom a lock keeps out. A lock of any mode keeps out other owners' writes.
type LockMode uint8

// The modes. Zero is no lock.
const (
	LockShared    LockMode = iota + 1 // admits other shared locks
	LockIntent                        // admits other intent locks
	LockExclusive                     // admits no other lock
)

// Known reports whether m is one of the modes.
func (m LockMode) Known() bool { return LockShared <= m && m <= LockExclusive }

// Admits reports whether two owners can hold a key in these modes at once.
func (m LockMode) Admits(other LockMode) bool { return m == other && m != LockExclusive }

// Join returns the weakest mode that keeps out all that either of two modes does.
func (m LockMode) Join(other LockMode) LockMode {
	if m == 0 || m == other {
		return other
	}
	return LockExclusive
}

// Covers reports whether holding m makes a request for other needless.
func (m LockMode) Covers(other LockMode) bool { return m == other || m == LockExclusive }

func (m LockMode) String() string {
	switch m {
	case LockShared:
		return "shared"
	case LockIntent:
		return "intent"
	default:
		return "exclusive"
	}
}
