package node

import (
	"bytes"
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/settings"
	"github.com/shardd/shardd/internal/client"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

const byUser = "asked for by a user"

// chooser picks a cut, or reports that there is none to make.
type chooser func(*store.View, *ranges.State) (ranges.SplitPoint, bool)

func cutAt(key []byte) chooser {
	return func(v *store.View, s *ranges.State) (cut ranges.SplitPoint, ok bool) {
		span := s.Desc.Span
		cut.Key = key
		if !bytes.Equal(key, span.Start) && span.Contains(key) {
			cut.LeftBytes = mvcc.Measure(v, kv.Span{Start: span.Start, End: key})
		}
		return cut, true
	}
}

// manualSplit waits while it makes, or marks as manual, a cut.
func (l *leader) manualSplit(ctx context.Context, q api.SplitRequest) (none api.None, err error) {
	if err := kv.CheckKey(q.Key); err != nil {
		return none, err
	}
	l.host.Do(func() { l.countReshape(1) })
	return none, l.reshape(ctx, func(s *ranges.State) error { return l.split(ctx, s, cutAt(q.Key), byUser) })
}

// tendSplit queues a split if the range is too large or too busy.
func (l *leader) tendSplit(set *settings.Settings, jobs *sched.Queue[func()]) {
	r := l.replica
	if !set.AutoSplit || l.reshapes > 0 || l.target != nil || r.state.Frozen {
		return
	}
	var (
		choose chooser
		reason string
	)
	if key := l.meter.cut(); key != nil {
		choose, reason = cutAt(key), fmt.Sprintf("busy with %.0f requests a second", l.meter.rate)
	} else if size := r.state.Bytes; size > set.RangeMaxBytes && size > r.indivisible*5/4 && !r.state.SizeEstimated {
		reason = "grown to " + humanize.IBytes(uint64(size))
		choose = func(v *store.View, s *ranges.State) (cut ranges.SplitPoint, ok bool) {
			if s.Bytes > set.RangeMaxBytes && !s.SizeEstimated {
				if cut, ok = ranges.FindSplitKey(v, s, set.RangeMaxBytes); !ok {
					l.host.Do(func() { r.indivisible = size })
				}
			}
			return cut, ok
		}
	} else {
		r.indivisible = min(r.indivisible, size)
		return
	}
	l.countReshape(1)
	jobs.Push(func() {
		ctx := l.tasks.Context()
		_ = l.reshape(ctx, func(s *ranges.State) error { return l.split(ctx, s, choose, reason) }) // the janitor will be back
	}, 0)
}

func (l *leader) countReshape(n int) {
	l.reshapes += n
	l.replica.touch()
}

// reshape waits for a counted split or merge to have its turn, and then runs it.
func (l *leader) reshape(ctx context.Context, do func(*ranges.State) error) error {
	defer l.host.Do(func() { l.countReshape(-1) })
	if err := l.reshaping.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.reshaping.Release(1)
	s, err := l.confirm()
	if err != nil {
		return err
	}
	if s.Frozen {
		return ranges.ErrMerging
	}
	return do(&s)
}

func (l *leader) split(ctx context.Context, s *ranges.State, choose chooser, reason string) (err error) {
	v := store.NewView(l.engine)
	cut, ok := choose(v, s)
	if err := v.Close(); l.fail(err) || !ok {
		return err
	}
	command := ranges.Split{Generation: s.Desc.Generation, Key: cut.Key, LeftBytes: cut.LeftBytes, Manual: reason == byUser, Measured: s.Applied.Index}
	switch span := s.Desc.Span; {
	case !span.Contains(cut.Key):
		return ranges.ErrStale
	case !bytes.Equal(cut.Key, span.Start):
		if command.Right, err = client.Invoke(ctx, l.db, systemRange, api.NewRangeID, api.None{}); err != nil {
			return err
		}
	case s.Desc.Manual || !command.Manual:
		return nil
	}
	if _, err = commit(l, command); err == nil && command.Right != 0 {
		l.host.Do(func() { l.meter.halved(l.tasks.Now()) })
		l.log.Info("range split", "range", s.Desc.ID, "right", command.Right, "reason", reason)
		l.note(api.Event{Kind: api.EventSplit, Range: s.Desc.ID, Other: command.Right, Key: kv.Quote(cut.Key), Reason: reason})
	}
	return err
}
