package events

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	// summaryBurst lines of each sort are logged in a summaryPeriod, and the rest are counted.
	summaryBurst  = 20
	summaryPeriod = 10 * time.Second
)

// Summarizer is a slog.Handler that keeps what happens to thousands of ranges at once from
// flooding a log. Of the records that have a "range" attribute, it passes on the first few of
// each sort, and later says how many more there were. It leaves out no error, and nothing at
// all if debugging is on. It is safe for concurrent use.
type Summarizer struct {
	next   slog.Handler
	counts *lineCounts
}

// lineSort is what lines must share to be counted together. One client's flood of commands
// thus hides no other's.
type lineSort struct {
	level                    slog.Level
	message, command, client string
}

// lineCounts counts the lines of the current period. A Summarizer shares it with those derived from it.
type lineCounts struct {
	log *slog.Logger

	mu     sync.Mutex
	counts map[lineSort]int
	// end is nil between periods.
	end *time.Timer
}

// NewSummarizer returns a handler that feeds next.
func NewSummarizer(next slog.Handler) *Summarizer {
	return &Summarizer{next, &lineCounts{log: slog.New(next), counts: map[lineSort]int{}}}
}

// Enabled implements slog.Handler.
func (s *Summarizer) Enabled(ctx context.Context, level slog.Level) bool {
	return s.next.Enabled(ctx, level)
}

// WithAttrs implements slog.Handler.
func (s *Summarizer) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &Summarizer{s.next.WithAttrs(attrs), s.counts}
}

// WithGroup implements slog.Handler.
func (s *Summarizer) WithGroup(name string) slog.Handler {
	return &Summarizer{s.next.WithGroup(name), s.counts}
}

// Handle implements slog.Handler.
func (s *Summarizer) Handle(ctx context.Context, r slog.Record) error {
	sort, aboutRange := lineSort{level: r.Level, message: r.Message}, false
	for attr := range r.Attrs {
		switch attr.Key {
		case "range":
			aboutRange = true
		case "command":
			sort.command = attr.Value.String()
		case "client":
			sort.client = attr.Value.String()
		}
	}
	summarized := aboutRange && r.Level < slog.LevelError && !s.next.Enabled(ctx, slog.LevelDebug)
	if summarized && s.counts.add(sort) > summaryBurst {
		return nil
	}
	return s.next.Handle(ctx, r)
}

// Flush ends the period now, and logs its counts.
func (s *Summarizer) Flush() { s.counts.endPeriod() }

// add returns how many lines of a sort the period has had, with this one.
func (c *lineCounts) add(sort lineSort) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.end == nil {
		c.end = time.AfterFunc(summaryPeriod, c.endPeriod)
	}
	c.counts[sort]++
	return c.counts[sort]
}

func (c *lineCounts) endPeriod() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for sort, count := range c.counts {
		if count <= summaryBurst {
			continue
		}
		attrs := []slog.Attr{slog.String("like", sort.message), slog.Int("count", count-summaryBurst)}
		if sort.command != "" {
			attrs = append(attrs, slog.String("command", sort.command), slog.String("client", sort.client))
		}
		c.log.LogAttrs(context.Background(), sort.level, "more lines about ranges were left out", attrs...)
	}
	clear(c.counts)
	if c.end != nil {
		c.end.Stop()
		c.end = nil
	}
}
