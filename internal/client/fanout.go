package client

import (
	"bytes"
	"context"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// FanOutWidth is how many ranges or nodes one call talks to at once.
	FanOutWidth = 32
	// RequestBytes is the size at which a request for many keys is full.
	RequestBytes = 256 << 10
)

// KeySet stands for a set of keys. It returns the least of them that is not below from.
type KeySet func(from []byte) (key []byte, ok bool)

// PartFunc works on the keys of a set that lie in part, which starts at one of them. It may
// stop early, at a full request or at the real end of a range whose route was stale. It
// returns the bound at which it stopped, and is called again from there. An empty bound
// means that nothing is left.
type PartFunc func(part kv.Span) (end []byte, err error)

// FanOut divides a set of keys by range, and works on the parts concurrently.
func (c *Client) FanOut(ctx context.Context, keys KeySet, do PartFunc) error {
	return c.FanOutWide(ctx, FanOutWidth, keys, do)
}

// FanOutWide is FanOut for up to width ranges at once.
func (c *Client) FanOutWide(ctx context.Context, width int, keys KeySet, do PartFunc) error {
	var parts []kv.Span
	for key, ok := keys(nil); ok; key, ok = keys(parts[len(parts)-1].End) {
		span, err := c.RangeSpan(ctx, api.Target{Key: key})
		if err != nil {
			return err
		}
		parts = append(parts, kv.Span{Start: key, End: span.End})
		if len(span.End) == 0 {
			break
		}
	}
	return sched.Each(c.Tasks, len(parts), width, func(i int) error {
		part := parts[i]
		for {
			end, err := do(part)
			if err != nil || len(end) == 0 {
				return err
			}
			next, ok := keys(end)
			part.Start = next
			if !ok || part.Empty() {
				return nil
			}
		}
	})
}

// Sorted is items in the order of their keys.
type Sorted[T any] struct {
	Items []T
	Key   func(T) []byte
}

// From returns the items whose keys are not below key.
func (s Sorted[T]) From(key []byte) []T {
	i, _ := slices.BinarySearchFunc(s.Items, key, func(item T, key []byte) int { return bytes.Compare(s.Key(item), key) })
	return s.Items[i:]
}

// Seek is the KeySet of the items.
func (s Sorted[T]) Seek(from []byte) ([]byte, bool) {
	if rest := s.From(from); len(rest) > 0 {
		return s.Key(rest[0]), true
	}
	return nil, false
}

// Within returns the items in span, or as many as fill a request, and the key of the
// next item, if there is one.
func (s Sorted[T]) Within(span kv.Span, size func(T) int) (items []T, end []byte) {
	rest := s.From(span.Start)
	total := 0
	for i, item := range rest {
		if key := s.Key(item); total >= RequestBytes || !span.Contains(key) {
			return rest[:i], key
		}
		total += size(item)
	}
	return rest, nil
}
