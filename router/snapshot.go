package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// Snapshot is all keys as they were at one moment. It never conflicts, and makes no
// writer wait. It is safe for concurrent use.
type Snapshot struct {
	reader
	// covered is the ranges that it is a true cut of.
	covered kv.Spans
	closed  atomic.Bool
}

// Snapshot returns the keys as they are at some moment during the call, which takes
// two round trips to every range. The cluster keeps what the snapshot shows until it
// is closed, or unused for the reader-timeout setting, whatever becomes of ctx.
// For a few keys, View costs much less.
func (db *DB) Snapshot(ctx context.Context) (*Snapshot, error) {
	return db.snapshot(ctx, kv.Spans{{}})
}

// Close lets the snapshot's versions be collected.
func (s *Snapshot) Close() {
	s.closed.Store(true)
	s.lease.release()
}

func (s *Snapshot) usable(keys ...[]byte) error {
	if s.closed.Load() {
		return ErrDone
	}
	return cmp.Or(s.lease.use(), checkKeys(keys))
}

// Get is like DB.Get.
func (s *Snapshot) Get(ctx context.Context, key []byte) ([]byte, error) {
	if err := s.usable(key); err != nil {
		return nil, err
	}
	return s.get(ctx, key)
}

// GetMany is like DB.GetMany.
func (s *Snapshot) GetMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	if err := s.usable(keys...); err != nil {
		return nil, err
	}
	return s.getMany(ctx, keys)
}

// Scan is like DB.Scan.
func (s *Snapshot) Scan(ctx context.Context, from, to []byte, opts ...ScanOption) iter.Seq2[KeyValue, error] {
	return scanWith(from, to, opts, func(c cursor, yield func(KeyValue) bool) error {
		if err := s.usable(); err != nil {
			return err
		}
		return s.stream(ctx, &c, yield)
	})
}

// barrierFanOut is how many ranges a snapshot talks to at once. The sooner it is
// through, the fewer of them can change meanwhile.
const barrierFanOut = 512

var errBarrierFell = errors.New("a range changed while a snapshot was being taken")

// snapshot cuts the ranges of spans at one tick. Package node has the protocol.
func (db *DB) snapshot(ctx context.Context, spans kv.Spans) (*Snapshot, error) {
	ctx, cancel := db.bounded(ctx)
	defer cancel()
	for tries, lasting := 0, time.Second; ; tries++ {
		if _, err := db.oracle.recent(ctx); err != nil {
			return nil, err
		}
		began := db.tasks.Now()
		s, err := db.cut(ctx, spans, lasting)
		if !errors.Is(err, errBarrierFell) {
			return s, err
		}
		lasting = max(lasting, 2*db.tasks.Now().Sub(began))
		if !sched.Sleep(ctx, db.tasks, db.backoff(tries)) {
			return nil, &stalledError{ErrUnavailable, fmt.Sprintf("%v, %d times", err, tries+1), ctx.Err()}
		}
	}
}

func (db *DB) cut(ctx context.Context, spans kv.Spans, lasting time.Duration) (*Snapshot, error) {
	var (
		mu     sync.Mutex
		raised []api.Barrier
		tick   kv.OracleTS
	)
	q := api.RaiseRequest{ID: db.newID(), For: lasting}
	err := db.spreadBy(ctx, barrierFanOut, spans.Seek, func(part kv.Span) ([]byte, error) {
		b, err := Invoke(ctx, db, Target{Key: part.Start}, api.RaiseBarrier, q)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			raised = append(raised, b)
		}
		return b.Span.End, err
	})
	if err == nil {
		tick, err = db.oracle.tick(ctx)
	}
	if err != nil {
		db.chores.start(ctx, func(ctx context.Context) { _ = db.lower(ctx, raised, 0) })
		return nil, err
	}
	pinned := db.leases.readers.hold(tick)
	pinned.beginWait()
	defer pinned.endWait()
	if err := db.lower(ctx, raised, tick); err != nil {
		pinned.release()
		return nil, err
	}
	covered := make([]kv.Span, len(raised))
	for i, b := range raised {
		covered[i] = b.Span
	}
	return &Snapshot{reader: reader{db: db, at: tick, lease: pinned}, covered: kv.Union(covered)}, nil
}

func (db *DB) lower(ctx context.Context, raised []api.Barrier, floor kv.OracleTS) error {
	var fell atomic.Bool
	err := sched.Each(db.tasks, len(raised), barrierFanOut, func(i int) error {
		q := api.LowerRequest{Barrier: raised[i], ReadTS: floor}
		for key := q.Barrier.Span.Start; ; { // the range may have split
			if fell.Load() {
				q.ReadTS = 0
			}
			lowered, err := Invoke(ctx, db, Target{Key: key}, api.LowerBarrier, q)
			if !lowered.Held {
				fell.Store(true)
			}
			key = lowered.End
			if !lowered.Held || kv.CompareEnds(key, q.Barrier.Span.End) >= 0 {
				return err
			}
		}
	})
	if err == nil && fell.Load() {
		return errBarrierFell
	}
	return err
}
