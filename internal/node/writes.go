package node

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	ranges "github.com/shardd/shardd/range"
)

// entryBytes is the size at which an entry takes no more writes.
const entryBytes = 512 << 10

var errOldStamp = errors.New("the caller's route is too old to retry a write by")

// admitWrite takes on a write, or says why not.
func (s *server) admitWrite(q *request) (err error) {
	r := wire.NewReader(q.Body)
	w := kv.ReadWrite(r)
	if r.Err() != nil {
		return malformed(r.Err())
	}
	var step kv.TxnStep
	if err = w.Check(); err == nil && w.Kind.IsTxnStep() {
		step, err = kv.DecodeTxnStep(&w)
	}
	if err != nil {
		return err
	}
	q.where.Key = w.Key
	l, err := s.table.leaderFor(q)
	if err == nil && q.Term == l.term {
		err = l.refuseGrowth(&w, &step)
	}
	switch {
	case err != nil:
		return err
	case q.Term != l.term:
		return errOldTerm
	case w.Kind.DeduplicatesRetries() && !w.Retry && w.Since.Less(l.collector.doomed.Max(l.replica.state.GCThreshold.MaxWriteTS)):
		return errOldStamp
	case w.Kind == kv.Prewrite && !s.table.lockRoom.admits(&w, &step, s.tasks):
		return errNoLockRoom
	case w.Kind == kv.CheckTxnStatus && l.settler.alive(w.ID):
		q.Reply(api.Response{Code: api.Blocked})
	case !l.claims.holdBack(q.Call, &w, &step):
		l.meter.count(w.Key)
		l.writes.raise(step.CommitTS)
		l.writes.add(*q)
	}
	return nil
}

// pipeline takes a leader's writes from their arrival to their answer, in order.
// It never proposes one twice or holds one back while a later one passes: a retry
// must not overtake the attempt that it stands in for.
type pipeline struct {
	leader *leader
	// floor is at least every timestamp that the range has been written, read or
	// validated at, in this term or before. That holds only once it is grounded,
	// on a fresh tick or by inheritance, and until then writes wait.
	floor    kv.Timestamp
	grounded bool

	waiting   []request
	stamping  *proposal  // writes that have asked the oracle, behind a barrier
	proposals []proposal // in the log and not yet applied
}

// proposal is an entry of writes, or of a command that done waits for.
type proposal struct {
	index kv.Index
	floor kv.Timestamp // its stamps are above this
	// latched is set if a snapshot may see the writes as of their tick, which is
	// earlier than they apply. No read may miss them in between.
	latched bool
	writes  []request
	done    func(*apply.Effect, error)
	then    []func() // run once it has applied, or the term has ended
}

func (p *pipeline) add(q request) {
	p.waiting = append(p.waiting, q)
	p.leader.replica.group.WantPropose()
}

func (p *pipeline) raise(to kv.OracleTS) { p.floor = p.floor.Max(to.Timestamp()) }

// ground asks for a tick only once the term serves, or the merge has applied, so
// the tick is above all that earlier leaders of the keys can have used.
func (p *pipeline) ground() {
	p.grounded = false
	p.leader.marks.take(p.leader, func(mark ranges.AgeMark, err error) {
		if err != nil {
			p.refuse(p.waiting, fmt.Errorf("a new leader cannot write before it hears from the system range: %s", err.Error()))
			p.waiting = nil
			p.ground()
			return
		}
		p.floor = p.floor.Max(mark.MaxWriteTS) // above the tick only if a caller has made one up
		p.raise(mark.OracleTS)
		p.grounded = true
		p.leader.replica.group.WantPropose()
	})
}

// flush proposes the waiting writes.
func (p *pipeline) flush() {
	if !p.grounded || p.stamping != nil || len(p.waiting) == 0 {
		return
	}
	writes := p.waiting
	p.waiting = nil
	if len(p.leader.barriers) == 0 {
		p.propose(writes, false)
		return
	}
	p.stamping = &proposal{writes: writes}
	p.leader.askTick(func(tick kv.OracleTS, err error) {
		stamping := p.stamping
		if stamping == nil {
			return // the term has ended
		}
		p.stamping = nil
		if err == nil {
			p.raise(tick)
			p.propose(stamping.writes, true)
		} else {
			p.refuse(stamping.writes, fmt.Errorf("a snapshot is being taken, and the system range does not answer: %s", err.Error()))
		}
		for _, f := range stamping.then {
			if !p.await(kv.MaxTimestamp, f) {
				f()
			}
		}
		p.leader.replica.group.WantPropose()
	})
}

