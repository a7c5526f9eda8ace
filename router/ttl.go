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

func renew(ctx context.Context, c *client.Client, key []byte, d time.Duration) error {
	response, err := write(ctx, c, kv.Write{Kind: kv.Renew, Key: key}, TTL(d))
	if err == nil && response.Code == api.NotFound {
		return notFound(bytes.Clone(key))
	}
	return err
}

func timeLeft(ctx context.Context, c *client.Client, key []byte) (time.Duration, error) {
	if err := kv.CheckKey(key); err != nil {
		return 0, err
	}
	ctx, cancel := c.WithDefaultTimeout(ctx)
	defer cancel()
	target := api.Target{Key: key}
	request := api.Request{Op: api.OpExport, Body: api.ExportRequest{Span: kv.Point(key)}.Encode()}
	response, err := c.Read(ctx, target, func(api.Route) api.Request { return request })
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
	now, err := client.Invoke(ctx, c, target, api.RangeTime, api.None{})
	if err != nil {
		return 0, err
	}
	return max(now.Latest.Until(deadline), time.Millisecond), nil
}
