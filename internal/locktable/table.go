// Package locktable holds the waiting locks of all keys that one node leads.
//
// These locks are not the prewrite locks of package mvcc. They live only in memory, and
// only spare transactions their conflicts: a commit still validates what it read, so a
// lock that is lost costs a retry and never correctness.
//
// The table is by key and not by range, so a split changes nothing in it. It belongs to
// one goroutine, does no I/O, and knows time only as calls of [Table.Tick].
package locktable

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

const (
	// lockOverhead is about what a locked key costs beyond its own bytes.
	lockOverhead = 160
	// assuredLocks is how many locks an owner can have however full the table is.
	assuredLocks = 1024
)

// Table is a node's locks.
type Table struct {
	// A key is in locks only while it has a holder, and an owner has at most one wait.
	locks  btree.Map[string, *lock]
	owners btree.Map[kv.LockOwner, *owner]

	bytes, maxBytes int
	// answers waits for the end of the current call, since an answer may call the table again.
	answers []func()

	waits, timeouts, deadlocks uint64
}

// New returns a table of about maxBytes. Once it is full, an owner that has many locks is
// told that it has more, and they are not recorded.
func New(maxBytes int) *Table { return &Table{maxBytes: maxBytes} }

type lock struct {
	key     string
	holders []hold
	// queue is in the order of arrival, except that holders who want a stronger mode go first.
	queue []*wait
}

type hold struct {
	owner *owner
	mode  kv.LockMode
	// namedMode is the part of mode that outlasts the owner's transaction. It is zero unless
	// the hold is named.
	namedMode kv.LockMode
	// renewedAt is the owner's ticks when it last asked for a named hold. Each lapses by itself.
	renewedAt int
}

type owner struct {
	id     kv.LockOwner
	client kv.ClientID
	label  string
	// held may also list locks that have been handed to another node.
	held    []*lock
	waiting *wait
	// hasNamed is set once it has had a named hold.
	hasNamed bool
	// ticks counts from the owner's first request, and silentTicks from its last.
	ticks, silentTicks int
}

func (l *lock) holdOf(o *owner) *hold {
	for i := range l.holders {
		if l.holders[i].owner == o {
			return &l.holders[i]
		}
	}
	return nil
}

func (h hold) named() bool { return h.namedMode != 0 }

// blocks reports whether h stands in the way of a wanted hold.
func (h hold) blocks(wanted hold) bool { return h.owner != wanted.owner && !h.mode.Admits(wanted.mode) }

func (l *lock) admits(wanted hold) bool {
	return !slices.ContainsFunc(l.holders, func(h hold) bool { return h.blocks(wanted) })
}

func (l *lock) grant(wanted hold) {
	if wanted.named() {
		wanted.owner.hasNamed = true
		wanted.renewedAt = wanted.owner.ticks
	}
	if h := l.holdOf(wanted.owner); h != nil {
		h.mode = h.mode.Join(wanted.mode)
		if wanted.named() {
			h.namedMode = h.namedMode.Join(wanted.namedMode)
		}
		h.renewedAt = max(h.renewedAt, wanted.renewedAt)
		return
	}
	l.holders = append(l.holders, wanted)
	wanted.owner.held = append(wanted.owner.held, l)
}

// Empty reports whether the table has nothing that a tick could change.
func (t *Table) Empty() bool { return t.owners.Len() == 0 }

// wantedBy returns the hold that a party asks for, and counts that as a sign of its life.
func (t *Table) wantedBy(p api.LockParty) hold {
	o, known := t.owners.Get(p.Owner)
	if !known {
		o = &owner{id: p.Owner, client: p.Client, label: p.Label}
		t.owners.Set(o.id, o)
	}
	o.silentTicks = 0
	wanted := hold{owner: o, mode: p.Mode}
	if p.Named {
		wanted.namedMode = p.Mode
	}
	return wanted
}

func (t *Table) add(key []byte) *lock {
	l := &lock{key: string(key)}
	t.locks.Set(l.key, l)
	t.bytes += len(key) + lockOverhead
	return l
}

