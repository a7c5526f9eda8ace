package router

import (
	"context"
	"fmt"
	"iter"

	"github.com/shardd/shardd/internal/base/sched"
)

// scansAtOnce bounds the requests that one ScanMany has under way.
const scansAtOnce = 128

// Span is the keys with From <= key < To. As for Scan, a nil bound is an open end.
type Span struct{ From, To []byte }

// ScanMany is like DB.ScanMany.
func (s *Snapshot) ScanMany(ctx context.Context, spans []Span, opts ...ScanOption) ([][]KeyValue, error) {
	return scanSideBySide(s.client.Tasks, spans, opts, func(span Span) iter.Seq2[KeyValue, error] { return s.Scan(ctx, span.From, span.To, opts...) })
}

// scanSideBySide collects scans that may run at the same time.
func scanSideBySide(rt sched.Runtime, spans []Span, opts []ScanOption, scan func(Span) iter.Seq2[KeyValue, error]) ([][]KeyValue, error) {
	if _, err := limitedOptions(opts); err != nil {
		return nil, err
	}
	found := make([][]KeyValue, len(spans))
	err := sched.Each(rt, len(spans), scansAtOnce, func(i int) error {
		for pair, err := range scan(spans[i]) {
			if err != nil {
				return err
			}
			found[i] = append(found[i], pair)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// limitedOptions applies the options of a ScanMany, which must have a limit.
func limitedOptions(opts []ScanOption) (o scanOptions, _ error) {
	for _, opt := range opts {
		opt(&o)
	}
	if !o.limited || o.limit < 0 {
		return o, fmt.Errorf("%w: ScanMany holds all that it finds, and so needs a Limit that is not negative", ErrInvalid)
	}
	if o.lock.mode != 0 {
		return o, fmt.Errorf("%w: ScanMany takes no locks", ErrInvalid)
	}
	return o, nil
}
