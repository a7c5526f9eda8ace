package router

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// Get returns the value of key, or ErrNotFound. It sees every write that was
// acknowledged before it began.
func (db *DB) Get(ctx context.Context, key []byte) ([]byte, error) {
	if err := kv.CheckKey(key); err != nil {
		return nil, err
	}
	return reader{db: db}.get(ctx, key)
}

// GetMany returns the values that keys had at one moment, in their order, with nil
// for a key that is absent. Unless one range can answer at once, it is a View.
func (db *DB) GetMany(ctx context.Context, keys [][]byte) (values [][]byte, err error) {
	if err := checkKeys(keys); err != nil {
		return nil, err
	}
	if values, err = (reader{db: db}).getMany(ctx, keys); errors.Is(err, errNotPlain) {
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

func checkKeys(keys [][]byte) error {
	for _, key := range keys {
		if err := kv.CheckKey(key); err != nil {
			return err
		}
	}
	return nil
}

// notFound is an ErrNotFound whose text is made only if someone wants it.
type notFound []byte

func (key notFound) Error() string { return fmt.Sprintf("%v: %s", ErrNotFound, kv.Quote(key)) }

func (notFound) Unwrap() error { return ErrNotFound }

// errNotPlain ends a read of the present that one answer cannot satisfy.
var errNotPlain = errors.New("the read needs a tick")

// reader reads at a tick or, with none, the present.
type reader struct {
	db    *DB
	at    kv.OracleTS
	lease *readLease // set with the tick
	// recent is told of spans in which something read may be younger than the tick.
	// Several tasks may call it at once.
	recent func(kv.Span)
}

func (rd reader) saw(response *api.Response, span func() kv.Span) {
	if response.Recent && rd.recent != nil {
		rd.recent(span())
	}
}

func (rd reader) get(ctx context.Context, key []byte) ([]byte, error) {
	rd.lease.beginWait()
	defer rd.lease.endWait()
	response, err := rd.db.send(ctx, call{Target: Target{Key: key}}, func(api.Route, bool) api.Request {
		return api.Request{Op: api.OpGet, ReadTS: rd.at, Key: key}
	})
	if err != nil {
		return nil, err
	}
	rd.saw(&response, func() kv.Span { return kv.Point(key) })
	if response.Code == api.NotFound {
		return nil, notFound(bytes.Clone(key))
	}
	return append([]byte{}, response.Body...), nil // a copy, or it would hold its whole frame
}

func (rd reader) getMany(ctx context.Context, keys [][]byte) ([][]byte, error) {
	rd.lease.beginWait()
	defer rd.lease.endWait()
	wanted := sorted[int]{make([]int, len(keys)), func(i int) []byte { return keys[i] }}
	for i := range keys {
		wanted.items[i] = i
	}
	slices.SortFunc(wanted.items, func(a, b int) int { return bytes.Compare(keys[a], keys[b]) })
	all := wanted.items
	wanted.items = slices.CompactFunc(slices.Clone(all), func(a, b int) bool { return bytes.Equal(keys[a], keys[b]) })

	values := make([][]byte, len(keys))
	err := rd.db.spread(ctx, wanted.seek, func(part kv.Span) ([]byte, error) { return rd.getPart(ctx, wanted, part, values) })
	if err != nil {
		return nil, err
	}
	for n := 1; n < len(all); n++ {
		if i, twin := all[n], all[n-1]; bytes.Equal(keys[i], keys[twin]) {
			values[i] = bytes.Clone(values[twin])
		}
	}
	return values, nil
}

func (rd reader) getPart(ctx context.Context, wanted sorted[int], part kv.Span, values [][]byte) (end []byte, err error) {
	size := func(i int) int { return len(wanted.key(i)) + 2 }
	asked, _ := wanted.within(part, size)
	if rd.at == 0 && len(asked) < len(wanted.items) {
		return nil, errNotPlain
	}
	response, err := rd.db.send(ctx, call{Target: Target{Key: part.Start}}, func(route api.Route, _ bool) api.Request {
		var body []byte
		asked, _ = wanted.within(part.Intersect(route.Desc.Span), size)
		for _, i := range asked {
			body = wire.AppendBytes(body, wanted.key(i))
		}
		return api.Request{Op: api.OpGetMany, ReadTS: rd.at, Key: part.Start, Body: body}
	})
	if err != nil {
		return nil, err
	}
	if response.Code == api.Blocked {
		return nil, errNotPlain
	}
	r, n := wire.NewReader(bytes.Clone(response.Body)), 0
	for ; n < len(asked) && (n == 0 || r.More()); n++ {
		values[asked[n]] = r.Bytes()
	}
	if rd.at == 0 && n < len(wanted.items) {
		return nil, errNotPlain
	}
	end = kv.After(wanted.key(asked[n-1]))
	rd.saw(&response, func() kv.Span { return kv.Span{Start: part.Start, End: end} })
	return end, r.Err()
}
