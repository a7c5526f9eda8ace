package ranges

import (
	"bytes"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/store"
)

const (
	// pageBytes is the size at which a page is full. It holds at least one pair.
	pageBytes = 256 << 10
	// pageKeys bounds the work of a page that finds mostly tombstones.
	pageKeys = 16 << 10
)

// Reader reads a range as it was at one timestamp. The caller sees to it that no
// lock or proposal can still add a version beneath that.
type Reader struct {
	At              kv.Timestamp
	RangeTombstones RangeTombstones
	CacheGeneration rowcache.Generation
	// Aged is a stamp up to which local versions were written before At was handed out.
	Aged kv.Timestamp
	// Recent is set once a local version above Aged has been seen.
	Recent bool
}

// value returns what a version shows, or nil.
func (r *Reader) value(key []byte, ver *store.Version) []byte {
	if r.RangeTombstones.Len() > 0 {
		if erased := r.RangeTombstones.last(key, r.At); ver.TS.Less(erased) {
			r.Recent = r.Recent || r.Aged.Less(erased)
			return nil
		}
	}
	r.Recent = r.Recent || (ver.Local && r.Aged.Less(ver.TS))
	if ver.Tombstone {
		return nil
	}
	return ver.Value
}

func (r *Reader) get(v *View, key []byte) []byte {
	if ver, ok := v.version(r.CacheGeneration, key, r.At); ok {
		return r.value(key, &ver)
	}
	return nil
}

// Get returns the value of key, in bytes of its own, or nil.
func (r *Reader) Get(v *View, key []byte) []byte { return bytes.Clone(r.get(v, key)) }

// GetMany returns the packed values of as many of the first keys as fill a page.
func (r *Reader) GetMany(v *View, keys [][]byte) (values []byte) {
	for _, key := range keys {
		values = wire.AppendBytes(values, r.get(v, key))
		if len(values) >= pageBytes {
			break
		}
	}
	return values
}

// Scan returns the first page of a scan, and reads only within a part of its span
// that starts where the scan does.
func (r *Reader) Scan(v *View, within kv.Span, q *api.ScanRequest) (page api.Page) {
	pairs, keys := 0, 0
	for key, ver := range v.scan(r.CacheGeneration, within, r.At, q.Reverse) {
		if value := r.value(key, &ver); value != nil {
			pairs++
			if pairs == 1 && q.Limit > 0 {
				page.Pairs = make([]byte, 0, min(min(q.Limit, pageKeys)*(len(key)+len(value)+4), pageBytes)+len(key)+16)
			}
			page.Pairs = wire.AppendBytes(wire.AppendBytes(page.Pairs, key), value)
		}
		keys++
		if keys == pageKeys || len(page.Pairs) >= pageBytes || (q.Limit > 0 && pairs == q.Limit) {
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

// Changed returns a key in spans that was written after a tick, if any was.
func (r *Reader) Changed(v *View, spans kv.Spans, since kv.OracleTS) []byte {
	after := since.Timestamp()
	for _, span := range spans {
		if key := r.RangeTombstones.between(span, after, r.At); key != nil {
			return key
		}
		if span.IsPoint() {
			if ver, ok := v.version(r.CacheGeneration, span.Start, r.At); ok && after.Less(ver.TS) {
				return span.Start
			}
			continue
		}
		for key, ver := range v.scan(r.CacheGeneration, span, r.At, false) {
			if after.Less(ver.TS) {
				return bytes.Clone(key)
			}
		}
	}
	return nil
}
