package router

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/sched"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
)

func checkKeys(keys [][]byte) error {
	for _, key := range keys {
		if err := kv.CheckKey(key); err != nil {
			return err
		}
	}
	return nil
}

// errNeedsSnapshot ends a read of the present that one answer from one range cannot satisfy.
var errNeedsSnapshot = errors.New("the read needs a timestamp")

// reader reads keys at a timestamp or, with none, as they are now. It is the part that DB,
// Txn and Snapshot share.
type reader struct {
	client     *client.Client
	readTS     kv.OracleTS
	protection *client.Protection // set with readTS
	// onRecent, if set, is told of spans in which something read may have been written after
	// readTS was issued. Several goroutines may call it at once.
	onRecent func(kv.Span)
	// asked, if set, is told of the route of each attempt.
	asked *rangesRead
	// reusing is set in the reader of a transaction.
	reusing *reuse
}

// send sends one request. At a reused timestamp, it must learn of every later write.
func (rd reader) send(ctx context.Context, t api.Target, build func(api.Route) api.Request) (api.Response, error) {
	if rd.readTS == 0 || (rd.reusing != nil && rd.reusing.active) {
		return rd.client.Read(ctx, t, build)
	}
	return rd.client.ReadPast(ctx, t, build)
}

// rangesRead knows whether all attempts at reading have gone to one range, at one generation,
// and have seen nothing whose moment depends on another. It is safe for concurrent use.
type rangesRead struct {
	first   atomic.Pointer[kv.Descriptor]
	several atomic.Bool
}

func (rs *rangesRead) add(route api.Route) {
	if rs == nil {
		return
	}
	rs.first.CompareAndSwap(nil, route.Desc)
	if first := rs.first.Load(); first.ID != route.Desc.ID || first.Generation != route.Desc.Generation {
		rs.several.Store(true)
	}
}

func (rs *rangesRead) single() bool { return !rs.several.Load() }

// noteAge passes on what a response says of the age of the versions in a span.
func (rd reader) noteAge(response *api.Response, span func() kv.Span) {
	if response.Recent && rd.onRecent != nil {
		rd.onRecent(span())
	}
	if response.RecentAcrossRanges && rd.asked != nil {
		rd.asked.several.Store(true)
	}
	if response.Superseded && rd.reusing != nil {
		rd.reusing.superseded.Store(true)
	}
}

func (rd reader) get(ctx context.Context, key []byte) ([]byte, error) {
	rd.protection.BeginCall()
	defer rd.protection.EndCall()
	response, err := rd.send(ctx, api.Target{Key: key}, func(route api.Route) api.Request {
		rd.asked.add(route)
		return api.Request{Op: api.OpGet, ReadTS: rd.readTS, Key: key}
	})
	if err != nil {
		return nil, err
	}
	rd.noteAge(&response, func() kv.Span { return kv.Point(key) })
	if response.Code == api.NotFound {
		return nil, notFound(bytes.Clone(key))
	}
	return append([]byte{}, response.Body...), nil // a copy, or it would hold its whole frame
}

// getMany asks once for each distinct key, and all ranges at once.
func (rd reader) getMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	rd.protection.BeginCall()
	defer rd.protection.EndCall()
	// The items are indexes into keys.
	wanted := client.Sorted[int]{Items: make([]int, len(keys)), Key: func(i int) []byte { return keys[i] }}
	for i := range keys {
		wanted.Items[i] = i
	}
	slices.SortFunc(wanted.Items, func(a, b int) int { return bytes.Compare(keys[a], keys[b]) })
	all := wanted.Items
	wanted.Items = slices.CompactFunc(slices.Clone(all), func(a, b int) bool { return bytes.Equal(keys[a], keys[b]) })

	values := make([][]byte, len(keys))
	meter := client.NewReadMeter(ctx)
	err := rd.client.FanOut(ctx, wanted.Seek, func(part kv.Span) ([]byte, error) { return rd.getPart(ctx, wanted, part, values, meter) })
	if err != nil {
		return nil, err
	}
	for n := 1; n < len(all); n++ {
		if i, previous := all[n], all[n-1]; bytes.Equal(keys[i], keys[previous]) {
			if err := meter.Add(len(values[previous])); err != nil {
				return nil, err
			}
			values[i] = bytes.Clone(values[previous])
		}
	}
	return values, nil
}

// getPart fills in values for the wanted keys in part, as a client.PartFunc.
func (rd reader) getPart(ctx context.Context, wanted client.Sorted[int], part kv.Span, values [][]byte, meter *client.ReadMeter) (end []byte, err error) {
	size := func(i int) int { return len(wanted.Key(i)) + 2 }
	asked, _ := wanted.Within(part, size)
	if rd.readTS == 0 && len(asked) < len(wanted.Items) {
		return nil, errNeedsSnapshot
	}
	response, err := rd.send(ctx, api.Target{Key: part.Start}, func(route api.Route) api.Request {
		rd.asked.add(route)
		var body []byte
		asked, _ = wanted.Within(part.Intersect(route.Desc.Span), size)
		for _, i := range asked {
			body = wire.AppendBytes(body, wanted.Key(i))
		}
		return api.Request{Op: api.OpGetMany, ReadTS: rd.readTS, Key: part.Start, Body: body}
	})
	if err != nil {
		return nil, err
	}
	if response.Code == api.Blocked {
		return nil, errNeedsSnapshot
	}
	if err := meter.Add(len(response.Body)); err != nil {
		return nil, err
	}
	// A range answers for as many of the first keys as fit, and for at least one.
	r := wire.NewReader(bytes.Clone(response.Body))
	n := 0
	for ; n < len(asked) && (n == 0 || r.More()); n++ {
		values[asked[n]] = r.Bytes()
	}
	if rd.readTS == 0 && n < len(wanted.Items) {
		return nil, errNeedsSnapshot
	}
	end = kv.After(wanted.Key(asked[n-1]))
	rd.noteAge(&response, func() kv.Span { return kv.Span{Start: part.Start, End: end} })
	return end, r.Err()
}

