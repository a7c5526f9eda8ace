package locktable

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

const (
	// TickInterval is the time between two calls of Tick.
	TickInterval = 100 * time.Millisecond
	// pollTicks is how long a waiting call goes unanswered. It is under a client's timeout.
	pollTicks = 5
	// absentTicks is how long a waiter keeps its place without a call.
	absentTicks = 20
	// lapseTicks is how long an owner keeps its locks without a sign of life.
	lapseTicks = 40
)

// Outcome is the answer to a waiting call.
type Outcome int

// The outcomes.
const (
	Granted    Outcome = iota
	AskAgain           // the call is to be made again
	TimedOut           // the owner has left the queue
	Deadlocked         // the owner has been chosen to give up
)

// wait is an owner's place in a queue. It outlasts any one call.
type wait struct {
	hold
	lock *lock
	// serial orders the waits of a table by their beginning.
	serial uint64
	// call is nil from one call's answer until the next call.
	call func(Outcome)
	// ticks counts from the beginning of the wait, and callTicks from the arrival or the answer of a call.
	ticks, callTicks int
	// limit is the value of ticks at which the wait times out.
	limit int
}

// Wait queues a party for a lock that Acquire has just refused it, for at least timeout.
// The table answers call once, within half a second.
func (t *Table) Wait(p api.LockParty, key []byte, timeout time.Duration, call func(Outcome)) {
	l, _ := t.locks.Get(string(key))
	wanted := t.wantedBy(p)
	if own := l.holdOf(wanted.owner); own != nil {
		wanted.mode = own.mode.Join(wanted.mode)
	}
	w := wanted.owner.waiting
	if w != nil && w.lock == l && w.hold == wanted {
		t.tell(w, AskAgain)
	} else {
		t.waits++
		earlier := w
		w = enqueue(l, wanted, t.waits)
		t.withdraw(earlier, AskAgain)
	}
	w.call = call
	w.callTicks = 0
	w.limit = w.ticks + int(timeout/TickInterval) + 2 // the next tick may come at once
	if wanted.owner.waiting != w {                    // it stood behind nothing but its own earlier wait
		t.tell(w, Granted)
	}
	t.answer()
}

func enqueue(l *lock, wanted hold, serial uint64) *wait {
	w := &wait{hold: wanted, lock: l, serial: serial, limit: absentTicks}
	place := len(l.queue)
	if l.holdOf(wanted.owner) != nil { // behind others, it would wait for those who wait for it
		place = 0
	}
	l.queue = slices.Insert(l.queue, place, w)
	wanted.owner.waiting = w
	return w
}

// tell answers a wait's call, if it has one.
func (t *Table) tell(w *wait, outcome Outcome) {
	if call := w.call; call != nil {
		w.call = nil
		w.callTicks = 0
		t.answers = append(t.answers, func() { call(outcome) })
	}
}

// withdraw takes a wait, which may be nil, out of its queue.
func (t *Table) withdraw(w *wait, outcome Outcome) {
	if w == nil {
		return
	}
	if w.owner.waiting == w {
		w.owner.waiting = nil
	}
	w.lock.queue = slices.DeleteFunc(w.lock.queue, func(other *wait) bool { return other == w })
	t.tell(w, outcome)
	t.passOn(w.lock)
}

// Tick releases the locks of owners that have fallen silent, ends the waits that have timed
// out, and answers the calls that have waited for long.
func (t *Table) Tick() {
	for _, o := range t.owners.Values() {
		o.ticks++
		o.silentTicks++
		if o.silentTicks > lapseTicks {
			t.release(o.id, func(*lock, *hold) bool { return true })
			continue
		}
		if o.hasNamed && o.ticks%pollTicks == 0 {
			t.dropHolds(o, func(_ *lock, h *hold) bool { return h.named() && o.ticks-h.renewedAt > lapseTicks })
		}
		if o.waiting != nil {
			t.age(o.waiting)
		}
	}
	t.answer()
}

func (t *Table) age(w *wait) {
	w.ticks++
	w.callTicks++
	switch {
	case w.ticks >= w.limit:
		t.timeouts++
		t.withdraw(w, TimedOut)
	case w.call == nil && w.callTicks > absentTicks:
		t.withdraw(w, AskAgain)
	case w.callTicks >= pollTicks:
		t.tell(w, AskAgain)
	}
}

// allWaits returns the waits, the latest first.
func (t *Table) allWaits() (waits []*wait) {
	t.owners.Scan(func(_ kv.LockOwner, o *owner) bool {
		if o.waiting != nil {
			waits = append(waits, o.waiting)
		}
		return true
	})
	slices.SortStableFunc(waits, func(a, b *wait) int { return cmp.Compare(b.serial, a.serial) })
	return waits
}

// Interrupt answers the calls that wait in a span, so that they look for its leader again.
func (t *Table) Interrupt(span kv.Span) {
	for _, w := range t.allWaits() {
		if span.Contains([]byte(w.lock.key)) {
			t.tell(w, AskAgain)
		}
	}
	t.answer()
}

// LongWaits returns the edges of the waits that have lasted for a whole tick, the latest
// first. It leaves out a waiter that has not come back since its last answer.
func (t *Table) LongWaits() (edges []api.LockWait) {
	for _, w := range t.allWaits() {
		if w.ticks >= 2 && (w.call != nil || w.callTicks < 2) {
			edges = append(edges, api.LockWait{Waiter: w.owner.id, Blockers: w.blockers()})
		}
	}
	return edges
}

// blockers returns the holders in a wait's way or, if there are none, the waiters. A waiter
// ahead counts for no more than that, since making it a victim would free nothing.
func (w *wait) blockers() (owners []kv.LockOwner) {
	for _, h := range w.lock.holders {
		if h.blocks(w.hold) {
			owners = append(owners, h.owner.id)
		}
	}
	if len(owners) > 0 {
		return owners
	}
	for _, ahead := range w.lock.queue[:slices.Index(w.lock.queue, w)] {
		if ahead.blocks(w.hold) {
			owners = append(owners, ahead.owner.id)
		}
	}
	return owners
}

// Abort ends the wait of a deadlock's victim. One that is between two calls cannot be told,
// and is left for the detector to find again.
func (t *Table) Abort(victim kv.LockOwner) {
	if o, known := t.owners.Get(victim); known && o.waiting != nil && o.waiting.call != nil {
		t.deadlocks++
		t.withdraw(o.waiting, Deadlocked)
		t.answer()
	}
}
