package expiry

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/internal/replica"
	"github.com/shardd/shardd/store"
)

const (
	// lookahead is how much of the future a scan lists, and so how seldom a range needs one.
	lookahead = 10 * time.Second
	// batchKeys is how many keys a node expires at once, in all of its ranges. Each batch waits
	// its turn among the other writes, which so keep most of their rate.
	batchKeys = 64
	// batchBytes bounds a batch of long keys.
	batchBytes = 256 << 10
	// Batches double for each backlogStep that expiry is behind, up to maxDoublings times.
	// Otherwise callers could write expiring keys faster than they are deleted.
	backlogStep  = 30 * time.Second
	maxDoublings = 6
	// scans is how many ranges' deadlines are read at once.
	scans = 2
)

// sweeper expires the keys of a range that are due. It runs on tasks, and is safe for concurrent use.
type sweeper struct {
	tasks  *sched.Group
	engine store.Engine
	client *client.Client
	clock  *Clock

	scanTurns, keysInFlight *sched.Budget
}

func newSweeper(tasks *sched.Group, engine store.Engine, c *client.Client, clock *Clock) *sweeper {
	return &sweeper{
		tasks: tasks, engine: engine, client: c, clock: clock,
		scanTurns: sched.NewBudget(tasks, scans), keysInFlight: sched.NewBudget(tasks, batchKeys),
	}
}

// sweepJob is one turn of a range.
type sweepJob struct {
	leader *replica.Handle
	agenda *agenda
	// maxBytes is the agenda's share of memory.
	maxBytes int
	// prune asks for the deadlines that no version needs to be dropped.
	prune bool
}

// sweep works until nothing is due, and returns the time then. It returns zero if it has
// failed, or did not need the time.
func (s *sweeper) sweep(job sweepJob) kv.WallTime {
	now, err := s.expireDue(s.tasks.Context(), job)
	if err == nil && job.prune {
		err = s.prune(s.tasks.Context(), job.leader)
	}
	if err != nil {
		job.agenda.forget()
		return 0
	}
	return now
}

func (s *sweeper) expireDue(ctx context.Context, job sweepJob) (kv.WallTime, error) {
	for {
		state, err := job.leader.State()
		if err != nil {
			return 0, err
		}
		if job.agenda.unread() {
			// Most ranges have no deadlines, and must not make their nodes ask each other for the time.
			found, err := s.hasDeadlines(ctx, job)
			if !found || err != nil {
				return 0, err
			}
		}
		now, err := s.clock.await(ctx, state.Desc.Members)
		if err != nil {
			return 0, err
		}
		next := job.agenda.next()
		if next == 0 || next > now.Earliest {
			return now.Earliest, nil
		}
		keys, full := job.agenda.takeDue(now.Earliest)
		if len(keys) == 0 {
			err = s.scan(ctx, job, now.Earliest)
		} else {
			err = s.expire(ctx, state.Desc.Span, keys)
		}
		if err != nil || (len(keys) > 0 && !full) {
			return now.Earliest, err
		}
	}
}

// readDeadlines empties an agenda, and then gives read the range's span and a view. So whatever
// the view lacks, the agenda is told of afterwards.
func (s *sweeper) readDeadlines(ctx context.Context, job sweepJob, horizon kv.WallTime, read func(*store.View, kv.Span)) error {
	if err := s.scanTurns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.scanTurns.Release(1)
	job.agenda.beginScan(horizon, job.maxBytes)
	state, err := job.leader.State()
	if err != nil {
		return err
	}
	v := store.NewView(s.engine)
	read(v, state.Desc.Span)
	err = v.Close()
	s.tasks.CancelOn(err)
	return err
}

func (s *sweeper) hasDeadlines(ctx context.Context, job sweepJob) (found bool, err error) {
	err = s.readDeadlines(ctx, job, 0, func(v *store.View, span kv.Span) {
		for range mvcc.Deadlines(v, span) {
			found = true
			job.agenda.forget()
			return
		}
	})
	return found, err
}

// scan fills the agenda anew. It stops once that is full of keys that are due.
func (s *sweeper) scan(ctx context.Context, job sweepJob, now kv.WallTime) error {
	return s.readDeadlines(ctx, job, now.Add(lookahead), func(v *store.View, span kv.Span) {
		for d := range mvcc.Deadlines(v, span) {
			if later := job.agenda.add(d); later != 0 && later <= now {
				job.agenda.forget()
				return
			}
		}
	})
}

// expire logs an Expire of those of some sorted keys that lie in span. After a split, the
// leader of the right half finds the others by itself.
func (s *sweeper) expire(ctx context.Context, span kv.Span, keys [][]byte) error {
	keys = slices.DeleteFunc(keys, func(key []byte) bool { return !span.Contains(key) })
	if len(keys) == 0 {
		return nil
	}
	if err := s.keysInFlight.Acquire(ctx, len(keys)); err != nil {
		return err
	}
	defer s.keysInFlight.Release(len(keys))
	w := kv.Write{Kind: kv.Expire, Key: keys[0], Expiry: kv.ExpireAt(unknown)} // the leader fills in the time
	for _, key := range keys {
		w.Value = wire.AppendBytes(w.Value, key)
	}
	ctx, cancel := s.tasks.WithTimeout(ctx, client.BriefTimeout)
	defer cancel()
	// Each attempt is a delete of its own, since a key may be written and come due again in between.
	_, err := s.client.Write(ctx, &w, func(kv.Span) { w.ID = s.client.NewRequestID() })
	return err
}

// prune drops the deadlines of keys whose expiring versions have all been collected. Those
// would otherwise take space until they came due.
func (s *sweeper) prune(ctx context.Context, leader *replica.Handle) error {
	state, err := leader.State()
	if err != nil {
		return err
	}
	for rest := state.Desc.Span; ; {
		keys, err := s.findUnneeded(ctx, rest)
		if len(keys) == 0 || err != nil {
			return err
		}
		rest.Start = kv.After(keys[len(keys)-1])
		if err := s.expire(ctx, state.Desc.Span, keys); err != nil || rest.Empty() {
			return err
		}
	}
}

// findUnneeded returns a batch of the first such keys in span.
func (s *sweeper) findUnneeded(ctx context.Context, span kv.Span) (keys [][]byte, err error) {
	if err := s.scanTurns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.scanTurns.Release(1)
	deadlines, versions := store.NewView(s.engine), store.NewView(s.engine)
	for d := range mvcc.Deadlines(deadlines, span) {
		if !mvcc.AnyExpires(versions.Versions(d.Key)) {
			keys = append(keys, bytes.Clone(d.Key))
		}
		if len(keys) == batchKeys {
			break
		}
	}
	err = cmp.Or(deadlines.Close(), versions.Close())
	s.tasks.CancelOn(err)
	return keys, err
}
