package locktable

import (
	"iter"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// pageBytes is about the size of a handover's page, and of a report.
const pageBytes = 256 << 10

func (t *Table) within(span kv.Span) iter.Seq[*lock] {
	return func(yield func(*lock) bool) {
		t.locks.Ascend(string(span.Start), func(key string, l *lock) bool {
			return (len(span.End) == 0 || key < string(span.End)) && yield(l)
		})
	}
}

func (h hold) party() api.LockParty {
	o := h.owner
	return api.LockParty{Owner: o.id, Client: o.client, Label: o.label, Age: time.Duration(o.ticks) * TickInterval, Mode: h.mode, Named: h.named()}
}

func (l *lock) state() api.LockState {
	state := api.LockState{Key: []byte(l.key)}
	for _, h := range l.holders {
		state.Holders = append(state.Holders, h.party())
	}
	for _, w := range l.queue {
		state.Waiters = append(state.Waiters, w.party())
	}
	return state
}

// stateToHandOver lists twice a named holder whose transaction has strengthened its hold, so that
// the next table can tell the two modes apart.
func (l *lock) stateToHandOver() api.LockState {
	state := l.state()
	for i, h := range l.holders {
		if h.named() && h.mode != h.namedMode {
			state.Holders[i].Mode = h.namedMode
			state.Holders = append(state.Holders, hold{owner: h.owner, mode: h.mode}.party())
		}
	}
	return state
}

// page returns as many of the first locks as fill a page, and whether any is left.
func page(locks iter.Seq[*lock]) (first []*lock, more bool) {
	size := 0
	for l := range locks {
		if size >= pageBytes {
			return first, true
		}
		first = append(first, l)
		size += len(l.key) + (len(l.holders)+len(l.queue))*(len(l.holders[0].owner.label)+16)
	}
	return first, false
}

// State says who holds and awaits a key.
func (t *Table) State(key []byte) api.LockState {
	if l, locked := t.locks.Get(string(key)); locked {
		return l.state()
	}
	return api.LockState{Key: key}
}

// Take removes and returns a page of the locks in a span, with their queues.
func (t *Table) Take(span kv.Span) (handover api.LockHandover) {
	var taken []*lock
	taken, handover.More = page(t.within(span))
	for _, l := range taken {
		handover.Locks = append(handover.Locks, l.stateToHandOver())
		for _, w := range l.queue {
			w.owner.waiting = nil
			t.tell(w, AskAgain)
		}
		l.holders, l.queue = nil, nil
		t.remove(l)
	}
	t.answer()
	return handover
}

// Drop forgets the locks in a span.
func (t *Table) Drop(span kv.Span) {
	for more := true; more; {
		more = t.Take(span).More
	}
}

// Restore adds the holders and waiters of a lock that another table knew of. It does not
// displace a holder that is in their way, and reports whether there was none.
func (t *Table) Restore(state api.LockState) (whole bool) {
	l, locked := t.locks.Get(string(state.Key))
	if !locked {
		l = t.add(state.Key)
	}
	whole = true
	for _, p := range state.Holders {
		if h := t.wantedBy(p); l.admits(h) {
			l.grant(h)
		} else {
			whole = false
		}
	}
	for _, p := range state.Waiters {
		if h := t.wantedBy(p); h.owner.waiting == nil {
			enqueue(l, h, t.waits)
		}
	}
	t.passOn(l)
	t.answer()
	return whole
}

// Report describes the table.
func (t *Table) Report() api.LockReport {
	waits := t.allWaits()
	report := api.LockReport{Locked: t.locks.Len(), Waiting: len(waits), Waits: t.waits, Timeouts: t.timeouts, Deadlocks: t.deadlocks}
	listed, _ := page(func(yield func(*lock) bool) {
		for _, w := range slices.Backward(waits) {
			if w.lock.queue[0] == w && !yield(w.lock) {
				return
			}
		}
		for l := range t.within(kv.Span{}) {
			if len(l.queue) == 0 && !yield(l) {
				return
			}
		}
	})
	for _, l := range listed {
		report.Locks = append(report.Locks, l.state())
	}
	return report
}
