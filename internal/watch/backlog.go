package watch

import (
	"bytes"
	"container/heap"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/client"
)

// backlogBytes bounds the pages that one watcher holds while it fills gaps, however many ranges those have.
const backlogBytes = 16 << 20

// firstPatience is how long the first try at a page may take.
const firstPatience = 8 * time.Second

// backlog merges a batch's changes with those of its gaps, which it reads a page at a time.
type backlog struct {
	client  *client.Client
	through kv.OracleTS
	epoch   kv.Epoch
	// last is the last change that has been returned, or else where the backlog begins.
	last    kv.ChangeID
	sources sourceHeap
}

// source is a sorted run of changes: those of one range, or those that the feed has fetched.
type source struct {
	span kv.Span
	// head is the next change. Until it is fetched, only its place is known.
	head    kv.Change
	fetched bool
	// rest follows head, and next follows rest. Next's timestamp is zero if nothing does.
	rest kv.Changes
	next kv.ChangeID
}

// advance moves to the next change, and reports whether there is one.
func (s *source) advance() (more bool, err error) {
	s.fetched = len(s.rest) > 0
	if !s.fetched {
		s.head = kv.Change{ChangeID: s.next}
		s.rest = nil
		return !s.next.TS.IsZero(), nil
	}
	s.head, s.rest, err = s.rest.Cut()
	return true, err
}

// sourceHeap has the source with the first change on top.
type sourceHeap []*source

func (h sourceHeap) Len() int           { return len(h) }
func (h sourceHeap) Less(i, j int) bool { return h[i].head.Compare(&h[j].head.ChangeID) < 0 }
func (h sourceHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *sourceHeap) Push(s any)        { *h = append(*h, s.(*source)) }

func (h *sourceHeap) Pop() any {
	last := len(*h) - 1
	s := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return s
}

// open reads the first page of every range in the batch's gaps. When it returns, the batch's
// timestamp is closed on all of the watcher's span.
func (b *backlog) open(ctx context.Context, from *batch) error {
	var parts []kv.Span
	err := persist(ctx, b.client, func(ctx context.Context) (err error) {
		parts, err = divide(ctx, b.client, from.gaps)
		return err
	})
	if err != nil {
		return err
	}
	read := make([][]*source, len(parts))
	err = sched.Each(b.client.Tasks, len(parts), client.FanOutWidth, func(i int) (err error) {
		read[i], err = b.read(ctx, parts[i], backlogBytes/len(parts), false)
		return err
	})
	if err != nil {
		return err
	}
	return b.push(append(slices.Concat(read...), &source{rest: from.changes}))
}

// divide cuts spans at the bounds of their ranges, as far as those are known.
func divide(ctx context.Context, c *client.Client, spans kv.Spans) (parts []kv.Span, err error) {
	for _, span := range spans {
		for {
			bounds, err := c.RangeSpan(ctx, api.Target{Key: span.Start})
			if err != nil {
				return nil, err
			}
			parts = append(parts, span.Intersect(kv.Span{End: bounds.End}))
			if kv.CompareEnds(bounds.End, span.End) >= 0 {
				break
			}
			span.Start = bounds.End
		}
	}
	return parts, nil
}

// read fetches the next page of span. If that has split, each part gets a source and a page of
// its own, and those share the size.
func (b *backlog) read(ctx context.Context, span kv.Span, size int, atLeastOne bool) (sources []*source, err error) {
	size = min(size, api.MaxChangeBytes)
	for {
		q := api.ChangesRequest{Span: span, After: b.last, Through: b.through, Bytes: size, AtLeastOne: atLeastOne}
		var body api.Packed
		err := persist(ctx, b.client, func(ctx context.Context) (err error) {
			body, err = client.InvokePacked(ctx, b.client, api.Target{Key: span.Start}, api.ReadChanges, q)
			return err
		})
		if err != nil {
			return nil, err
		}
		page, err := api.DecodeChangePage(bytes.Clone(body))
		if err != nil {
			return nil, err
		}
		if page.Fenced > b.epoch.Fenced {
			return nil, errEpochEnded
		}
		end := bytes.Clone(page.End)
		page.Next.Key = bytes.Clone(page.Next.Key)
		sources = append(sources, &source{span: kv.Span{Start: span.Start, End: end}, rest: page.Changes, next: page.Next})
		if kv.CompareEnds(end, span.End) >= 0 {
			return sources, nil
		}
		span.Start = end
		size = max(0, size-len(page.Changes))
		atLeastOne = false
	}
}

func (b *backlog) push(sources []*source) error {
	for _, s := range sources {
		more, err := s.advance()
		if err != nil {
			return err
		}
		if more {
			heap.Push(&b.sources, s)
		}
	}
	return nil
}

// pop returns the next change, if there is one. The caller may keep and change its value.
func (b *backlog) pop(ctx context.Context) (change kv.Change, ok bool, err error) {
	for len(b.sources) > 0 {
		top := b.sources[0]
		if !top.fetched {
			if err := b.refillTop(ctx); err != nil {
				return change, false, err
			}
			continue
		}
		change = top.head
		more, err := top.advance()
		if err != nil {
			return change, false, err
		}
		if more {
			heap.Fix(&b.sources, 0)
		} else {
			heap.Pop(&b.sources)
		}
		// The feed may have had a change of a gap, or one from before the cursor.
		if change.Compare(&b.last) > 0 {
			b.last = kv.ChangeID{TS: change.TS, Writer: change.Writer, Key: append(b.last.Key[:0], change.Key...)}
			return change, true, nil
		}
	}
	return change, false, nil
}

// refillTop replaces the source whose next change has yet to be fetched. No source has anything
// before that change, so the new page can start after the last one that was returned.
func (b *backlog) refillTop(ctx context.Context) error {
	sources, err := b.read(ctx, b.sources[0].span, backlogBytes/len(b.sources), true)
	if err != nil {
		return err
	}
	heap.Pop(&b.sources)
	return b.push(sources)
}

// persist repeats a call for as long as the cluster is unavailable, since a watch that has begun
// outlasts any outage. Its patience grows, so a lost answer costs little and a long scan can end.
func persist(ctx context.Context, c *client.Client, call func(context.Context) error) error {
	for patience := firstPatience; ; patience = min(2*patience, api.ReadChanges.Timeout) {
		attempt, cancel := c.Tasks.WithTimeout(ctx, patience)
		err := call(attempt)
		cancel()
		if ended := c.Ended(ctx, sched.Forever); ended != nil {
			return ended
		}
		if !errors.Is(err, kv.ErrUnavailable) {
			return err
		}
		sched.Sleep(ctx, c.Tasks, retryInterval)
	}
}
