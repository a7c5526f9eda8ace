package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/router"
)

const (
	// tracks is how many key groups are in use at once, so that a fault finds some range at work.
	tracks          = 3
	callersPerTrack = 4
	// maxRanges is the count past which cuts are removed.
	maxRanges = 24
)

// load is the callers, and their history.
type load struct {
	began time.Time
	pace  *rate.Limiter
	names atomic.Int64

	done, transactions, unknown, refused, splits, merges atomic.Int64

	mu      sync.Mutex
	groups  []*keyGroup
	current [tracks]*keyGroup
}

// currentGroup returns the key group that a track is using. Once that is used up, it starts the next
// at some other place in the keyspace.
func (l *load) currentGroup(track int, rng *rand.Rand) (e *keyGroup, fresh bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e = l.current[track]
	if e == nil || e.usedUp() {
		e = &keyGroup{prefix: fmt.Sprintf("%04x-%d", rng.IntN(1<<16), len(l.groups))}
		fresh = true
		l.current[track] = e
		l.groups = append(l.groups, e)
	}
	return e, fresh
}

// call makes calls until ctx ends. Some have too little time to outlast a fault.
func (l *load) call(ctx context.Context, db *router.DB, track int, rng *rand.Rand) error {
	for l.pace.Wait(ctx) == nil {
		e, fresh := l.currentGroup(track, rng)
		limited, cancel := context.WithTimeout(ctx, time.Duration(1+rng.IntN(10))*500*time.Millisecond)
		if fresh && rng.IntN(4) > 0 && db.Split(limited, e.key(1+rng.IntN(groupKeys-1))) == nil {
			l.splits.Add(1)
		}
		kind := kinds[rng.IntN(len(kinds))]
		err := l.make(limited, &attempt{call: &call{kind: kind.name}, keyGroup: e, db: db, rng: rng}, kind.make)
		cancel()
		switch {
		case err == nil:
			l.done.Add(1)
			if kind.isTxn {
				l.transactions.Add(1)
			}
		case errors.Is(err, router.ErrUnknownOutcome):
			l.unknown.Add(1)
		case notDone(err):
			l.refused.Add(1)
		default:
			return fmt.Errorf("%s under %s: %w", kind.name, e.prefix, err)
		}
	}
	return nil
}

// notDone reports whether err is one that a fault may cause.
func notDone(err error) bool {
	return errors.Is(err, router.ErrUnavailable) || errors.Is(err, router.ErrConflict) || errors.Is(err, router.ErrTooOld) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

// make makes one call and records it. A call that is reported as not done is left out of the
// history, so that the check fails if anyone sees its writes.
func (l *load) make(ctx context.Context, a *attempt, do func(*attempt, context.Context) error) error {
	a.name = fmt.Sprint("v", l.names.Add(1))
	a.began = time.Since(l.began)
	err := do(a, ctx)
	a.ended = time.Since(l.began)
	a.unknown = errors.Is(err, router.ErrUnknownOutcome)
	if err == nil || a.unknown {
		a.record(a.call)
	}
	return err
}

// changeRanges splits, merges and transfers ranges under the callers, until ctx ends. A fault
// may stop any of it halfway, and the next recovery shows whether that left a range stuck.
func (l *load) changeRanges(ctx context.Context, db *router.DB, rng *rand.Rand, paused *atomic.Bool) {
	for sched.Sleep(ctx, sched.Real{}, time.Duration(rng.IntN(400))*time.Millisecond) {
		ranges, err := db.Ranges(ctx)
		if err != nil || paused.Load() {
			continue
		}
		e, _ := l.currentGroup(rng.IntN(tracks), rng)
		key, r := e.key(rng.IntN(groupKeys)), ranges[rng.IntN(len(ranges))]
		if len(ranges) <= maxRanges {
			for _, holder := range ranges {
				if string(holder.Start) <= string(key) {
					r = holder
				}
			}
		}
		switch choice := rng.IntN(3); {
		case choice == 0 || len(ranges) > maxRanges:
			if len(r.Start) > 0 && db.Merge(ctx, r.Start) == nil {
				l.merges.Add(1)
			}
		case choice == 1:
			if db.Split(ctx, key) == nil {
				l.splits.Add(1)
			}
		default:
			_ = db.Transfer(ctx, key, r.Replicas[rng.IntN(len(r.Replicas))])
		}
	}
}

// verify reads every key once more, and checks every history. The callers must have stopped.
func (l *load) verify(ctx context.Context, db *router.DB) error {
	return sched.Each(sched.Real{}, len(l.groups), 4, func(i int) error {
		a := &attempt{call: &call{kind: "last scan"}, keyGroup: l.groups[i], db: db, rng: rand.New(rand.NewPCG(0, uint64(i)))}
		if err := l.make(ctx, a, (*attempt).scan); err != nil {
			return fmt.Errorf("the last scan under %s: %w", a.prefix, err)
		}
		return a.check()
	})
}
