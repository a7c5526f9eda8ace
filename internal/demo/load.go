package demo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"strconv"
	"sync/atomic"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/router"
)

const (
	keyPrefix = "demo/"
	writers   = 64
	// buckets is how many stretches of the keyspace the writes are spread over.
	// The demo cuts only between them, so their counts add up to a range's.
	buckets = 256
)

// load is a run's writes. Each has a number, which alone decides its key and value,
// and no key is written twice. Writer w makes writes w, w+writers, w+2*writers...
// and never skips one, so a count for each writer records all that was acknowledged.
type load struct {
	run      uint64 // keeps this run's keys apart from those of earlier ones
	acked    [writers]atomic.Uint64
	byBucket [buckets]atomic.Uint64
}

func newLoad() *load { return &load{run: rand.Uint64()} }

func bucketStart(bucket byte) []byte { return fmt.Appendf(nil, "%s%02x", keyPrefix, bucket) }

// pair returns write n.
func (l *load) pair(n uint64) (bucket byte, key, value []byte) {
	name := fmt.Appendf(nil, "/%016x/%d", l.run, n)
	sum := sha256.Sum256(name)
	return sum[0], append(bucketStart(sum[0]), name...), fmt.Appendf(nil, "%x", sum)
}

// write is one writer, until ctx ends.
func (l *load) write(ctx context.Context, db *router.DB, writer uint64) error {
	for ctx.Err() == nil {
		bucket, key, value := l.pair(l.acked[writer].Load()*writers + writer)
		switch err := db.Put(ctx, key, value); {
		case err == nil:
			l.acked[writer].Add(1)
			l.byBucket[bucket].Add(1)
		case !errors.Is(err, router.ErrUnavailable) && !errors.Is(err, router.ErrUnknownOutcome):
			return err
		}
	}
	return nil
}

// counts is how many writes have been acknowledged in each bucket.
type counts [buckets]uint64

func (l *load) counts() (c counts) {
	for i := range c {
		c[i] = l.byBucket[i].Load()
	}
	return c
}

func (c *counts) within(span kv.Span) (n uint64) {
	for bucket, count := range c {
		if span.Contains(bucketStart(byte(bucket))) {
			n += count
		}
	}
	return n
}

// verify reads back every acknowledged write, once the writers have stopped.
func (l *load) verify(ctx context.Context, db *router.DB) (verified uint64, err error) {
	for stored, err := range db.Scan(ctx, []byte(keyPrefix), router.PrefixEnd([]byte(keyPrefix))) {
		if err != nil {
			return verified, err
		}
		n, err := strconv.ParseUint(string(stored.Key[bytes.LastIndexByte(stored.Key, '/')+1:]), 10, 64)
		if err != nil || n/writers >= l.acked[n%writers].Load() {
			continue
		}
		_, key, value := l.pair(n)
		if !bytes.Equal(stored.Key, key) {
			continue
		}
		if !bytes.Equal(stored.Value, value) {
			return verified, fmt.Errorf("key %s holds %s, but %s was acknowledged", kv.Quote(key), kv.Quote(stored.Value), kv.Quote(value))
		}
		verified++
	}
	if acked := new(l.counts()).within(kv.Span{}); verified != acked {
		return verified, fmt.Errorf("%d writes were acknowledged, but %d were read back", acked, verified)
	}
	return verified, nil
}

// nextCut returns the first of the keyspace's half, quarters, eighths... at which no
// range starts, or nil if there is none.
func nextCut(ranges []router.RangeInfo) []byte {
	made := map[string]bool{}
	for _, r := range ranges {
		made[string(r.Start)] = true
	}
	for i := 1; i < buckets; i++ {
		if cut := bucketStart(bits.Reverse8(byte(i))); !made[string(cut)] {
			return cut
		}
	}
	return nil
}
