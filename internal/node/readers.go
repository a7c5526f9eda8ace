package node

import (
	"errors"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
)

const (
	readerCount = 8 // enough to overlap waits for the disk
	// readsPerView is how many reads one reader is given before the next is woken.
	readsPerView  = 128
	smallResponse = 4 << 10
)

var errCongested = errors.New("it has too many responses that clients have yet to take")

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
	leader     *leader
	keys       [][]byte
	scan       *api.ScanRequest
	validation *api.Validation

	// As the loop saw things, once the read had nothing more to wait for. It reads
	// the versions of that moment, whatever has been applied since.
	mvcc.Reader
	desc   *kv.Descriptor
	within kv.Span // what a scan may cover
	epoch  apply.EpochMark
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

// admit runs on the loop. A read at a tick raises the floor, so nothing more is
// stamped beneath it in this term; confirming leadership afterwards means that
// any later term starts above it.
func (rs *readers) admit(q *request) (err error) {
	rd := &read{request: *q}
	if err := rd.decode(); err != nil {
		return err
	}
	q.where = rd.where
	if rd.leader, err = rs.table.leaderFor(q); err != nil {
		return err
	}
	l := rd.leader
	if !rd.inside(l.replica.state.Desc.Span) {
		return ranges.ErrStale
	}
	l.meter.count(rd.where.Key)
	l.writes.raise(q.ReadTS)
	l.replica.group.ReadIndex(func(ok bool) {
		switch {
		case !ok:
			rs.table.refuse(rd.request, errNotLeader)
		case l.writes.clear(rd.request.ReadTS):
			rs.release(rd)
		default:
			l.writes.whenClear(rd.request.ReadTS, func() { rs.release(rd) })
		}
	})
	return nil
}

func (rd *read) decode() error {
	switch rd.Op {
	case api.OpGetMany:
		r := wire.NewReader(rd.Body)
		for r.More() {
			key := r.Bytes()
			if err := kv.CheckKey(key); err != nil {
				return err
			}
			rd.keys = append(rd.keys, key)
		}
		return nil
	case api.OpScan:
		q, err := api.DecodeScanRequest(rd.Body)
		if err != nil {
			return malformed(err)
		}
		rd.scan, rd.where = &q, q.Target()
		return kv.CheckSpan(q.Span)
	case api.OpValidate:
		v, err := api.DecodeValidation(rd.Body)
		if err != nil {
			return malformed(err)
		}
		rd.validation = &v
		return nil
	default:
		return kv.CheckKey(rd.Key)
	}
}

func (rd *read) inside(span kv.Span) bool {
	for _, key := range rd.keys {
		if !span.Contains(key) {
			return false
		}
	}
	return rd.validation == nil || rd.validation.Spans.Inside(span)
}

// readable refuses a read whose versions may have been collected.
func (rd *read) readable(s *ranges.Metadata) error {
	if rd.validation != nil {
		return s.CheckReadable(rd.validation.ReadTS)
	}
	return s.CheckReadable(rd.request.ReadTS)
}

// release gives a confirmed read to the pool, unless a lock is in its way.
func (rs *readers) release(rd *read) {
	l, tick := rd.leader, rd.request.ReadTS
	s := &l.replica.state
	err := l.check(&rd.request) // the range may have changed during the wait
	if err == nil {
		err = rd.readable(&s.Metadata)
	}
	if err != nil {
		rs.table.refuse(rd.request, err)
		return
	}
	rd.Reader, rd.desc = mvcc.Reader{At: s.MaxWriteTS, RangeTombstones: s.RangeTombstones, CacheGeneration: s.CacheGeneration, Aged: kv.MaxTimestamp}, s.Desc
	horizon := kv.MaxTimestamp
	if tick != 0 {
		horizon = tick.Timestamp()
		rd.At, rd.Aged = horizon, l.marks.aged(tick)
	}
	switch lock := rd.obstacle(s.Locks, horizon); {
	case lock == nil:
		rd.epoch = rs.machine.Epoch.Mark()
		rs.served++
		rs.queues[rs.served/readsPerView%len(rs.queues)].Push(rd, 0)
	case rd.validation != nil:
		rd.Reply(api.Response{Code: api.Conflict, Body: lock.Key})
	case rd.keys != nil && tick == 0: // the keys might never all be free at once
		rd.Reply(api.Response{Code: api.Blocked, Body: lock.Key})
	default:
		l.lockWaits.add(lockWait{rd.Call, lock, func() { rs.release(rd) }})
	}
}

// obstacle returns a lock that the read cannot get past. A scan stops short of its first.
func (rd *read) obstacle(locks mvcc.Locks, at kv.Timestamp) *mvcc.Lock {
	switch rd.Op {
	case api.OpValidate:
		return locks.Foreign(rd.validation.Spans, at, rd.validation.Txn)
	case api.OpScan:
		rd.within = rd.scan.Span.Intersect(rd.desc.Span)
		lock := locks.First(rd.within, at, rd.scan.Reverse)
		if lock != nil && rd.scan.Reverse {
			rd.within.Start = kv.After(lock.Key)
		} else if lock != nil {
			rd.within.End = lock.Key
		}
		if rd.within.Empty() {
			return lock
		}
	case api.OpGetMany:
		for _, key := range rd.keys {
			if lock := locks.On(key); lock.Blocks(at) {
				return lock
			}
		}
	default:
		if lock := locks.On(rd.Key); lock.Blocks(at) {
			return lock
		}
	}
	return nil
}

func (rs *readers) serve(reads []*read) error {
	v := rs.machine.NewView()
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

func (rs *readers) read(v *mvcc.View, rd *read) (response api.Response, err error) {
	if rd.Congested(0) {
		return response, errCongested
	}
	// The view must hold the versions that the loop saw: they may be gone.
	if !rs.machine.Epoch.Holds(rd.epoch) {
		s, ok := ranges.LoadMetadata(v.View, rd.desc.ID)
		if !ok || s.CheckServing(rd.desc.Generation) != nil || rd.At.Less(s.GCThreshold.MaxWriteTS) || rd.readable(&s) != nil {
			return response, ranges.ErrStale
		}
	}
	switch rd.Op {
	case api.OpGetMany:
		response.Body = rd.GetMany(v, rd.keys)
	case api.OpScan:
		response.Body = rd.Scan(v, rd.within, rd.scan).Encode()
	case api.OpValidate:
		response.Body = rd.Changed(v, rd.validation.Spans, rd.validation.ReadTS)
		if response.Body != nil {
			response.Code = api.Conflict
		}
	default:
		response.Body = rd.Get(v, rd.Key)
		if response.Body == nil {
			response.Code = api.NotFound
		}
	}
	if size := len(response.Body); size > smallResponse && rd.Congested(size) {
		return api.Response{}, errCongested
	}
	response.Recent = rd.Recent
	return response, nil
}
