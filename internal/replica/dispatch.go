package replica

import (
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/replica/readpool"
	"github.com/shardd/shardd/rpc"
)

// request is a call for a range.
type request struct {
	*rpc.Call
	// target locates the range that the caller wants, in case it has named another.
	target api.Target
}

func newRequest(call *rpc.Call) request {
	return request{call, api.Target{Key: call.Key, Before: call.Op.Info().KeyIsEndBound}}
}

var errOldRoute = errors.New("the caller's route is too old to retry a write by")

// dispatcher admits the calls for ranges, and passes each to the leader that serves it.
type dispatcher struct {
	exec     executor
	index    *index
	activity *activity
	refuser  *refuser
	locks    *lockMemory
	reads    *readPath
	methods  MethodRunner
	hotKeys  *hotKeys
	// waitingLocks is the locks of open transactions, where locks is those of prewrites.
	waitingLocks *lockService
}

// dispatch takes the calls of one frame, in order. It leaves out those for the node itself.
func (d *dispatcher) dispatch(calls []rpc.Call) {
	for i := range calls {
		if calls[i].Range == 0 {
			continue
		}
		q := newRequest(&calls[i])
		if err := d.admit(&q); err != nil {
			d.refuser.refuse(q, err)
		}
	}
}

// admit takes over answering a request, or says why not.
func (d *dispatcher) admit(q *request) error {
	if err := q.Check(); err != nil {
		return err
	}
	switch q.Op.Info().Kind {
	case api.KindWrite:
		return d.admitWrite(q)
	case api.KindRead:
		return d.admitRead(q)
	case api.KindWitness:
		d.witness(q)
		return nil
	default:
		return d.admitMethod(q)
	}
}

// witness says in which term this node's replica follows a leader. That is what its answer to
// a heartbeat would say.
func (d *dispatcher) witness(q *request) {
	if r := d.index.byID[q.Range]; r != nil && !r.removing && r.quarantine == nil {
		if status := r.group.Status(); status.Leader != 0 {
			q.ServedIn = status.Term
		}
	}
	q.Reply(api.Response{})
}

func (d *dispatcher) admitWrite(q *request) error {
	w, step, err := decodeWrite(q.Body)
	if err != nil {
		return err
	}
	q.target.Key = w.Key
	l, err := d.leaderFor(q)
	if err != nil {
		return err
	}
	if q.Term != l.number {
		return errOldTerm
	}
	if err := checkDiskSpace(l, &w, &step); err != nil {
		return err
	}
	// If this attempt ended in doubt, a retry would look for its version above w.Since.
	if w.Kind.DeduplicatesRetries() && !w.Retry && w.Since.Less(l.gc.mayCollectUpTo(&l.state)) {
		return errOldRoute
	}
	if w.Kind.TakesLocks() && !d.locks.admit(&w, &step, d.exec.tasks) {
		return errNoLockMemory
	}
	if w.Kind == kv.CheckTxnStatus && l.contention.txns.alive(w.ID) {
		q.Reply(api.Response{Code: api.Blocked})
		return nil
	}
	if d.waitingLocks.block(l, q, &w, &step) || (q.Owner == 0 && l.contention.claims.block(q.Call, &w, &step)) {
		return nil
	}
	if needsTime(&w, &step) {
		if ok, err := l.expiry.stamp(*q, w, &step); !ok {
			return err
		}
	}
	l.load.count(w.Key)
	d.hotKeys.count(w.Key)
	l.writes.timestamps.observeCommit(step.CommitTS)
	if w.Kind == kv.AsyncPrewrite { // a retry looks for its version above StartTS
		l.writes.timestamps.observe(step.StartTS)
	}
	l.writes.add(*q, followsAnswer(&w, &step) && l.contention.lockWaits.empty())
	return nil
}

// followsAnswer reports whether a write only tidies up after a commit whose caller has been answered.
func followsAnswer(w *kv.Write, step *kv.TxnStep) bool {
	return (w.Kind == kv.ResolveLocks && !step.CommitTS.IsZero()) || (w.Kind == kv.Commit && step.CommitTS.AssignedByLeader())
}

// decodeWrite returns a checked write, with its step if it is part of a transaction.
func decodeWrite(body []byte) (w kv.Write, step kv.TxnStep, err error) {
	r := wire.NewReader(body)
	w = kv.ReadWrite(r)
	if r.Err() != nil {
		return w, step, api.Malformed(r.Err())
	}
	if err := w.Check(); err != nil {
		return w, step, err
	}
	if w.Kind.IsTxnStep() {
		step, err = kv.DecodeTxnStep(&w)
	}
	return w, step, err
}

func (d *dispatcher) admitRead(q *request) error {
	read, err := readpool.Decode(q.Call)
	if err != nil {
		return err
	}
	q.target = read.Target
	l, err := d.leaderFor(q)
	if err != nil {
		return err
	}
	d.hotKeys.count(read.Target.Key)
	if read.Lock != nil {
		return d.waitingLocks.acquire(l, read)
	}
	return d.reads.start(l, read)
}

func (d *dispatcher) admitMethod(q *request) error {
	l, err := d.leaderFor(q)
	if err != nil {
		return err
	}
	method, onLoop := loopMethods[q.Op]
	switch {
	case onLoop:
		return method(methodCall{request: *q, leader: l, exec: d.exec, refuser: d.refuser, locks: d.waitingLocks})
	case q.Op.Info().Witnessable:
		d.runConfirmed(*q, l)
	default:
		d.methods.RunMethod(l.handle, q.Call)
	}
	return nil
}

// runConfirmed starts a method once the leadership has been confirmed.
func (d *dispatcher) runConfirmed(q request, l *leader) {
	l.confirmFor(q.Call, func(err error) {
		if err != nil {
			d.refuser.refuse(q, err)
		} else {
			d.methods.RunMethod(l.handle, q.Call)
		}
	})
}

// leaderFor returns the leader of exactly the range that a request names.
func (d *dispatcher) leaderFor(q *request) (*leader, error) {
	r := d.index.byID[q.Range]
	switch {
	case r == nil || r.removing:
		return nil, ErrNoReplica
	case r.quarantine != nil:
		return nil, ErrQuarantined
	case r.leader == nil:
		r.group.Wake()
		return nil, d.whyNotLeading(r)
	}
	if err := r.leader.check(q); err != nil {
		return nil, err
	}
	d.activity.markActive(&r.member)
	return r.leader, nil
}

// whyNotLeading blames the lack of a majority only if this node's heartbeats show one.
func (d *dispatcher) whyNotLeading(r *replica) error {
	members := r.state.Desc.Members
	switch {
	case r.group.Status().Leader != 0:
		return ErrNotLeader
	case members.Quorum(func(m kv.Member) bool { return d.exec.host.Live(m.Node) }):
		return errNoLeader
	default:
		return fmt.Errorf("%w, and cannot reach a majority of nodes %v", errNoLeader, members.Voters())
	}
}
