package replica

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/replica/readpool"
	ranges "github.com/shardd/shardd/range"
)

// readPath decides when a read may run, and on which state:
//
//  1. A read at a timestamp raises the leader's max timestamp, so nothing more is written
//     beneath it in this term.
//  2. ReadIndex or the caller's witnesses confirm the leadership, so any later term starts above
//     that timestamp.
//  3. The read waits for the proposals that it could see, and for any lock in its way.
//  4. The pool reads the versions that the loop knew of at that moment.
type readPath struct {
	refuser *refuser
	epoch   *apply.Epoch
	pool    *readpool.Pool
}

// start takes over answering a read, or says why not.
func (p *readPath) start(l *leader, read *readpool.Read) error {
	if !read.Inside(l.state.Desc.Span) {
		return ranges.ErrStale
	}
	l.load.count(read.Target.Key)
	l.writes.timestamps.observe(read.ReadTS)
	l.confirmFor(read.Call, func(err error) {
		switch {
		case err != nil:
			p.refuse(read, err)
		case l.writes.readMustWait(read.ReadTS):
			l.writes.afterVisibleWrites(read.ReadTS, func() { p.submit(l, read) })
		default:
			p.submit(l, read)
		}
	})
	return nil
}

// submit gives a confirmed read to the pool, unless a lock is in its way.
func (p *readPath) submit(l *leader, read *readpool.Read) {
	err := l.check(&request{read.Call, read.Target}) // the range may have changed during the wait
	if err == nil {
		err = read.CheckReadable(&l.state.Metadata)
	}
	if err != nil {
		p.refuse(read, err)
		return
	}
	writtenBefore := kv.MaxTimestamp
	if read.ReadTS != 0 {
		writtenBefore = l.writes.marks.writtenBefore(read.ReadTS)
	}
	switch lock := read.Bind(&l.state, writtenBefore, p.epoch.Mark()); {
	case lock == nil:
		if l.writes.readMustWait(0) { // a snapshot may have seen a write that has yet to apply
			read.MarkSuperseded()
		}
		p.pool.Submit(read)
	case read.Op == api.OpValidate:
		read.Reply(api.Response{Code: api.Conflict, Body: lock.Key})
	case read.Op == api.OpGetMany && read.ReadTS == 0: // its keys might never all be free at once
		read.Reply(api.Response{Code: api.Blocked, Body: lock.Key})
	default:
		l.awaitLock(read.Call, lock, func() { p.submit(l, read) })
	}
}

func (p *readPath) refuse(read *readpool.Read, err error) {
	p.refuser.refuse(request{read.Call, read.Target}, err)
}
