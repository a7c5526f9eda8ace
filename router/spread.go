package router

import (
	"bytes"
	"context"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
)

const (
	// fanOut is how many ranges one call talks to at once.
	fanOut = 32
	// requestBytes is the size at which a request for many keys is full.
	requestBytes = 256 << 10
)

// seeker stands for a set of keys. It returns the least that is not below from.
type seeker func(from []byte) (key []byte, ok bool)

// spread does some work on a set of keys, in all their ranges at once. Do is given
// a span that starts at a key of the set. It works from there, and returns the
// bound at which it stopped, having reached a size or the real end of its range.
func (db *DB) spread(ctx context.Context, seek seeker, do func(part kv.Span) (end []byte, err error)) error {
	return db.spreadBy(ctx, fanOut, seek, do)
}

func (db *DB) spreadBy(ctx context.Context, width int, seek seeker, do func(part kv.Span) (end []byte, err error)) error {
	var parts []kv.Span
	for key, ok := seek(nil); ok; key, ok = seek(parts[len(parts)-1].End) {
		span, err := db.rangeOf(ctx, Target{Key: key})
		if err != nil {
			return err
		}
		parts = append(parts, kv.Span{Start: key, End: span.End})
		if len(span.End) == 0 {
			break
		}
	}
	return sched.Each(db.tasks, len(parts), width, func(i int) error {
		for part := parts[i]; ; {
			end, err := do(part)
			if err != nil || len(end) == 0 {
				return err
			}
			var ok bool
			if part.Start, ok = seek(end); !ok || part.Empty() {
				return nil
			}
		}
	})
}

// rangeOf returns the span of a target's range, as far as it is known.
func (db *DB) rangeOf(ctx context.Context, t Target) (kv.Span, error) {
	r := db.routes.find(t)
	if r == nil {
		err := db.persist(ctx, func(ctx context.Context) error {
			err := db.locate(ctx, t, db.timeout)
			r = db.routes.find(t)
			if r == nil && err == nil {
				return &api.Hint{Reason: "the directory has no range for key " + kv.Quote(t.Key)}
			}
			return err
		})
		if err != nil {
			return kv.Span{}, err
		}
	}
	return r.desc.Span, nil
}

// sorted is items in the order of their keys.
type sorted[T any] struct {
	items []T
	key   func(T) []byte
}

func (s sorted[T]) from(key []byte) []T {
	i, _ := slices.BinarySearchFunc(s.items, key, func(item T, key []byte) int { return bytes.Compare(s.key(item), key) })
	return s.items[i:]
}

func (s sorted[T]) seek(from []byte) ([]byte, bool) {
	if rest := s.from(from); len(rest) > 0 {
		return s.key(rest[0]), true
	}
	return nil, false
}

// within returns the items in span, or as many as fill a request, and the bound
// at which they stop.
func (s sorted[T]) within(span kv.Span, size func(T) int) (items []T, end []byte) {
	rest, room := s.from(span.Start), requestBytes
	for i, item := range rest {
		if key := s.key(item); room <= 0 || !span.Contains(key) {
			return rest[:i], key
		}
		room -= size(item)
	}
	return rest, nil
}
