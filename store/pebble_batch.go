package store

import (
	"cmp"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// uncheckedBatch is a Batch that accepts any key, reserved or not. It belongs to one goroutine.
// Its methods ignore Pebble's errors, because writes to an unindexed batch cannot fail.
type uncheckedBatch struct {
	batch    *pebble.Batch
	throttle *writeThrottle
}

func (b *uncheckedBatch) Set(key, head, tail []byte) {
	op := b.batch.SetDeferred(len(key), len(head)+len(tail))
	copy(op.Key, key)
	n := copy(op.Value, head)
	copy(op.Value[n:], tail)
	_ = op.Finish()
}

func (b *uncheckedBatch) Delete(key []byte) { _ = b.batch.Delete(key, nil) }

func (b *uncheckedBatch) Clear(e Extent) { _ = b.batch.DeleteRange(e.Lower, e.Upper, nil) }

func (b *uncheckedBatch) Commit(sync bool) error {
	time.Sleep(b.throttle.delay(b.batch.Len()))
	options := pebble.NoSync
	if sync {
		options = pebble.Sync
		if b.batch.Empty() { // Pebble would skip an empty batch, and not sync
			_ = b.batch.LogData(nil, nil)
		}
	}
	return cmp.Or(b.batch.Commit(options), b.batch.Close())
}

// pebbleBatch is the Batch of a Pebble. It fails as a whole if it was given a reserved key.
type pebbleBatch struct {
	uncheckedBatch
	refusal error // the first ErrReservedKey, if any
}

func (b *pebbleBatch) Set(key, head, tail []byte) {
	if b.refusal == nil {
		b.refusal = checkKey(key)
	}
	b.uncheckedBatch.Set(key, head, tail)
}

func (b *pebbleBatch) Clear(e Extent) {
	if b.refusal == nil {
		b.refusal = checkExtent(e)
	}
	b.uncheckedBatch.Clear(e)
}

func (b *pebbleBatch) Commit(sync bool) error {
	if b.refusal != nil {
		return errors.Join(b.refusal, b.batch.Close())
	}
	return b.uncheckedBatch.Commit(sync)
}
