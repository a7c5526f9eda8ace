package node

import (
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// A sweep reads the whole range, so it waits until a third may be garbage, or else
// for this many times the history setting.
const lazyHistories = 120

// Reading a range below this size again, in a later term, costs less than logging
// that it has no garbage.
const smallRange = 64 << 10

// collector decides when a leader collects garbage. Package ranges has the protocol.
type collector struct {
	mark ranges.AgeMark // zero until there is reason to take one
	// since is when the mark was taken or, without one, when there came to be garbage.
	since time.Time
	// doomed is a stamp soon to be swept. A retry could not rely on a route that old.
	doomed kv.Timestamp
	// spotless is the range's stamp when it was last found to have no garbage.
	spotless kv.Timestamp
	busy     bool
}

func (c *collector) tend(l *leader, now time.Time, history time.Duration, sw *sweeper) {
	s := &l.replica.state
	switch age := now.Sub(c.since); {
	case c.busy || s.Frozen:
	case c.mark.OracleTS != 0 && age >= history:
		c.begin(l, sw, c.mark, func(err error) { c.swept(l, history, err) })
	case s.SizeEstimated:
		c.begin(l, sw, ranges.AgeMark{}, func(error) {}) // after a failure it is still guessed
	case c.mark.OracleTS != 0:
		if age >= history/4 {
			c.doomed = c.mark.MaxWriteTS
		}
	case (s.GarbageBytes == 0 || s.MaxWriteTS == c.spotless) && s.RangeTombstones.Len() == 0:
		c.since = time.Time{}
	case c.since.IsZero():
		c.since = now
	case l.marks.asking == 0 && (3*s.GarbageBytes >= s.Bytes || len(l.replica.group.FullMembers()) > 0 || s.RangeTombstones.Len() > 0 || age/lazyHistories >= history):
		l.marks.take(l, func(mark ranges.AgeMark, err error) {
			if err == nil {
				c.mark, c.since = mark, l.tasks.Now()
			}
		})
	}
}

// begin queues a sweep. Two at once would both correct the range's size.
func (c *collector) begin(l *leader, sw *sweeper, mark ranges.AgeMark, done func(error)) {
	c.busy = true
	generation := l.replica.state.Desc.Generation
	sw.jobs.Push(func() {
		err := sw.sweep(l, generation, mark)
		l.host.Do(func() {
			c.busy = false
			done(err)
		})
	}, 0)
}

func (c *collector) swept(l *leader, history time.Duration, err error) {
	c.since = l.tasks.Now()
	if err == nil {
		c.mark = ranges.AgeMark{}
	} else { // keep the mark, and try again soon
		c.since = c.since.Add(-history * 7 / 8)
	}
}

// sweeper sweeps a node's ranges, one at a time.
type sweeper struct {
	jobs     *sched.Queue[func()]
	oldest   kv.OracleTS // of the pinned readers
	oldestAt time.Time
}

func (sw *sweeper) sweep(l *leader, generation kv.Generation, mark ranges.AgeMark) (err error) {
	if now := l.tasks.Now(); mark.OracleTS != 0 && now.Sub(sw.oldestAt) > janitorRound {
		sw.oldest, _ = invokeBriefly(l.tasks.Context(), l.env, api.OldestProtected, api.None{}) // zero if not known
		sw.oldestAt = now
	}
	if sw.oldest < mark.OracleTS {
		return errPinned
	}
	if _, err := l.state(); err != nil {
		return err
	}
	v := store.NewView(l.engine)
	defer func() { l.fail(v.Close()) }()
	s, ok := ranges.Load(v, l.replica.id)
	if !ok || s.Desc.Generation != generation {
		return ranges.ErrStale
	}
	return ranges.FindGarbage(v, &s, mark, func(c ranges.GC) error {
		if s.Bytes < smallRange && !s.SizeEstimated && s.RangeTombstones.Len() == 0 && c.Freed == 0 && c.Bytes == 0 && s.GarbageBytes+c.GarbageBytes == 0 {
			l.host.Do(func() { l.collector.spotless = s.MaxWriteTS })
			return nil
		}
		_, err := commit(l, c)
		if err == nil && c.Freed > 0 {
			l.log.Debug("garbage collected", "range", s.Desc.ID, "bytes", c.Freed)
		}
		return err
	})
}
