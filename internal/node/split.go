package node

import (
	"bytes"
	"context"

	"github.com/shardd/shardd/internal/kv"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

// manualSplit waits while it makes, or marks as manual, a cut.
func (l *leader) manualSplit(ctx context.Context, q rpc.SplitRequest) (none rpc.None, err error) {
	if err := kv.CheckKey(q.Key); err != nil {
		return none, err
	}
	return none, l.split(ctx, q.Key, true)
}

func (l *leader) split(ctx context.Context, key []byte, manual bool) error {
	if err := l.splitting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.splitting.Release(1)
	s, err := l.confirm()
	if err != nil {
		return err
	}
	span := s.Desc.Span
	command := ranges.Split{Generation: s.Desc.Generation, Key: key, Manual: manual}
	switch {
	case !span.Contains(key):
		return ranges.ErrStale
	case !bytes.Equal(key, span.Start):
		if command.Right, err = invokeBriefly(ctx, l.env, rpc.NewRangeID, rpc.None{}); err != nil {
			return err
		}
		v := store.NewView(l.engine)
		command.LeftBytes = ranges.Measure(v, kv.Span{Start: span.Start, End: key})
		if err := v.Close(); l.fail(err) {
			return err
		}
	case s.Desc.Manual || !manual:
		return nil
	}
	if _, err = commit(l, command); err == nil && command.Right != 0 {
		l.log.Debug("split", "range", s.Desc.ID, "right", command.Right, "manual", manual)
	}
	return err
}
