package router

import (
	"bytes"
	"context"
	"time"

	"github.com/shardd/shardd/internal/api"
	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/client"
)

// MaxTTL is the longest time to live: ten years.
const MaxTTL = kv.MaxTTL

// WriteOption configures a write.
type WriteOption struct {
	ttl    time.Duration
	hasTTL bool
}

// TTL has the written key deleted once d has passed, unless it is renewed or written again
// first. A write without this option makes its key permanent. Unless d is above zero and at
// most MaxTTL, the write fails with ErrInvalid.
//
// The expiry is a delete like any other, so the key is there until it has happened: not
// before d has passed, by the median of the nodes' clocks, and usually just after.
func TTL(d time.Duration) WriteOption { return WriteOption{ttl: d, hasTTL: true} }

// expiryOf returns what the last TTL among some options asks for.
func expiryOf(opts []WriteOption) (expiry kv.Expiry, err error) {
	for _, opt := range opts {
		if opt.hasTTL && err == nil {
			expiry, err = kv.ExpireAfter(opt.ttl)
		}
	}
	return expiry, err
}

// Renew has a key that was written with a TTL expire once d has passed from now, be that
// sooner or later than before. It is no write of the key, so no transaction conflicts with it and
// no watcher sees it. The error is ErrNotFound if the key is gone, and ErrInvalid if it is permanent.
func (db *DB) Renew(ctx context.Context, key []byte, d time.Duration) error {
	response, err := write(ctx, db.client, kv.Write{Kind: kv.Renew, Key: key}, TTL(d))
	if err == nil && response.Code == api.NotFound {
		return notFound(bytes.Clone(key))
	}
	return err
}

// TTL returns how long key has left, or ErrNotFound. It is zero only for a key that does not
// expire: one that is about to has a millisecond.
func (db *DB) TTL(ctx context.Context, key []byte) (time.Duration, error) {
	if err := kv.CheckKey(key); err != nil {
		return 0, err
	}
	ctx, cancel := db.client.WithDefaultTimeout(ctx)
	defer cancel()
	target := api.Target{Key: key}
	request := api.Request{Op: api.OpExport, Body: api.ExportRequest{Span: kv.Point(key)}.Encode()}
	response, err := db.client.Read(ctx, target, func(api.Route) api.Request { return request })
	if err != nil {
		return 0, err
	}
	page, err := api.DecodeExportPage(response.Body)
	if err != nil {
		return 0, err
	}
	if len(page.Entries) == 0 {
		return 0, notFound(bytes.Clone(key))
	}
	r := wire.NewReader(page.Entries)
	deadline := api.ReadExportEntry(r).Deadline
	if deadline == 0 || r.Err() != nil {
		return 0, r.Err()
	}
	now, err := client.Invoke(ctx, db.client, target, api.RangeTime, api.None{})
	if err != nil {
		return 0, err
	}
	return max(now.Latest.Until(deadline), time.Millisecond), nil
}
