package client

import (
	"context"
	"sync/atomic"
)

// ReadMeter stops one GetMany once it has read too much. A server needs that, since a short list
// of keys can stand for gigabytes. A nil ReadMeter allows anything. It is safe for concurrent use.
type ReadMeter struct {
	limit readLimit
	read  atomic.Int64
}

type readLimit struct {
	bytes    int64
	exceeded error
}

type readLimitKey struct{}

// WithReadLimit has each GetMany under the context fail with exceeded once its values pass a size.
func WithReadLimit(ctx context.Context, bytes int64, exceeded error) context.Context {
	return context.WithValue(ctx, readLimitKey{}, readLimit{bytes, exceeded})
}

// NewReadMeter returns a meter for the context's limit, or nil if it has none.
func NewReadMeter(ctx context.Context) *ReadMeter {
	if limit, ok := ctx.Value(readLimitKey{}).(readLimit); ok {
		return &ReadMeter{limit: limit}
	}
	return nil
}

// Add counts bytes that have been read, or are about to be copied.
func (m *ReadMeter) Add(bytes int) error {
	if m != nil && m.read.Add(int64(bytes)) > m.limit.bytes {
		return m.limit.exceeded
	}
	return nil
}
