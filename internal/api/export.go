package api

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// OpExport reads a page for a backup: Body is an ExportRequest, and the answer an ExportPage.
const OpExport Op = 12

// NoteBackup has the cluster remember a backup, and returns its number. If the cluster does not
// remember the backup's base, it notes nothing and returns zero.
var NoteBackup = newMethod[BackupNote, uint64](142, OpInfo{Name: "NoteBackup", Scope: ScopeSystemRange})

// BackupNote is the request of NoteBackup. Tokens are random.
type BackupNote struct {
	Token uint64
	// BaseNumber is zero for a full backup.
	BaseNumber, BaseToken uint64
}

// ExportRequest asks a range for the first page of its part of Span.
type ExportRequest struct {
	Span kv.Span
	// Since is the timestamp of an earlier snapshot of Span, whose values the caller has. It may be zero.
	Since kv.OracleTS
}

// Encode returns q as a request's body.
func (q ExportRequest) Encode() []byte {
	b := wire.AppendBytes(nil, q.Span.Start)
	b = wire.AppendBytes(b, q.Span.End)
	return wire.AppendUint(b, q.Since)
}

// DecodeExportRequest undoes Encode. The result aliases body.
func DecodeExportRequest(body []byte) (ExportRequest, error) {
	r := wire.NewReader(body)
	q := ExportRequest{Span: kv.Span{Start: r.Bytes(), End: r.Bytes()}, Since: kv.OracleTS(r.Uint())}
	return q, r.Err()
}

// ExportPage describes the keys from the start of the request's span up to Resume.
type ExportPage struct {
	// Entries holds a packed ExportEntry for every key that has a value, unless Unchanged is set.
	Entries []byte
	// Unchanged is set if none of the keys has been written since the earlier snapshot.
	Unchanged bool
	// Resume is where the rest of the span starts. It is nil when there is no rest.
	Resume []byte
}

// Encode returns the page as a response's body, in the spare capacity of Entries if it has any.
func (p ExportPage) Encode() []byte {
	return wire.AppendBool(Page{Pairs: p.Entries, Resume: p.Resume}.Encode(), p.Unchanged)
}

// EncodedSize is at least the size of what Encode returns.
func (p ExportPage) EncodedSize() int {
	return Page{Pairs: p.Entries, Resume: p.Resume}.EncodedSize() + 1
}

// DecodeExportPage undoes Encode. The page aliases body.
func DecodeExportPage(body []byte) (ExportPage, error) {
	last := len(body) - 1
	if last < 0 {
		return ExportPage{}, wire.ErrMalformed
	}
	page, err := DecodePage(body[:last])
	return ExportPage{Entries: page.Pairs, Unchanged: body[last] != 0, Resume: page.Resume}, err
}

// ExportEntry is one key of an ExportPage.
type ExportEntry struct {
	Key []byte
	// Value is nil if it was written before the earlier snapshot. ValueSize is its length either way.
	Value     []byte
	ValueSize uint64
	// Deadline is when the key expires, or zero if it does not.
	Deadline kv.WallTime
}

// Append encodes e after b.
func (e *ExportEntry) Append(b []byte) []byte {
	b = wire.AppendBytes(b, e.Key)
	b = wire.AppendBytes(b, e.Value)
	b = wire.AppendUint(b, e.ValueSize)
	return wire.AppendUint(b, e.Deadline)
}

// ReadExportEntry decodes an entry whose bytes alias r's.
func ReadExportEntry(r *wire.Reader) ExportEntry {
	return ExportEntry{Key: r.Bytes(), Value: r.Bytes(), ValueSize: r.Uint(), Deadline: kv.WallTime(r.Uint())}
}
