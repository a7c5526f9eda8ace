package replica

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	ranges "github.com/shardd/shardd/range"
)

// maxEntryBytes is the size at which an entry takes no more writes.
const maxEntryBytes = 512 << 10

var errNoOracle = errors.New("the commit needs a timestamp, and the system range does not answer")

// writePipeline takes a leader's writes from their admission to their answer:
//
//  1. They wait until the loop's next round of proposals, and until timestamps is initialized.
//  2. While a barrier is up, or if one is Ordered, they also wait for a timestamp from the oracle.
//  3. They are packed into entries, which wait in the proposal queue.
//  4. Each is answered with its result when its entry applies.
//
// No write is proposed twice, and none passes an earlier one, since a retry must not
// overtake the attempt that it stands in for.
type writePipeline struct {
	*term
	refuser *refuser
	oracle  loopOracle

	timestamps timestamps
	marks      ageMarks
	barriers   barriers

	waiting []request
	// awaitingOracle has the writes at step 2, as a proposal that has no index yet.
	awaitingOracle *proposal
	proposals      proposalQueue
	// oracleAway is set from a failed request for a timestamp until one succeeds.
	oracleAway bool
}

// add queues a write. A lazy one may wait a little for a round of proposals that it can share.
func (p *writePipeline) add(q request, lazy bool) {
	p.waiting = append(p.waiting, q)
	if lazy {
		p.group.WantProposeLazily()
	} else {
		p.group.WantPropose()
	}
}

// requestMark calls done with a fresh mark, unless the term ends or the range grows first.
func (p *writePipeline) requestMark(done func(ranges.AgeMark, error)) {
	// An async commit may not have happened yet, although its lock here is old.
	p.marks.request(p.oracle.request, p.state.Locks.BelowAsync(p.state.MaxWriteTS), func(mark ranges.AgeMark, err error) {
		if !p.ended {
			done(mark, err)
		}
	})
}

// initialize holds writes back until it has a timestamp from the oracle. It is called once
// the term serves or a merge has applied, so that timestamp is above any that earlier
// leaders of the keys can have used.
func (p *writePipeline) initialize() {
	p.timestamps.invalidate()
	p.requestMark(func(mark ranges.AgeMark, err error) {
		if err != nil {
			p.refuse(p.waiting, fmt.Errorf("a new leader cannot write before it hears from the system range: %w", api.Transient(err)))
			p.waiting = nil
			p.initialize()
			return
		}
		p.timestamps.observe(mark.OracleTS)
		p.timestamps.initialize(p.state.MaxWriteTS) // it is the higher only if a caller has made a timestamp up
		p.group.WantPropose()
	})
}

// flush proposes the waiting writes.
func (p *writePipeline) flush() {
	if !p.timestamps.initialized || p.awaitingOracle != nil || len(p.waiting) == 0 {
		return
	}
	writes := p.waiting
	p.waiting = nil
	if p.oracleAway {
		writes = p.refuseOrdered(writes)
	}
	if !p.barriers.anyUp() && !slices.ContainsFunc(writes, func(q request) bool { return q.Ordered }) {
		p.propose(writes, false)
		return
	}
	p.awaitingOracle = &proposal{writes: writes}
	p.oracle.request(p.proposeBehindBarrier)
}

func (p *writePipeline) proposeBehindBarrier(ts kv.OracleTS, err error) {
	if p.ended {
		return
	}
	batch := p.awaitingOracle
	p.awaitingOracle = nil
	switch {
	case err == nil:
		p.timestamps.observe(ts)
		p.propose(batch.writes, true)
	case p.barriers.anyUp():
		p.refuse(batch.writes, fmt.Errorf("a snapshot is being taken, and the system range does not answer: %w", api.Transient(err)))
	default:
		if !p.oracleAway {
			p.awaitOracle()
		}
		p.propose(p.refuseOrdered(batch.writes), false)
	}
	for _, waiter := range batch.waiters {
		p.proposals.afterWritesBelow(kv.MaxTimestamp, waiter)
	}
	p.group.WantPropose()
}

// awaitOracle has Ordered writes refused until the oracle answers, so that they hold up no others.
func (p *writePipeline) awaitOracle() {
	p.oracleAway = true
	p.oracle.request(func(_ kv.OracleTS, err error) {
		p.oracleAway = false
		if err != nil && !p.ended {
			p.awaitOracle()
		}
	})
}

// refuseOrdered returns the writes that can do without the oracle.
func (p *writePipeline) refuseOrdered(writes []request) []request {
	return slices.DeleteFunc(writes, func(q request) bool {
		if q.Ordered {
			p.refuser.refuse(q, errNoOracle)
		}
		return q.Ordered
	})
}

