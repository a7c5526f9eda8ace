// Package readpool reads a node's data on tasks of its own, so that the Raft loop never
// waits for the disk.
//
// A [Read] belongs to the loop, which decodes it and binds it to a state of its range, until
// it is submitted to the [Pool].
package readpool

import (
	"github.com/shardd/shardd/rpc"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc"
	ranges "github.com/shardd/shardd/range"
	"github.com/shardd/shardd/store"
)

// Read is a request to read a user range.
type Read struct {
	*rpc.Call
	// Target locates the range that the caller wants.
	Target api.Target
	// Lock is set if the keys are to be locked first. They are then read only if none has changed since ReadTS.
	Lock *api.LockRequest

	// One of these is set, unless it is a get.
	keys       [][]byte
	scan       *api.ScanRequest
	validation *api.Validation
	// export is set together with scan, which has its span.
	export *api.ExportRequest

	// Bind sets the rest. The read sees the versions of that moment, whatever has been applied since.
	reader mvcc.Reader
	desc   *kv.Descriptor
	// scanSpan is the part of a scan that lies in the range and before its first lock.
	scanSpan kv.Span
	maxWrite kv.Timestamp
	epoch    apply.EpochMark
}

// Decode checks a call, and returns its read.
func Decode(call *rpc.Call) (*Read, error) {
	read := &Read{Call: call, Target: api.Target{Key: call.Key}}
	switch call.Op {
	case api.OpGetMany:
		for r := wire.NewReader(call.Body); r.More(); {
			key := r.Bytes()
			if err := kv.CheckKey(key); err != nil {
				return nil, err
			}
			read.keys = append(read.keys, key)
		}
		return read, nil
	case api.OpLock:
		return decodeLock(read)
	case api.OpScan:
		scan, err := api.DecodeScanRequest(call.Body)
		if err != nil {
			return nil, api.Malformed(err)
		}
		read.scan = &scan
		read.Target = scan.Target()
		return read, kv.CheckSpan(scan.Span)
	case api.OpExport:
		export, err := api.DecodeExportRequest(call.Body)
		if err != nil {
			return nil, api.Malformed(err)
		}
		read.export = &export
		read.scan = &api.ScanRequest{Span: export.Span}
		read.Target = read.scan.Target()
		return read, kv.CheckSpan(export.Span)
	case api.OpValidate:
		validation, err := api.DecodeValidation(call.Body)
		if err != nil {
			return nil, api.Malformed(err)
		}
		read.validation = &validation
		return read, nil
	default:
		return read, kv.CheckKey(call.Key)
	}
}

// Inside reports whether all the keys that the read names lie in span. A scan may go beyond it.
func (r *Read) Inside(span kv.Span) bool {
	for _, key := range r.keys {
		if !span.Contains(key) {
			return false
		}
	}
	return r.validation == nil || r.validation.Spans.Inside(span)
}

// CheckReadable refuses a read whose versions may have been collected.
func (r *Read) CheckReadable(m *ranges.Metadata) error {
	if r.validation != nil {
		return m.CheckReadable(r.validation.ReadTS)
	}
	return m.CheckReadable(r.ReadTS)
}

// Bind fixes the state that the read will see, and returns a lock that it cannot get past,
// if there is one. Local versions up to writtenBefore are known to be older than the read.
func (r *Read) Bind(state *ranges.State, writtenBefore kv.Timestamp, epoch apply.EpochMark) *mvcc.Lock {
	r.desc = state.Desc
	r.maxWrite = state.MaxWriteTS
	r.epoch = epoch
	r.reader = mvcc.Reader{At: state.MaxWriteTS, RangeTombstones: state.RangeTombstones, CacheGeneration: state.CacheGeneration, Aged: writtenBefore}
	if r.ReadTS == 0 {
		return r.blockingLock(state.Locks, kv.MaxTimestamp)
	}
	r.reader.At = r.ReadTS.Timestamp()
	return r.blockingLock(state.Locks, r.reader.At)
}

func (r *Read) blockingLock(locks mvcc.Locks, at kv.Timestamp) *mvcc.Lock {
	switch r.Op {
	case api.OpValidate:
		if r.validation.OneRange {
			return nil
		}
		return locks.Foreign(r.validation.Spans, at, r.validation.Txn)
	case api.OpLock:
		return r.prewrittenKey(locks)
	case api.OpScan, api.OpExport:
		return r.shortenScan(locks, at)
	case api.OpGetMany:
		for _, key := range r.keys {
			if lock := r.meet(locks.On(key), at); lock != nil {
				return lock
			}
		}
		return nil
	default:
		return r.meet(locks.On(r.Key), at)
	}
}

// meet returns the lock on a key that is to be read, if it blocks the read. A later lock may
// stand for a commit that has been acknowledged, and so supersedes what the read will find.
func (r *Read) meet(lock *mvcc.Lock, at kv.Timestamp) *mvcc.Lock {
	if lock.Blocks(at) {
		return lock
	}
	r.reader.Superseded = r.reader.Superseded || lock != nil
	return nil
}

// MarkSuperseded has a bound read say that its keys may have later writes.
func (r *Read) MarkSuperseded() { r.reader.Superseded = true }

// shortenScan has a scan stop short of its first lock, which it returns only if nothing comes before it.
func (r *Read) shortenScan(locks mvcc.Locks, at kv.Timestamp) *mvcc.Lock {
	r.scanSpan = r.scan.Span.Intersect(r.desc.Span)
	lock := locks.First(r.scanSpan, at, r.scan.Reverse)
	switch {
	case lock == nil:
		return nil
	case r.scan.Reverse:
		r.scanSpan.Start = kv.After(lock.Key)
	default:
		r.scanSpan.End = lock.Key
	}
	if r.scanSpan.Empty() {
		return lock
	}
	return nil
}

// stillHeld reports whether a view still has the versions that the read was bound to.
// A split, a removal or garbage collection may have taken them since.
func (r *Read) stillHeld(v *store.View) bool {
	m, ok := ranges.LoadMetadata(v, r.desc.ID)
	return ok && m.CheckServing(r.desc.Generation) == nil && !r.reader.At.Less(m.GCThreshold.MaxWriteTS) && r.CheckReadable(&m) == nil
}

func (r *Read) execute(v *mvcc.View) (response api.Response) {
	switch r.Op {
	case api.OpGetMany:
		response.Body = r.reader.GetMany(v, r.keys)
	case api.OpLock:
		response = r.readLocked(v)
	case api.OpScan:
		response.Body = r.reader.Scan(v, r.scanSpan, r.scan).Encode()
	case api.OpExport:
		response.Body = r.reader.Export(v, r.scanSpan, r.maxWrite, r.export).Encode()
	case api.OpValidate:
		response.Body = r.changedKey(v)
		if response.Body != nil {
			response.Code = api.Conflict
		}
	default:
		response.Body = r.reader.Get(v, r.Key)
		if response.Body == nil {
			response.Code = api.NotFound
		}
	}
	response.Recent = r.reader.Recent
	response.RecentAcrossRanges = r.reader.RecentAcrossRanges
	response.Superseded = r.reader.Superseded
	return response
}

// changedKey returns a key that fails the validation, if any does.
func (r *Read) changedKey(v *mvcc.View) []byte {
	if r.validation.OneRange {
		return r.reader.ChangedInTwoPhases(v, r.validation.Spans, r.validation.ReadTS)
	}
	return r.reader.Changed(v, r.validation.Spans, r.validation.ReadTS)
}
