package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/replicastore"
	"github.com/shardd/shardd/store"
)

const (
	// digestWait is how long a request for a digest waits before it says how far the replica is.
	digestWait = 500 * time.Millisecond
	// keptDigests lets comparisons of one range overlap.
	keptDigests = 4
)

// digest is a replica's answer to a Checksum. It belongs to the loop.
type digest struct {
	index    kv.Index
	response api.DigestResponse
	// of is the replica that was read. One that has been rebuilt since is another.
	of *replica
}

// digests is a replica's latest answers, oldest first.
type digests []*digest

func (ds digests) with(d *digest) digests { return append(ds[max(0, len(ds)+1-keptDigests):], d) }

func (ds digests) at(index kv.Index) *digest {
	for _, d := range ds {
		if d.index == index {
			return d
		}
	}
	return nil
}

// audit runs on the apply stage, so the view is closed even if the loop has stopped.
// A damaged file is an answer like any other: the comparison decides what becomes of it.
func (s *server) audit(e *apply.Effect) {
	id, view := e.Range, e.ChecksumView
	d := &digest{index: e.State.Applied.Index, response: api.DigestResponse{State: api.DigestRunning}}
	s.host.Do(func() {
		d.of = s.table.byID[id]
		d.of.digests = d.of.digests.with(d)
	})
	s.tasks.Go(func() {
		sum, err := replicastore.Digest(view, id, s.tasks.Context().Err)
		err = cmp.Or(view.Close(), err)
		response := api.DigestResponse{Digest: sum}
		if errors.Is(err, store.ErrDamaged) {
			response = api.DigestResponse{Damage: err.Error()}
		} else if s.fail(err) {
			return
		}
		s.host.Do(func() { d.response = response })
	})
}

func (s *server) digest(ctx context.Context, q api.DigestRequest) (api.DigestResponse, error) {
	answerBy := s.tasks.Now().Add(digestWait)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		response, err := onLoop(s.env, func() (api.DigestResponse, error) { return s.table.digest(q) })
		if err != nil || response.State == api.DigestDone || s.tasks.Now().After(answerBy) {
			return response, err
		}
		if !sched.Sleep(ctx, s.tasks, pause) {
			return response, errStopped
		}
	}
}

func (t *table) digest(q api.DigestRequest) (api.DigestResponse, error) {
	behind := api.DigestResponse{State: api.DigestBehind}
	r := t.byID[q.Range]
	if r == nil {
		return behind, nil
	}
	switch d := r.digests.at(q.Index); {
	case d != nil:
		return d.response, nil
	case r.quarantine != nil:
		return behind, errQuarantined
	case r.state.Applied.Index >= q.Index:
		return behind, fmt.Errorf("its replica passed index %d without a digest", q.Index)
	default:
		return behind, nil
	}
}
