package mvcc

import (
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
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
	buffer := pageBuffers.Get().(*[]byte)
	defer pageBuffers.Put(buffer)
	page.Entries = (*buffer)[:0]
	var expiring []bool // for each entry
	visited, size := 0, 0
	for key, ver := range v.scan(r.CacheGeneration, within, r.At, false) {
		if value := r.visibleValue(key, &ver); value != nil {
			entry := api.ExportEntry{Key: key, ValueSize: uint64(len(value))}
			if since.Less(ver.TS) {
				entry.Value = value
			}
			page.Entries = entry.Append(page.Entries)
			expiring = append(expiring, ver.Expires)
			size += len(key) + len(value)
		}
		visited++
		if visited == pageKeys || max(size, len(page.Entries)) >= pageBytes {
			page.Resume = kv.After(key)
			break
		}
	}
	*buffer = page.Entries
	if slices.Contains(expiring, true) {
		page.Entries = withDeadlines(v.View, page.Entries, expiring)
	} else {
		page.Entries = append(make([]byte, 0, page.EncodedSize()), page.Entries...)
	}
	return page
}

// withDeadlines returns packed entries with the deadlines of those that expire. It is a
// second pass, since a view can serve only one scan at a time.
func withDeadlines(v *store.View, entries []byte, expiring []bool) []byte {
	completed := make([]byte, 0, len(entries)+8*len(expiring))
	r := wire.NewReader(entries)
	for _, expires := range expiring {
		entry := api.ReadExportEntry(r)
		if expires {
			entry.Deadline = deadlineOf(v, entry.Key)
		}
		completed = entry.Append(completed)
	}
	return completed
}
