package node

import (
	"errors"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

// entryBytes is the size at which an entry takes no more writes.
const entryBytes = 512 << 10

var errTransferring = errors.New("it is handing its leadership over")

// leader is one term of serving a range. All that it remembers ends with the term.
// It belongs to the loop, but for the methods that say that they wait.
type leader struct {
	*env
	replica *replica
	term    kv.Term
	over    bool

	// floor is at least every timestamp that the range has used, in this term or
	// before. Until it is set from a fresh tick, or inherited, writes wait.
	floor     kv.Timestamp
	waiting   []request  // writes not yet proposed, in order of arrival
	proposals []proposal // in the log and not yet applied, in order

	splitting *sched.Budget // one at a time
	target    []kv.NodeID   // of the move under way
	pins      int           // users' choices of this leader that still stand
	system    *systemLeader // for the system range
}

// proposal is an entry of writes, or of a command that done waits for.
type proposal struct {
	index  kv.Index
	writes []request
	done   func(*ranges.Effect, error)
}

func newLeader(r *replica, term kv.Term) *leader {
	return &leader{env: r.table.env, replica: r, term: term, splitting: sched.NewBudget(r.table.tasks, 1)}
}

func (l *leader) write(q request) error {
	if q.Term != l.term {
		return errOldTerm
	}
	l.waiting = append(l.waiting, q)
	l.replica.group.WantPropose()
	return nil
}

func (l *leader) raiseFloor(to kv.Timestamp) {
	l.floor = l.floor.Max(to)
	if len(l.waiting) > 0 {
		l.replica.group.WantPropose()
	}
}

// proposeWrites packs the waiting writes into as few entries as it can.
func (l *leader) proposeWrites() {
	if l.floor.IsZero() {
		return
	}
	writes := l.waiting[:0]
	for _, q := range l.waiting {
		if err := l.check(&q); err != nil {
			l.replica.table.refuse(q, err)
		} else {
			writes = append(writes, q)
		}
	}
	l.waiting = nil
	for len(writes) > 0 {
		n, size := 0, 32
		for ; n < len(writes) && size < entryBytes; n++ {
			size += len(writes[n].Body)
		}
		l.proposeEntry(writes[:n], size)
		writes = writes[n:]
	}
}

func (l *leader) proposeEntry(writes []request, size int) {
	data := ranges.BeginWrites(make([]byte, 0, size), l.replica.state.Desc.Generation, l.floor)
	for _, q := range writes {
		data = append(data, q.Body...)
	}
	pos, err := l.replica.group.Propose(data, false)
	if err != nil {
		l.refuseAll(writes, errTransferring)
		return
	}
	l.floor.Sub += uint64(len(writes))
	l.proposals = append(l.proposals, proposal{index: pos.Index, writes: writes})
}

func (l *leader) refuseAll(writes []request, err error) {
	for _, q := range writes {
		l.replica.table.refuse(q, err)
	}
}

func (l *leader) refuseWaiting(err error) {
	l.refuseAll(l.waiting, err)
	l.waiting = nil
}

// applied answers the proposal, if any, that an entry came from.
func (l *leader) applied(e *ranges.Effect) {
	if len(l.proposals) == 0 || e.State.Applied != (kv.Position{Index: l.proposals[0].index, Term: l.term}) {
		return
	}
	p := l.proposals[0]
	l.proposals[0], l.proposals = proposal{}, l.proposals[1:]
	switch {
	case p.done != nil:
		p.done(e, e.Refusal)
	case e.Refusal != nil:
		l.refuseAll(p.writes, e.Refusal)
	default:
		for i, q := range p.writes {
			q.Reply(writeResponse(e.Results[i], e.State.Stamp))
		}
	}
}

func writeResponse(r ranges.Result, stamp kv.Timestamp) rpc.Response {
	switch {
	case r.Err != nil:
		return failure(r.Err)
	case r.Mismatch:
		return rpc.Response{Code: rpc.Mismatch, Stamp: stamp}
	default:
		return rpc.Response{Stamp: stamp, Body: r.Total}
	}
}

func (l *leader) end() {
	l.over = true
	l.refuseWaiting(errNotLeader)
	for _, p := range l.proposals {
		if l.refuseAll(p.writes, errInDoubt); p.done != nil {
			p.done(nil, errInDoubt)
		}
	}
	l.proposals = nil
}

// commit proposes a command, and waits for its effect.
func commit[C ranges.Command](l *leader, c C) (*ranges.Effect, error) {
	data := ranges.Encode(c)
	return l.commitBy(func() (kv.Position, error) { return l.replica.group.Propose(data, true) })
}

func (l *leader) commitBy(propose func() (kv.Position, error)) (*ranges.Effect, error) {
	return await(l.env, func(resolve func(*ranges.Effect, error)) {
		if l.over {
			resolve(nil, errNotLeader)
		} else if pos, err := propose(); err != nil {
			resolve(nil, errTransferring)
		} else {
			l.proposals = append(l.proposals, proposal{index: pos.Index, done: resolve})
		}
	})
}

// whileLeading waits for the loop to run f, unless the term is over.
func whileLeading[T any](l *leader, f func() T) (T, error) {
	return onLoop(l.env, func() (result T, err error) {
		if l.over {
			return result, errNotLeader
		}
		return f(), nil
	})
}

// state waits for the range's applied state.
func (l *leader) state() (ranges.State, error) {
	return whileLeading(l, func() ranges.State { return l.replica.state })
}

// confirm waits for a state that has all that was acknowledged before the call.
func (l *leader) confirm() (ranges.State, error) {
	return await(l.env, func(resolve func(ranges.State, error)) {
		l.replica.group.Confirm(func(ok bool) {
			if !ok || l.over {
				resolve(ranges.State{}, errNotLeader)
			} else {
				resolve(l.replica.state, nil)
			}
		})
	})
}