// propose packs writes into as few entries as it can.
func (p *writePipeline) propose(writes []request, behindBarrier bool) {
	writes = slices.DeleteFunc(writes, func(q request) bool {
		err := p.check(&q) // the range may have changed since the write was admitted
		if err != nil {
			p.refuser.refuse(q, err)
		}
		return err != nil
	})
	for len(writes) > 0 {
		n, size := 0, 32
		for ; n < len(writes) && size < maxEntryBytes; n++ {
			size += len(writes[n].Body)
		}
		p.proposeEntry(writes[:n], size, behindBarrier)
		writes = writes[n:]
	}
}

func (p *writePipeline) proposeEntry(writes []request, size int, behindBarrier bool) {
	after := p.timestamps.max
	data := ranges.BeginWrites(make([]byte, 0, size), p.state.Desc.Generation, after)
	for _, q := range writes {
		data = append(data, q.Body...)
		if p.barriers.anyUp() {
			kv.DemotePrewrite(data[len(data)-len(q.Body):])
		}
	}
	position, err := p.group.Propose(data, false)
	if err != nil {
		p.refuse(writes, errTransferring)
		return
	}
	p.timestamps.allocate(len(writes))
	p.proposals.push(proposal{index: position.Index, after: after, behindBarrier: behindBarrier, writes: writes})
}

// proposeCommand calls done with the effect of the entry that appendEntry proposes.
func (p *writePipeline) proposeCommand(appendEntry func() (kv.Position, error), done func(*apply.Effect, error)) {
	if p.ended {
		done(nil, ErrNotLeader)
		return
	}
	position, err := appendEntry()
	if err != nil {
		done(nil, errTransferring)
		return
	}
	p.proposals.push(proposal{index: position.Index, after: p.timestamps.max, done: done})
}

// readMustWait reports whether a write that has not applied yet could be visible to a read
// at readTS. Zero stands for a read of the present.
func (p *writePipeline) readMustWait(readTS kv.OracleTS) bool {
	if readTS != 0 {
		return p.proposals.mayWriteBelow(readTS.Timestamp())
	}
	return p.awaitingOracle != nil || p.proposals.anyBehindBarrier()
}

// afterVisibleWrites calls f once those writes have applied, or the term has ended.
func (p *writePipeline) afterVisibleWrites(readTS kv.OracleTS, f func()) {
	switch {
	case readTS != 0:
		p.proposals.afterWritesBelow(readTS.Timestamp(), f)
	case p.awaitingOracle != nil:
		p.awaitingOracle.waiters = append(p.awaitingOracle.waiters, f)
	default:
		p.proposals.afterWritesBelow(kv.MaxTimestamp, f)
	}
}

// applied answers the proposal, if any, that an entry came from. The writes that met a
// lock go to waits instead.
func (p *writePipeline) applied(e *apply.Effect, waits *lockWaits) {
	if e.State.Applied.Term != p.number {
		return
	}
	applied, ok := p.proposals.pop(e.State.Applied.Index)
	if !ok {
		return
	}
	if e.Refusal == nil {
		for i, q := range applied.writes {
			if result := e.Results[i]; result.Code == api.Busy {
				waits.addWrite(q.Call, e.State.Locks.On, result.Body)
			} else {
				q.Reply(api.Response{Code: result.Code, MaxWriteTS: e.State.MaxWriteTS, Body: result.Body})
			}
		}
		applied.writes = nil
	}
	p.finish(&applied, e, e.Refusal)
}

// finish refuses a proposal's unanswered writes with err, and tells whoever waits for it.
func (p *writePipeline) finish(pr *proposal, e *apply.Effect, err error) {
	p.refuse(pr.writes, err)
	if pr.done != nil {
		pr.done(e, err)
	}
	for _, waiter := range pr.waiters {
		waiter()
	}
}

func (p *writePipeline) refuse(writes []request, err error) {
	for _, q := range writes {
		p.refuser.refuse(q, err)
	}
}

// end answers everything at the end of the term. What is in the log may still commit.
func (p *writePipeline) end() {
	p.refuse(p.waiting, ErrNotLeader)
	p.waiting = nil
	for _, pending := range p.proposals.drain() {
		p.finish(&pending, nil, errInDoubt)
	}
	if batch := p.awaitingOracle; batch != nil {
		p.awaitingOracle = nil
		p.finish(batch, nil, ErrNotLeader)
	}
}
