package txn

import (
	"context"
	"slices"

	"github.com/shardd/shardd/router"
)

// Page is pairs from one end of a span, and the rest of the span, or nil.
type Page struct {
	Pairs []router.KeyValue
	Rest  *Span
}

// Pages is Page for many spans, which are read side by side. The reader must take no locks.
func (r Reader) Pages(ctx context.Context, spans []Span, reverse bool, n int) ([]Page, error) {
	defer r.enter()()
	if err := r.prepare(ctx, false); err != nil {
		return nil, err
	}
	opts := []router.ScanOption{router.Limit(n)}
	if reverse {
		opts = append(opts, router.Reverse())
	}
	wanted := make([]router.Span, len(spans))
	for i, span := range spans {
		wanted[i] = router.Span(span)
	}
	found, err := r.source.ScanMany(ctx, wanted, opts...)
	if err != nil {
		return nil, r.t.Fail(err)
	}
	pages := make([]Page, len(spans))
	for i, pairs := range found {
		pages[i].Pairs = pairs
		if len(pairs) == n {
			pages[i].Rest = spans[i].after(pairs[n-1].Key, reverse)
		}
	}
	return pages, nil
}

// after returns what is left of a span once a scan has passed a key.
func (s Span) after(key []byte, reverse bool) *Span {
	if reverse {
		return &Span{s.From, key}
	}
	return &Span{append(slices.Clip(key), 0), s.To}
}
