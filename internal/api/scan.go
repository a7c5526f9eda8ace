package api

import (
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// ScanRequest asks a range for the first page of its part of Span.
type ScanRequest struct {
	Span    kv.Span
	Reverse bool
	// Limit is the most pairs wanted. Zero means as many as fit.
	Limit int
}

// Encode returns q as a request's body.
func (q ScanRequest) Encode() []byte {
	b := make([]byte, 0, len(q.Span.Start)+len(q.Span.End)+16)
	return wire.AppendUint(wire.AppendBool(wire.AppendBytes(wire.AppendBytes(b, q.Span.Start), q.Span.End), q.Reverse), uint64(q.Limit))
}

// DecodeScanRequest undoes Encode. The result aliases body.
func DecodeScanRequest(body []byte) (ScanRequest, error) {
	r := wire.NewReader(body)
	q := ScanRequest{kv.Span{Start: r.Bytes(), End: r.Bytes()}, r.Bool(), int(r.Uint())}
	return q, r.Err()
}

// Page is part of a scan.
type Page struct {
	// Pairs holds packed keys and values, in turn.
	Pairs []byte
	// Resume is the bound at which the rest of the scan starts, or in reverse
	// ends. It is nil when there is no rest.
	Resume []byte
}

// Encode returns the page as a response's body, in the spare capacity of Pairs if it has any.
func (p Page) Encode() []byte {
	return wire.AppendFixed(wire.AppendBytes(p.Pairs, p.Resume), uint64(len(p.Pairs)))
}

// EncodedSize is at least the size of what Encode returns.
func (p Page) EncodedSize() int { return len(p.Pairs) + len(p.Resume) + 16 }

// DecodePage undoes Encode. The page aliases body.
func DecodePage(body []byte) (Page, error) {
	end := len(body) - 8
	if end < 0 {
		return Page{}, wire.ErrMalformed
	}
	size := min(wire.NewReader(body[end:]).Fixed(), uint64(end))
	r := wire.NewReader(body[size:end])
	p := Page{body[:size:size], r.Bytes()}
	return p, r.Err()
}
