package rpc

import (
	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
)

// ScanRequest asks a range for the first page of its part of Span.
type ScanRequest struct {
	Span    kv.Span
	Reverse bool
	// Limit is the most pairs wanted. Zero means as many as fit.
	Limit int
}

// Page is part of a scan.
type Page struct {
	// Pairs holds packed keys and values, in turn.
	Pairs []byte
	// Resume is the bound at which the rest of the scan starts, or in reverse
	// ends. It is nil when there is no rest.
	Resume []byte
}

// Encode returns the page as a response's body.
func (p Page) Encode() []byte {
	return append(wire.AppendBytes(make([]byte, 0, len(p.Resume)+len(p.Pairs)+4), p.Resume), p.Pairs...)
}

// DecodePage undoes Encode. The page aliases body.
func DecodePage(body []byte) (Page, error) {
	r := wire.NewReader(body)
	p := Page{Resume: r.Bytes(), Pairs: r.Rest()}
	return p, r.Err()
}
