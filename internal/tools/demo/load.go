package demo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/router"
)

const (
	keyPrefix = "demo/"
	writers   = 64
	readers   = 64
	// The keyspace is in stretches, by a key's first byte. The hot spot is one key in
	// each of a few neighbours.
	stretches = 256
	hotKeys   = 4
	// hotStride takes the hot spot a long way, and seldom back to where it has been.
	hotStride   = 88
	verifyBatch = 1000
)

// load is a run's writes, and the reads of its hot spot. Each write has a number, which
// alone decides its key and value, and no key is written twice. Writer w makes writes
// w, w+writers, w+2*writers... and never skips one, so a count for each writer records
// all that was acknowledged.
type load struct {
	run   uint64 // keeps this run's keys apart from those of earlier ones
	acked [writers]atomic.Uint64
	// first is, for each stretch, one more than the number of the first write acknowledged there.
	first         [stretches]atomic.Uint64
	hotMoves      atomic.Uint64
	writes, reads pace
}

func newLoad() *load {
	return &load{run: rand.Uint64(), writes: pace{rate.NewLimiter(0, writers)}, reads: pace{rate.NewLimiter(0, readers)}}
}

// pace is calls a second. A change holds for those who are waiting too.
type pace struct{ *rate.Limiter }

func (p pace) set(perSecond int) { p.SetLimit(rate.Limit(perSecond)) }

// await reports whether a call fell due before ctx ended.
func (p pace) await(ctx context.Context) bool {
	for p.Limit() == 0 || !p.Allow() {
		if !sleep(ctx, rand.N(40*time.Millisecond)) {
			return false
		}
	}
	return ctx.Err() == nil
}

// pair returns write n.
func (l *load) pair(n uint64) (stretch byte, key, value []byte) {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d/%d", l.run, n))
	return sum[0], fmt.Appendf(nil, "%s%x", keyPrefix, sum[:8]), fmt.Appendf(nil, "%x", sum[8:])
}

func transient(err error) bool {
	return errors.Is(err, router.ErrUnavailable) || errors.Is(err, router.ErrUnknownOutcome)
}

// write is one writer, until ctx ends.
func (l *load) write(ctx context.Context, db *router.DB, writer uint64) error {
	for l.writes.await(ctx) {
		n := l.acked[writer].Load()*writers + writer
		stretch, key, value := l.pair(n)
		if err := db.Put(ctx, key, value); err == nil {
			l.acked[writer].Add(1)
			l.first[stretch].CompareAndSwap(0, n+1)
		} else if !transient(err) {
			return err
		}
	}
	return nil
}

// read is one reader of the hot spot, until ctx ends.
func (l *load) read(ctx context.Context, db *router.DB) error {
	for l.reads.await(ctx) {
		n := l.first[(l.hotMoves.Load()*hotStride+rand.Uint64N(hotKeys))%stretches].Load()
		if n == 0 {
			continue
		}
		_, key, _ := l.pair(n - 1)
		if _, err := db.Get(ctx, key); err != nil && !transient(err) {
			return err
		}
	}
	return nil
}

func compare(key, got, want []byte) error {
	if got == nil {
		return fmt.Errorf("key %s is absent, but %s was acknowledged", kv.Quote(key), kv.Quote(want))
	} else if !bytes.Equal(got, want) {
		return fmt.Errorf("key %s holds %s, but %s was acknowledged", kv.Quote(key), kv.Quote(got), kv.Quote(want))
	}
	return nil
}

func (l *load) written() (n uint64) {
	for i := range l.acked {
		n += l.acked[i].Load()
	}
	return n
}

// verify reads back every acknowledged write, once the writers have stopped.
func (l *load) verify(ctx context.Context, db *router.DB) (verified uint64, err error) {
	for writer := range uint64(writers) {
		for i, acked := uint64(0), l.acked[writer].Load(); i < acked; {
			var keys, values [][]byte
			for ; i < acked && len(keys) < verifyBatch; i++ {
				_, key, value := l.pair(i*writers + writer)
				keys = append(keys, key)
				values = append(values, value)
			}
			stored, err := db.GetMany(ctx, keys)
			if err != nil {
				return verified, err
			}
			for k, key := range keys {
				if err := compare(key, stored[k], values[k]); err != nil {
					return verified, err
				}
				verified++
			}
		}
	}
	return verified, nil
}

// widestMiddle returns the middle of the range that has the most stretches, or nil if none has two.
func widestMiddle(ranges []kv.Span) []byte {
	var widest [][]byte
	for _, r := range ranges {
		var starts [][]byte
		for stretch := range stretches {
			if start := fmt.Appendf(nil, "%s%02x", keyPrefix, stretch); r.Contains(start) {
				starts = append(starts, start)
			}
		}
		if len(starts) > len(widest) {
			widest = starts
		}
	}
	if len(widest) < 2 {
		return nil
	}
	return widest[len(widest)/2]
}
