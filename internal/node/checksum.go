package node

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/rpc"
)

// digestPatience is how long a replica may take to reach a Checksum's index.
const digestPatience = 10 * time.Second

// digest is a replica's answer to a Checksum. It belongs to the loop.
type digest struct {
	index kv.Index
	sum   *rpc.ReplicaDigest // nil while it is being worked out
}

func (l *leader) checksum(context.Context, rpc.None) (rpc.ChecksumStarted, error) {
	e, err := commit(l, ranges.Checksum{})
	if err != nil {
		return rpc.ChecksumStarted{}, err
	}
	return rpc.ChecksumStarted{Desc: e.State.Desc, Index: e.State.Applied.Index}, nil
}

// audit runs on the apply stage, so the view is closed even if the loop has stopped.
func (s *server) audit(e *ranges.Effect) {
	id, view, d := e.Range, e.Audit, &digest{index: e.State.Applied.Index}
	s.host.Do(func() { s.table.byID[id].digest = d })
	s.tasks.Go(func() {
		sum, err := ranges.Digest(view, id, s.tasks.Context().Err)
		if !s.fail(view.Close()) && !s.fail(err) {
			s.host.Do(func() { d.sum = &sum })
		}
	})
}

func (s *server) digest(ctx context.Context, q rpc.DigestRequest) (none rpc.ReplicaDigest, err error) {
	giveUp := s.tasks.Now().Add(digestPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		sum, err := onLoop(s.env, func() (*rpc.ReplicaDigest, error) {
			r := s.table.byID[q.Range]
			switch {
			case r != nil && r.digest != nil && r.digest.index == q.Index:
				return r.digest.sum, nil
			case r != nil && r.state.Applied.Index >= q.Index:
				return nil, fmt.Errorf("its replica passed index %d without a digest", q.Index)
			case s.tasks.Now().After(giveUp):
				return nil, fmt.Errorf("its replica has not reached index %d", q.Index)
			default:
				return nil, nil
			}
		})
		if sum != nil {
			return *sum, nil
		}
		if err != nil || !sched.Sleep(ctx, s.tasks, pause) {
			return none, cmp.Or(err, errStopped)
		}
	}
}
