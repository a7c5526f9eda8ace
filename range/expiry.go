package ranges

import (
	"bytes"
	"fmt"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	"github.com/shardd/shardd/store"
)

// A key expires by a logged delete, so no read and no replica looks at a clock:
//
//  1. The leader turns a write's time to live into a deadline, before it logs the write.
//  2. Applying it stores a version that is marked as expiring, and the key's deadline.
//     A Renew moves the deadline, and writes no version.
//  3. Once the deadline has come, the leader logs an Expire, which holds the time.
//  4. Applying that writes a tombstone, unless the log has a renewal or another write of
//     the key before it.
//
// Package expiry decides when step 3 is taken.

// lockedRetry is how much later the expiry of a locked key is tried again.
const lockedRetry = 200 * time.Millisecond

// put writes a version, which expires at a deadline unless that is zero.
func (w *write) put(key []byte, ver store.Version, deadline kv.WallTime) {
	if deadline != 0 && !ver.Tombstone {
		ver.Expires = true
		w.setDeadline(key, deadline)
	}
	w.batch.put(w.state, key, ver)
}

func (w *write) setDeadline(key []byte, deadline kv.WallTime) {
	w.batch.data.SetDeadline(key, deadline)
	w.remind(key, deadline)
}

// remind tells the leader when to try to expire a key.
func (w *write) remind(key []byte, at kv.WallTime) {
	if w.wantResults {
		w.outcome.Deadlines = append(w.outcome.Deadlines, kv.KeyDeadline{Key: key, Deadline: at})
	}
}

// expiring reports whether a key has a value, and whether that expires.
func (w *write) expiring(key []byte) (exists, expires bool) {
	return w.batch.data.Expiring(w.state.CacheGeneration, w.state.RangeTombstones, key)
}

// renew moves the deadline of w.Key, which must hold w.Old if that is set.
func (w *write) renew() Result {
	if w.state.Locks.On(w.Key) != nil {
		return keyResult(api.Busy, w.Key)
	}
	exists, expires := w.expiring(w.Key)
	switch {
	case !exists:
		return Result{Code: api.NotFound}
	case w.Old != nil && (!expires || !bytes.Equal(w.currentValue(w.Key), w.Old)):
		return Result{Code: api.Mismatch}
	case !expires:
		return errorResult(fmt.Errorf("%w: key %s has no TTL to renew; write it with one", kv.ErrInvalid, kv.Quote(w.Key)))
	}
	w.setDeadline(w.Key, w.Expiry.Deadline())
	w.state.MaxWriteTS = w.ts // so that an incremental backup does not skip the range
	return Result{}
}

// expire deletes those of the keys in w.Value that lie in this range and are due.
func (w *write) expire() Result {
	// Deadlines and versions lie apart, and the engine is much quicker to read on in one place.
	var found []kv.KeyDeadline
	for r := wire.NewReader(w.Value); r.More(); {
		if key := r.Bytes(); len(key) > 0 && w.state.Desc.Span.Contains(key) {
			found = append(found, kv.KeyDeadline{Key: key, Deadline: w.batch.data.Deadline(key)})
		}
	}
	for _, d := range found {
		w.expireKey(d.Key, d.Deadline, w.Expiry.Deadline())
	}
	return Result{}
}

func (w *write) expireKey(key []byte, deadline, now kv.WallTime) {
	data := &w.batch.data
	switch {
	case deadline == 0:
	case now < deadline && mvcc.AnyExpires(data.Versions(key)):
		w.remind(key, deadline)
	case w.state.Locks.On(key) != nil:
		w.remind(key, now.Add(lockedRetry))
	default:
		data.SetDeadline(key, 0)
		if _, expires := w.expiring(key); expires {
			w.batch.put(w.state, key, w.newVersion(nil))
		}
	}
}
