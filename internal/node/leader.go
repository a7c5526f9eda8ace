package node

import (
	"errors"
	"time"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/raftcmd"
	ranges "github.com/shardd/shardd/range"
)

var errTransferring = errors.New("it is handing its leadership over")

// leader is one term of serving a range. All that it remembers ends with the term.
// It belongs to the loop, but for the methods that say that they wait.
type leader struct {
	*env
	replica *replica
	term    kv.Term
	over    bool

	writes      pipeline
	began       time.Time
	marks       marks
	barriers    barriers
	claims      claims
	lockWaits   lockWaits
	settler     settler
	collector   collector
	comparisons comparisons
	meter       meter

	reshaping *sched.Budget // splits and merges go one at a time
	reshapes  int           // how many are queued or under way
	target    []kv.NodeID   // of the move under way
	lagged    []kv.NodeID   // as last seen
	pins      int           // users' choices of this leader that still stand
	system    *systemLeader // for the system range
}

func newLeader(r *replica, term kv.Term) *leader {
	l := &leader{env: r.table.env, replica: r, term: term, reshaping: sched.NewBudget(r.table.tasks, 1)}
	l.writes.leader = l
	l.began = l.tasks.Now()
	l.meter.quietSince = l.began
	return l
}

// applied takes in what an entry did.
func (l *leader) applied(e *apply.Effect) {
	if e.Absorbed != 0 {
		// Nothing known of the range so far holds for the keys that it has gained.
		l.marks.forget()
		l.collector.mark, l.collector.spotless = ranges.AgeMark{}, kv.Timestamp{}
		l.writes.ground()
	}
	l.writes.applied(e)
	l.lockWaits.release(e.State.Locks)
}

func (l *leader) end() {
	l.over = true
	l.writes.end()
	l.lockWaits.end()
	l.claims.end()
}

// commit proposes a command, and waits for its effect.
func commit[C raftcmd.Command](l *leader, c C) (*apply.Effect, error) {
	data := raftcmd.Encode(c)
	return l.commitBy(func() (kv.Position, error) { return l.replica.group.Propose(data, true) })
}

func (l *leader) commitBy(propose func() (kv.Position, error)) (*apply.Effect, error) {
	return await(l.env, func(resolve func(*apply.Effect, error)) {
		if l.over {
			resolve(nil, errNotLeader)
		} else if pos, err := propose(); err != nil {
			resolve(nil, errTransferring)
		} else {
			l.writes.proposals = append(l.writes.proposals, proposal{index: pos.Index, floor: l.writes.floor, done: resolve})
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
		l.replica.group.ReadIndex(func(ok bool) {
			if !ok || l.over {
				resolve(ranges.State{}, errNotLeader)
			} else {
				resolve(l.replica.state, nil)
			}
		})
	})
}
