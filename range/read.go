package ranges

import (
	"bytes"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/store"
)

const (
	// pageBytes is the size at which a page is full. It holds at least one pair.
	pageBytes = 256 << 10
	// pageKeys bounds the work of a page that finds mostly tombstones.
	pageKeys = 16 << 10
)

// Get returns the value of key, in bytes of its own, or nil.
func Get(v *store.View, key []byte) []byte {
	if value := get(v, key); value != nil {
		return append([]byte{}, value...)
	}
	return nil
}

func get(v *store.View, key []byte) []byte {
	if ver, ok := v.Latest(key); ok && !ver.Tombstone {
		return ver.Value
	}
	return nil
}

// GetMany returns the packed values of as many of the first keys as fill a page.
func GetMany(v *store.View, keys [][]byte) (values []byte) {
	for _, key := range keys {
		if values = wire.AppendBytes(values, get(v, key)); len(values) >= pageBytes {
			break
		}
	}
	return values
}

// Scan returns the first page of a scan, from the range that holds owned.
func Scan(v *store.View, owned kv.Span, q rpc.ScanRequest) (page rpc.Page) {
	span := q.Span.Intersect(owned)
	pairs, keys := 0, 0
	for key, ver := range v.Scan(span, q.Reverse) {
		if !ver.Tombstone {
			page.Pairs = wire.AppendBytes(wire.AppendBytes(page.Pairs, key), ver.Value)
			pairs++
		}
		if keys++; keys == pageKeys || len(page.Pairs) >= pageBytes || (q.Limit > 0 && pairs == q.Limit) {
			if page.Resume = bytes.Clone(key); !q.Reverse {
				page.Resume = kv.After(page.Resume)
			}
			return page
		}
	}
	if q.Reverse && !bytes.Equal(span.Start, q.Span.Start) {
		page.Resume = span.Start
	} else if !q.Reverse && !bytes.Equal(span.End, q.Span.End) {
		page.Resume = span.End
	}
	return page
}