// propose packs writes into as few entries as it can.
func (p *pipeline) propose(writes []request, latched bool) {
	writes = slices.DeleteFunc(writes, func(q request) bool {
		err := p.leader.check(&q)
		if err != nil {
			p.leader.replica.table.refuse(q, err)
		}
		return err != nil
	})
	for r := p.leader.replica; len(writes) > 0; {
		n, size := 0, 32
		for ; n < len(writes) && size < entryBytes; n++ {
			size += len(writes[n].Body)
		}
		data := ranges.BeginWrites(make([]byte, 0, size), r.state.Desc.Generation, p.floor)
		for _, q := range writes[:n] {
			data = append(data, q.Body...)
		}
		if pos, err := r.group.Propose(data, false); err != nil {
			p.refuse(writes[:n], errTransferring)
		} else {
			p.proposals = append(p.proposals, proposal{index: pos.Index, floor: p.floor, latched: latched, writes: writes[:n]})
			p.floor.Logical += uint64(n)
		}
		writes = writes[n:]
	}
}

// clear reports whether a read at a tick, or of the present, need wait for nothing.
func (p *pipeline) clear(at kv.OracleTS) bool {
	if at != 0 {
		return len(p.proposals) == 0 || !p.proposals[0].floor.Less(at.Timestamp())
	}
	return p.stamping == nil && !slices.ContainsFunc(p.proposals, func(pr proposal) bool { return pr.latched })
}

// whenClear calls f once the writes that such a read must see have applied.
func (p *pipeline) whenClear(at kv.OracleTS, f func()) {
	switch {
	case at == 0 && p.stamping != nil:
		p.stamping.then = append(p.stamping.then, f)
	case at == 0 && p.await(kv.MaxTimestamp, f), p.await(at.Timestamp(), f):
	default:
		f()
	}
}

// await has f follow the proposals that are stamped below a timestamp, if any are.
func (p *pipeline) await(below kv.Timestamp, f func()) bool {
	for i := range slices.Backward(p.proposals) {
		if pr := &p.proposals[i]; pr.floor.Less(below) {
			pr.then = append(pr.then, f)
			return true
		}
	}
	return false
}

func (p *pipeline) refuse(writes []request, err error) {
	for _, q := range writes {
		p.leader.replica.table.refuse(q, err)
	}
}

// applied answers the proposal, if any, that an entry came from.
func (p *pipeline) applied(e *apply.Effect) {
	if len(p.proposals) == 0 || e.State.Applied != (kv.Position{Index: p.proposals[0].index, Term: p.leader.term}) {
		return
	}
	pr := p.proposals[0]
	p.proposals[0], p.proposals = proposal{}, p.proposals[1:]
	if e.Refusal != nil || pr.done != nil {
		p.finish(&pr, e, e.Refusal)
		return
	}
	for i, q := range pr.writes {
		if result := e.Results[i]; result.Code == api.Busy {
			p.leader.lockWaits.delay(q.Call, e.State.Locks, result.Body)
		} else {
			q.Reply(api.Response{Code: result.Code, MaxWriteTS: e.State.MaxWriteTS, Body: result.Body})
		}
	}
	pr.writes = nil
	p.finish(&pr, e, nil)
}

func (p *pipeline) finish(pr *proposal, e *apply.Effect, err error) {
	p.refuse(pr.writes, err)
	if pr.done != nil {
		pr.done(e, err)
	}
	for _, f := range pr.then {
		f()
	}
}

func (p *pipeline) end() {
	p.refuse(p.waiting, errNotLeader)
	for i := range p.proposals {
		p.finish(&p.proposals[i], nil, errInDoubt)
	}
	if p.stamping != nil {
		p.finish(p.stamping, nil, errNotLeader)
	}
	p.waiting, p.stamping, p.proposals = nil, nil, nil
}
