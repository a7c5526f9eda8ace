package node

import (
	"errors"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/sched"
	"github.com/shardd/shardd/internal/wire"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/router"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

const (
	readerCount = 8 // enough to overlap waits for the disk
	// readsPerView is how many reads one reader is given before the next is woken.
	readsPerView = 128
)

var errCongested = errors.New("the client is not taking its responses")

// readers serves reads. The loop confirms leadership for them, and then a pool of
// tasks reads the engine, many reads to a view.
type readers struct {
	*env
	table  *table
	queues []*sched.Queue[*read]
	served int
}

type read struct {
	request
	keys [][]byte
	scan *rpc.ScanRequest

	// As the loop saw things, once leadership was confirmed.
	desc  *kv.Descriptor
	epoch ranges.EpochMark
}

func newReaders(e *env, t *table) *readers {
	rs := &readers{env: e, table: t}
	for range readerCount {
		q := sched.NewQueue[*read](e.tasks)
		rs.queues = append(rs.queues, q)
		e.tasks.Go(func() {
			for ctx := e.tasks.Context(); ctx.Err() == nil; {
				if reads := q.Take(ctx, sched.Forever); len(reads) > 0 {
					e.fail(rs.serve(reads))
				}
			}
		})
	}
	return rs
}

// admit runs on the loop.
func (rs *readers) admit(q *request) error {
	rd := &read{request: *q}
	if err := rd.decode(); err != nil {
		return err
	}
	q.where = rd.where
	l, err := rs.table.leaderFor(q)
	if err != nil {
		return err
	}
	for _, key := range rd.keys {
		if !l.replica.state.Desc.Span.Contains(key) {
			return ranges.ErrStale
		}
	}
	l.replica.group.Confirm(func(ok bool) {
		err := errNotLeader
		if ok {
			err = l.check(&rd.request) // the range may have split during the wait
		}
		if err != nil {
			rs.table.refuse(rd.request, err)
			return
		}
		rd.desc, rd.epoch = l.replica.state.Desc, rs.machine.Epoch.Mark()
		rs.served++
		rs.queues[rs.served/readsPerView%len(rs.queues)].Push(rd, 0)
	})
	return nil
}

func (rd *read) decode() error {
	switch rd.Op {
	case rpc.OpGetMany:
		r := wire.NewReader(rd.Body)
		for r.More() {
			key := r.Bytes()
			if err := kv.CheckKey(key); err != nil {
				return err
			}
			rd.keys = append(rd.keys, key)
		}
		return nil
	case rpc.OpScan:
		rd.scan = &rpc.ScanRequest{}
		if err := wire.Unmarshal(rd.Body, rd.scan); err != nil {
			return malformed(err)
		}
		rd.where = router.ScanTarget(rd.scan)
		return kv.CheckSpan(rd.scan.Span)
	default:
		return kv.CheckKey(rd.Key)
	}
}

func (rs *readers) serve(reads []*read) error {
	v := store.NewView(rs.engine)
	for _, rd := range reads {
		response, err := rs.read(v, rd)
		if v.Err() != nil {
			break
		}
		if err != nil {
			rs.host.Do(func() { rs.table.refuse(rd.request, err) })
		} else {
			rd.Reply(response)
		}
	}
	return v.Close()
}

func (rs *readers) read(v *store.View, rd *read) (rpc.Response, error) {
	if rd.Congested() {
		return rpc.Response{}, errCongested
	}
	// The view must hold the range that the loop checked: its data may be gone.
	if !rs.machine.Epoch.Holds(rd.epoch) {
		if shape, ok := ranges.LoadShape(v, rd.desc.ID); !ok || shape.Desc.Generation != rd.desc.Generation {
			return rpc.Response{}, ranges.ErrStale
		}
	}
	switch rd.Op {
	case rpc.OpGetMany:
		return rpc.Response{Body: ranges.GetMany(v, rd.keys)}, nil
	case rpc.OpScan:
		return rpc.Response{Body: ranges.Scan(v, rd.desc.Span, *rd.scan).Encode()}, nil
	default:
		if value := ranges.Get(v, rd.Key); value != nil {
			return rpc.Response{Body: value}, nil
		}
		return rpc.Response{Code: rpc.NotFound}, nil
	}
}