// page fetches up to limit pairs, or as many as fit if limit is zero, and moves past them.
func (rd reader) page(ctx context.Context, c *cursor, limit int) (pairs []KeyValue, err error) {
	if c.lock.mode != 0 {
		return nil, errLocksNeedTxn
	}
	rd.protection.BeginCall()
	defer rd.protection.EndCall()
	request := api.Request{Op: api.OpScan, ReadTS: rd.readTS, Body: api.ScanRequest{Span: c.span, Reverse: c.reverse, Limit: limit}.Encode()}
	response, err := rd.send(ctx, c.target(), func(route api.Route) api.Request {
		rd.asked.add(route)
		return request
	})
	if err != nil {
		return nil, err
	}
	page, err := api.DecodePage(bytes.Clone(response.Body))
	if err != nil {
		return nil, err
	}
	pairs = make([]KeyValue, 0, min(cmp.Or(limit, 128), 128, len(page.Pairs)/2))
	for r := wire.NewReader(page.Pairs); r.More(); {
		pairs = append(pairs, KeyValue{Key: r.Bytes(), Value: r.Bytes()})
		if pairs[len(pairs)-1].Value == nil {
			return nil, wire.ErrMalformed
		}
	}
	passed := c.advance(bytes.Clone(page.Resume))
	rd.noteAge(&response, func() kv.Span { return passed })
	if c.limited {
		c.limit -= len(pairs)
	}
	return pairs, nil
}

// stream yields the rest of a scan. One with no limit asks several ranges at once.
func (rd reader) stream(ctx context.Context, c *cursor, yield func(KeyValue) bool) error {
	for !c.done() {
		parts, err := rd.nextParts(ctx, c)
		if err != nil {
			return err
		}
		pages := make([][]KeyValue, len(parts))
		failures := make([]error, len(parts)) // one counts only if the scan gets to its part
		_ = sched.Each(rd.client.Tasks, len(parts), len(parts), func(i int) error {
			pages[i], failures[i] = rd.page(ctx, parts[i], parts[i].limit)
			return nil
		})
		for i, part := range parts {
			if failures[i] != nil {
				return failures[i]
			}
			more, err := rd.streamPart(ctx, part, pages[i], yield)
			if !more {
				return err
			}
		}
	}
	return nil
}

// rangesAhead is how many ranges a scan asks for their first pages at once.
const rangesAhead = 8

// nextParts takes the parts in the next few ranges off a scan. A scan with a limit is its own
// only part, since the first range may be enough.
func (rd reader) nextParts(ctx context.Context, c *cursor) (parts []*cursor, err error) {
	if c.limited {
		return []*cursor{c}, nil
	}
	for len(parts) < rangesAhead && !c.done() {
		part, err := c.takeRange(ctx, rd.client)
		if err != nil {
			return nil, err
		}
		parts = append(parts, &cursor{scanOptions: c.scanOptions, span: part})
	}
	return parts, nil
}

// streamPart yields a page, and then the rest of its part. It reports whether the scan goes on.
func (rd reader) streamPart(ctx context.Context, c *cursor, pairs []KeyValue, yield func(KeyValue) bool) (more bool, err error) {
	for {
		for _, pair := range pairs {
			if err := rd.protection.Use(); err != nil {
				return false, err
			}
			if !yield(pair) {
				return false, nil
			}
		}
		if c.done() {
			return true, nil
		}
		pairs, err = rd.page(ctx, c, c.limit)
		if err != nil {
			return false, err
		}
	}
}

// getPresent reads one key outside any transaction.
func getPresent(ctx context.Context, c *client.Client, key []byte, opts []GetOption) ([]byte, error) {
	if err := kv.CheckKey(key); err != nil {
		return nil, err
	}
	if slices.Contains(opts, stale) {
		return getStale(ctx, c, key)
	}
	return reader{client: c}.get(ctx, key)
}

// getManyPresent reads keys as of one moment, in a View if one answer from one range will not do.
func getManyPresent(ctx context.Context, db *DB, keys [][]byte) (values [][]byte, err error) {
	if err := checkKeys(keys); err != nil {
		return nil, err
	}
	values, err = reader{client: db.client}.getMany(ctx, keys)
	if errors.Is(err, errNeedsSnapshot) {
		err = db.View(ctx, func(tx *Txn) (err error) {
			values, err = tx.GetMany(ctx, keys)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return values, nil
}
