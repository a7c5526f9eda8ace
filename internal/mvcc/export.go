package mvcc

import (
	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
)

// Export returns the first page of a backup's read. It reads only the keys of within, which
// is a part of the request's span that begins where that does. maxWrite is the range's latest write.
//
// The request's Since is a snapshot's timestamp, so nothing at or below it was written after
// that snapshot. A deleted key shows by its absence, so no old version or tombstone is needed.
func (r *Reader) Export(v *View, within kv.Span, maxWrite kv.Timestamp, q *api.ExportRequest) (page api.ExportPage) {
	if kv.CompareEnds(within.End, q.Span.End) != 0 {
		page.Resume = within.End
	}
	since := q.Since.Timestamp()
	if q.Since != 0 && !since.Less(maxWrite) {
		page.Unchanged = true
		return page
	}
	visited, size := 0, 0
	for key, ver := range v.scan(r.CacheGeneration, within, r.At, false) {
		if value := r.visibleValue(key, &ver); value != nil {
			entry := api.ExportEntry{Key: key, ValueSize: uint64(len(value))}
			if since.Less(ver.TS) {
				entry.Value = value
			}
			if page.Entries == nil && q.Since == 0 {
				page.Entries = make([]byte, 0, pageBytes+pageBytes/16)
			}
			page.Entries = entry.Append(page.Entries)
			size += len(key) + len(value)
		}
		visited++
		if visited == pageKeys || max(size, len(page.Entries)) >= pageBytes {
			page.Resume = kv.After(key)
			break
		}
	}
	return page
}