func (t *Table) remove(l *lock) {
	t.locks.Delete(l.key)
	t.bytes -= len(l.key) + lockOverhead
}

// Acquire gives a party the lock on key, unless it would have to wait.
func (t *Table) Acquire(p api.LockParty, key []byte) (granted bool) {
	wanted := t.wantedBy(p)
	l, locked := t.locks.Get(string(key))
	if !locked {
		if p.Named || t.bytes < t.maxBytes || len(wanted.owner.held) < assuredLocks {
			t.add(key).grant(wanted)
		}
		return true
	}
	own := l.holdOf(wanted.owner)
	if own != nil {
		wanted.mode = own.mode.Join(wanted.mode)
	}
	if !l.admits(wanted) || (own == nil && len(l.queue) > 0) {
		return false
	}
	l.grant(wanted)
	return true
}

// Holds reports whether an owner has a lock on key.
func (t *Table) Holds(id kv.LockOwner, key []byte) bool {
	l, locked := t.locks.Get(string(key))
	o, known := t.owners.Get(id)
	return locked && known && l.holdOf(o) != nil
}

// KeepsOut reports whether another's lock on key keeps a writer out.
func (t *Table) KeepsOut(writer kv.LockOwner, key []byte) bool {
	l, locked := t.locks.Get(string(key))
	return locked && l.keepsOut(writer)
}

func (l *lock) keepsOut(writer kv.LockOwner) bool {
	return slices.ContainsFunc(l.holders, func(h hold) bool { return h.owner.id != writer })
}

// FirstKeepingOut returns the first key of span whose lock keeps a writer out, or nil.
func (t *Table) FirstKeepingOut(writer kv.LockOwner, span kv.Span) []byte {
	for l := range t.within(span) {
		if l.keepsOut(writer) {
			return []byte(l.key)
		}
	}
	return nil
}

// Renew counts as a sign of an owner's life.
func (t *Table) Renew(id kv.LockOwner) {
	if o, known := t.owners.Get(id); known {
		o.silentTicks = 0
	}
}

// Release ends an owner's wait and releases its locks, other than the named ones. Those return
// to the modes in which they were named.
func (t *Table) Release(id kv.LockOwner) {
	t.release(id, func(l *lock, h *hold) bool {
		if !h.named() {
			return true
		}
		h.mode = h.namedMode
		t.passOn(l)
		return false
	})
	t.answer()
}

// Unlock ends an owner's wait, and releases its lock on key.
func (t *Table) Unlock(id kv.LockOwner, key []byte) {
	t.release(id, func(l *lock, _ *hold) bool { return l.key == string(key) })
	t.answer()
}

func (t *Table) release(id kv.LockOwner, ends func(*lock, *hold) bool) {
	o, known := t.owners.Get(id)
	if !known {
		return
	}
	t.withdraw(o.waiting, AskAgain)
	t.dropHolds(o, ends)
	if len(o.held) == 0 {
		t.owners.Delete(id)
	}
}

func (t *Table) dropHolds(o *owner, ends func(*lock, *hold) bool) {
	o.held = slices.DeleteFunc(o.held, func(l *lock) bool {
		h := l.holdOf(o)
		if h == nil {
			return true
		}
		if !ends(l, h) {
			return false
		}
		l.holders = slices.DeleteFunc(l.holders, func(h hold) bool { return h.owner == o })
		t.passOn(l)
		return true
	})
}

// passOn grants a lock to the first waiter if it now can, and to as many of the next as
// can share it. No other waiter is woken.
func (t *Table) passOn(l *lock) {
	for len(l.queue) > 0 && l.admits(l.queue[0].hold) {
		w := l.queue[0]
		l.queue = l.queue[1:]
		l.grant(w.hold)
		w.owner.waiting = nil
		t.tell(w, Granted)
	}
	if len(l.holders) == 0 {
		t.remove(l)
	}
}

func (t *Table) answer() {
	for len(t.answers) > 0 {
		next := t.answers[0]
		t.answers = t.answers[1:]
		next()
	}
}
