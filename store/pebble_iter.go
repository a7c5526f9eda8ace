package store

import (
	"github.com/cockroachdb/pebble/v2"
)

// pebbleIter is the Iterator of a Pebble. It reports every error to the damage monitor, and
// belongs to one goroutine.
type pebbleIter struct {
	*pebble.Iterator
	monitor *damageMonitor
}

func (it *pebbleIter) ValueAndErr() ([]byte, error) {
	value, err := it.Iterator.ValueAndErr()
	return value, it.monitor.observe(err)
}

func (it *pebbleIter) Error() error { return it.monitor.observe(it.Iterator.Error()) }

func (it *pebbleIter) Close() error { return it.monitor.observe(it.Iterator.Close()) }

func (it *pebbleIter) Steps() int64 { return int64(it.Stats().InternalStats.PointCount) }

func (it *pebbleIter) Peek() (length int, flags byte) {
	value := it.LazyValue()
	if attribute, separated := value.TryGetShortAttribute(); separated {
		return value.Len(), byte(attribute)
	}
	return value.Len(), Flags(value.ValueOrHandle)
}

func (it *pebbleIter) ValueFile() uint64 {
	if fetcher := it.LazyValue().Fetcher; fetcher != nil {
		return uint64(fetcher.BlobFileID)
	}
	return 0
}
