package mvcc

import (
	"bytes"
	"sync"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

const (
	// pageBytes is the size at which a page is full. A page holds at least one pair.
	pageBytes = 256 << 10
	// pageKeys bounds the work of a page that finds mostly tombstones.
	pageKeys = 16 << 10
)

// Reader reads a range as it was at one timestamp, on one goroutine. The caller must
// ensure that no lock or proposal can still add a version below that timestamp.
type Reader struct {
	At              kv.Timestamp
	RangeTombstones RangeTombstones
	CacheGeneration rowcache.Generation
	// Aged is a bound on the timestamps that range leaders assign themselves: every such
	// write up to Aged is known to have happened before the oracle handed out At.
	Aged kv.Timestamp
	// Recent is an output. It is set once the reader has seen such a write above Aged,
	// which may have happened after At was handed out.
	Recent bool
	// RecentAcrossRanges is an output. It is set if such a write may be of an async commit, whose
	// moment need not be its place in this range's log.
	RecentAcrossRanges bool
	// Superseded is an output. It is set once a get has passed over a later write of its key.
	Superseded bool
}

// visibleValue returns a version's value, or nil if the version is a tombstone or a range
// tombstone hides it.
func (r *Reader) visibleValue(key []byte, ver *store.Version) []byte {
	if r.RangeTombstones.Len() > 0 {
		deletedAt := r.RangeTombstones.DeletedAt(key, r.At)
		if ver.TS.Less(deletedAt) {
			r.noteAge(deletedAt, false)
			return nil
		}
	}
	r.noteAge(ver.TS, !ver.Local)
	if ver.Tombstone {
		return nil
	}
	return ver.Value
}

// noteAge takes in the timestamp of a write that the reader has seen.
func (r *Reader) noteAge(ts kv.Timestamp, acrossRanges bool) {
	if ts.AssignedByLeader() && r.Aged.Less(ts) {
		r.Recent = true
		r.RecentAcrossRanges = r.RecentAcrossRanges || acrossRanges
	}
}

// get is Get without the copy. The value is valid until the view's next call.
func (r *Reader) get(v *View, key []byte) []byte {
	ver, ok := v.newest(r.CacheGeneration, key)
	if ok && r.At.Less(ver.TS) {
		r.Superseded = true
		ver, ok = v.At(key, r.At)
	}
	if !ok {
		return nil
	}
	if r.RangeTombstones.Len() > 0 && r.At.Less(r.RangeTombstones.DeletedAt(key, kv.MaxTimestamp)) {
		r.Superseded = true
	}
	return r.visibleValue(key, &ver)
}

// Get returns a copy of the value of key, or nil if it has none.
func (r *Reader) Get(v *View, key []byte) []byte { return bytes.Clone(r.get(v, key)) }

// GetMany returns the packed values of keys, in order. It stops early once they fill a page.
func (r *Reader) GetMany(v *View, keys [][]byte) (values []byte) {
	for _, key := range keys {
		values = wire.AppendBytes(values, r.get(v, key))
		if len(values) >= pageBytes {
			break
		}
	}
	return values
}

// Scan returns the first page of a scan. It reads only the keys of within, which is a part
// of the request's span that begins where the scan does. The page says where to resume.
func (r *Reader) Scan(v *View, within kv.Span, q *api.ScanRequest) api.Page {
	buffer := pageBuffers.Get().(*[]byte)
	defer pageBuffers.Put(buffer)
	page := r.scanInto((*buffer)[:0], v, within, q)
	*buffer = page.Pairs
	page.Pairs = append(make([]byte, 0, page.EncodedSize()), page.Pairs...)
	return page
}

// pageBuffers spares each page the garbage of growing to a size that is not known beforehand.
var pageBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *Reader) scanInto(buffer []byte, v *View, within kv.Span, q *api.ScanRequest) api.Page {
	page := api.Page{Pairs: buffer}
	pairs := 0
	visited := 0 // keys, including deleted ones
	scan := gapScan{view: v, gen: r.CacheGeneration, at: r.At, settled: r.At, reverse: q.Reverse}
	defer func() { r.noteAge(scan.skippedLocal, true) }()
	for key, ver := range scan.over(within) {
		if value := r.visibleValue(key, &ver); value != nil {
			pairs++
			page.Pairs = wire.AppendBytes(page.Pairs, key)
			page.Pairs = wire.AppendBytes(page.Pairs, value)
		}
		visited++
		if visited == pageKeys || len(page.Pairs) >= pageBytes || (q.Limit > 0 && pairs == q.Limit) {
			page.Resume = bytes.Clone(key)
			if !q.Reverse {
				page.Resume = kv.After(page.Resume)
			}
			return page
		}
	}
	if q.Reverse && !bytes.Equal(within.Start, q.Span.Start) {
		page.Resume = within.Start
	} else if !q.Reverse && !bytes.Equal(within.End, q.Span.End) {
		page.Resume = within.End
	}
	return page
}
