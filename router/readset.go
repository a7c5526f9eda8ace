package router

import (
	"slices"

	"github.com/shardd/shardd/internal/base/kv"
)

// readSet is the keys that a transaction has read. Its size follows how many
// differ, not how often they were read.
type readSet struct {
	spans  []kv.Span
	merged int // how many spans the last union left
	// growing is the spans of the scans under way.
	growing []*kv.Span
}

func (r *readSet) add(span kv.Span) {
	r.spans = append(r.spans, span)
	if len(r.spans) > 2*r.merged+64 {
		r.spans = kv.Union(r.spans)
		r.merged = len(r.spans)
	}
}

// open adds a span that the caller may widen, until it closes it.
func (r *readSet) open(span *kv.Span) { r.growing = append(r.growing, span) }

func (r *readSet) close(span *kv.Span) {
	if i := slices.Index(r.growing, span); i >= 0 {
		r.growing = slices.Delete(r.growing, i, i+1)
		r.add(*span)
	}
}

func (r *readSet) all() kv.Spans {
	var growing []kv.Span
	for _, span := range r.growing {
		growing = append(growing, *span)
	}
	return kv.Union(r.spans, growing)
}
