package readpool

import (
	"fmt"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc"
)

func decodeLock(read *Read) (*Read, error) {
	q, err := api.DecodeLockRequest(read.Body)
	if err != nil {
		return nil, err
	}
	if read.Owner == 0 || (q.Kind == api.LockAndRead && read.ReadTS == 0) {
		return nil, fmt.Errorf("%w: a request for locks lacks its owner or its timestamp", kv.ErrInvalid)
	}
	read.Lock = &q
	read.keys = q.Keys
	return read, nil
}

// prewrittenKey returns a prewrite lock on one of the keys, however young it is.
func (r *Read) prewrittenKey(locks mvcc.Locks) *mvcc.Lock {
	for _, key := range r.keys {
		if lock := locks.On(key); lock.Blocks(kv.MaxTimestamp) {
			return lock
		}
	}
	return nil
}

// readLocked reads keys that have been locked, unless one is newer than the read.
func (r *Read) readLocked(v *mvcc.View) api.Response {
	present := r.reader
	present.At = r.maxWrite
	for _, key := range r.keys {
		if present.Changed(v, kv.Spans{kv.Point(key)}, r.ReadTS) != nil {
			return api.Response{Code: api.Conflict, Body: key}
		}
	}
	return api.Response{Body: r.reader.GetMany(v, r.keys)}
}
