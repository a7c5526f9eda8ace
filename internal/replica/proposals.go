package replica

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
)

// proposal is an entry that a leader has appended to its log: a batch of writes, or a
// command that a task waits for.
type proposal struct {
	index kv.Index
	// after is the leader's max timestamp just before the entry. Its writes are above that.
	after kv.Timestamp
	// behindBarrier is set if the writes have timestamps from the oracle. A snapshot may see
	// them as of that moment, which is before they apply, so no later read may miss them.
	behindBarrier bool
	writes        []request
	// done is set for a command.
	done func(*apply.Effect, error)
	// waiters are called once the entry has applied, or the term has ended.
	waiters []func()
}

// proposalQueue is the proposals that have not applied yet, in log order, which is also
// the order of their timestamps.
type proposalQueue struct{ pending []proposal }

func (q *proposalQueue) push(p proposal) { q.pending = append(q.pending, p) }

// pop removes the proposal at an index that has just applied, if there is one. Raft adds
// entries of its own, which are nobody's proposal.
func (q *proposalQueue) pop(applied kv.Index) (p proposal, ok bool) {
	if len(q.pending) == 0 || q.pending[0].index != applied {
		return p, false
	}
	p = q.pending[0]
	q.pending[0] = proposal{}
	q.pending = q.pending[1:]
	return p, true
}

// drain removes all proposals.
func (q *proposalQueue) drain() []proposal {
	all := q.pending
	q.pending = nil
	return all
}

// mayWriteBelow reports whether a pending proposal may write below a timestamp.
func (q *proposalQueue) mayWriteBelow(ts kv.Timestamp) bool {
	return len(q.pending) > 0 && q.pending[0].after.Less(ts)
}

func (q *proposalQueue) anyBehindBarrier() bool {
	return slices.ContainsFunc(q.pending, func(p proposal) bool { return p.behindBarrier })
}

// afterWritesBelow calls f once no pending proposal may write below a timestamp, which may be at once.
func (q *proposalQueue) afterWritesBelow(ts kv.Timestamp, f func()) {
	for i := range slices.Backward(q.pending) {
		if p := &q.pending[i]; p.after.Less(ts) {
			p.waiters = append(p.waiters, f)
			return
		}
	}
	f()
}
