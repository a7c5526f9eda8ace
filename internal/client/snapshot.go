package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

// A range gives plain writes timestamps of its own, which do not follow real time across
// ranges. So a read timestamp alone need not show a state that ever existed. A snapshot does:
//
//  1. It raises a barrier in every range. From then on plain writes there take their
//     timestamps from the oracle.
//  2. It gets its read timestamp from the oracle.
//  3. It lowers the barriers, and each range says whether its own held throughout. If one
//     did not, the snapshot is taken again.

// barrierFanOut is how many ranges a snapshot talks to at once. The sooner it is
// through, the fewer of them can change meanwhile.
const barrierFanOut = 512

// maxBarrierSpanBytes bounds the list of keys that every range is sent. For more, one span covers them all.
const maxBarrierSpanBytes = 16 << 10

var errBarrierBroken = errors.New("a range changed while a snapshot was being taken")

// Snapshot is a timestamp at which some keys show a state that really existed. Every later
// write of them has a higher one.
type Snapshot struct {
	ReadTS kv.OracleTS
	// Protection keeps the versions, and must be released.
	Protection *Protection
	// Covered is those keys.
	Covered kv.Spans
}

// TakeSnapshot returns a snapshot that covers spans.
func TakeSnapshot(ctx context.Context, c *Client, spans kv.Spans) (*Snapshot, error) {
	ctx, cancel := c.WithDefaultTimeout(ctx)
	defer cancel()
	lasting := time.Second // how long ranges keep a barrier that nobody lowers
	for tries := 0; ; tries++ {
		if _, err := c.Oracle.Recent(ctx); err != nil {
			return nil, err
		}
		began := c.Tasks.Now()
		s, err := trySnapshot(ctx, c, spans, lasting)
		if !errors.Is(err, errBarrierBroken) {
			return s, err
		}
		lasting = max(lasting, 2*c.Tasks.Now().Sub(began))
		if !sched.Sleep(ctx, c.Tasks, c.Backoff(tries)) {
			return nil, Unavailable(fmt.Sprintf("%v, %d times", err, tries+1), ctx.Err())
		}
	}
}

// trySnapshot runs the protocol once.
func trySnapshot(ctx context.Context, c *Client, spans kv.Spans, lasting time.Duration) (*Snapshot, error) {
	var (
		mu     sync.Mutex
		raised []api.Barrier
		readTS kv.OracleTS
	)
	q := api.RaiseRequest{ID: c.NewRequestID(), For: lasting, Spans: spans.Append(nil)}
	if len(q.Spans) > maxBarrierSpanBytes {
		q.Spans = kv.Spans{spans.Hull()}.Append(nil)
	}
	err := c.FanOutWide(ctx, barrierFanOut, spans.Seek, func(part kv.Span) ([]byte, error) {
		b, err := Invoke(ctx, c, api.Target{Key: part.Start}, api.RaiseBarrier, q)
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			raised = append(raised, b)
		}
		return b.Span.End, err
	})
	if err == nil {
		readTS, err = c.Oracle.Next(ctx)
	}
	if err != nil {
		c.Cleanup.Start(ctx, func(ctx context.Context) { _ = lowerBarriers(ctx, c, raised, 0) })
		return nil, err
	}
	protection := c.Protections.Protect(readTS)
	protection.BeginCall()
	defer protection.EndCall()
	if err := lowerBarriers(ctx, c, raised, readTS); err != nil {
		protection.Release()
		return nil, err
	}
	return &Snapshot{ReadTS: readTS, Protection: protection, Covered: spans}, nil
}

// lowerBarriers ends barriers, and has their ranges put later writes above readTS. A zero
// readTS abandons the snapshot.
func lowerBarriers(ctx context.Context, c *Client, raised []api.Barrier, readTS kv.OracleTS) error {
	var broken atomic.Bool
	err := sched.Each(c.Tasks, len(raised), barrierFanOut, func(i int) error {
		q := api.LowerRequest{Barrier: raised[i], ReadTS: readTS}
		for key := q.Barrier.Span.Start; ; { // the range may have split
			if broken.Load() {
				q.ReadTS = 0
			}
			lowered, err := Invoke(ctx, c, api.Target{Key: key}, api.LowerBarrier, q)
			if !lowered.Held {
				broken.Store(true)
			}
			key = lowered.End
			if !lowered.Held || kv.CompareEnds(key, q.Barrier.Span.End) >= 0 {
				return err
			}
		}
	})
	if err == nil && broken.Load() {
		return errBarrierBroken
	}
	return err
}
