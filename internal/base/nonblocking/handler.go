// Package nonblocking logs and exits without depending on whoever reads the output.
// A pipe that is not being read blocks its writer for good, and a node logs from
// tasks that everything else waits for.
package nonblocking

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
)

// Handler is a slog.Handler that queues records, and passes them from a background goroutine to
// another handler, which may block. When the queue is full it drops records, and later logs how
// many it dropped. It is safe for concurrent use.
type Handler struct {
	next  slog.Handler
	queue *queue
}

// NewHandler returns a handler that feeds next. If next is already a Handler, it returns next.
func NewHandler(next slog.Handler) *Handler {
	if h, ok := next.(*Handler); ok {
		return h
	}
	return &Handler{next, &queue{root: next}}
}

// Enabled implements slog.Handler.
func (h *Handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.next.Enabled(ctx, level)
}

// WithAttrs implements slog.Handler.
func (h *Handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Handler{h.next.WithAttrs(attrs), h.queue}
}

// WithGroup implements slog.Handler.
func (h *Handler) WithGroup(name string) slog.Handler {
	return &Handler{h.next.WithGroup(name), h.queue}
}

// Handle implements slog.Handler. It never blocks.
func (h *Handler) Handle(_ context.Context, r slog.Record) error {
	record := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for attr := range r.Attrs {
		record.AddAttrs(detach(attr))
	}
	h.queue.push(entry{h.next, record})
	return nil
}

// Flush waits until the queued records have been handled. It gives up once a record
// has been stuck for a second, and in any case after five.
func (h *Handler) Flush() { h.queue.flush(flushTimeout) }

// detach formats a value that its owner could change while the record is queued.
func detach(attr slog.Attr) slog.Attr {
	attr.Value = attr.Value.Resolve()
	switch attr.Value.Kind() {
	case slog.KindGroup:
		var members []slog.Attr
		for _, member := range attr.Value.Group() {
			members = append(members, detach(member))
		}
		return slog.GroupAttrs(attr.Key, members...)
	case slog.KindAny:
		value := attr.Value.Any()
		if _, isError := value.(error); isError {
			return attr
		}
		switch reflect.ValueOf(value).Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Struct:
			return slog.String(attr.Key, fmt.Sprintf("%+v", value))
		}
	}
	return attr
}
