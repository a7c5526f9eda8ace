// Package rowcache keeps the newest record of recently used keys. A lookup touches
// two places in memory, where one in the engine touches dozens even if every block
// is cached.
//
// One writer keeps the cache current: it calls Set for each key that it changes,
// then commits to the engine, then calls Settle. Readers may add what they find in
// the engine with Offer. A record that is found is therefore the key's newest,
// committed or about to be.
package rowcache

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// Generation names an unbroken stretch of one writer's care for some keys. Whoever
// changes them by other means than Set takes a new one, which hides the old records.
type Generation uint64

// Round counts the calls of Settle.
type Round uint64

// Cache is safe for concurrent use. Its memory is outside the Go heap, and is taken
// only as it fills; then the oldest records make room.
type Cache struct {
	shards  [shardCount]shard
	free    func()
	tenures atomic.Uint64
	settled atomic.Uint64
}

const (
	shardCount = 16
	// A bucket is one cache line: the round of its last Set, and slots. A slot is
	// part of a key's hash above the place of its record.
	bucketBytes = 64
	placeBits   = 48
	// One bucket for so many bytes of records.
	bucketShare = 1024
	// A record is its tenure, the lengths of its key and value, and then those.
	headerBytes = 12
	maxRecord   = 16 << 10
)

type shard struct {
	mu      sync.Mutex
	buckets []byte
	ring    []byte
	// head is the place of the next record. Places only rise; the ring holds the last ones.
	head uint64
}

// New returns a cache of about the given size.
func New(size int) (*Cache, error) {
	buckets := max(1, size/shardCount/(bucketShare+bucketBytes))
	memory, free, err := allocate(shardCount * buckets * (bucketBytes + bucketShare))
	if err != nil {
		return nil, err
	}
	c := &Cache{free: sync.OnceFunc(free)}
	index, rings := memory[:shardCount*buckets*bucketBytes], memory[shardCount*buckets*bucketBytes:]
	for i := range c.shards {
		s := &c.shards[i]
		s.buckets, s.ring = index[i*buckets*bucketBytes:][:buckets*bucketBytes], rings[i*buckets*bucketShare:][:buckets*bucketShare]
		s.head = 2 * uint64(len(s.ring)) // an empty slot's place has long been passed
	}
	return c, nil
}

// Close frees the cache, which nobody may be using.
func (c *Cache) Close() { c.free() }

// NewGeneration returns a tenure that no record has.
func (c *Cache) NewGeneration() Generation { return Generation(c.tenures.Add(1)) }

// Settle says that the engine has all that has been Set.
func (c *Cache) Settle() { c.settled.Add(1) }

// Settled must be read before opening the view of the engine that an Offer comes from.
func (c *Cache) Settled() Round { return Round(c.settled.Load()) }

// Get appends a key's record to b, if it is there.
func (c *Cache) Get(b []byte, t Generation, key []byte) ([]byte, bool) {
	s, bucket, tag := c.lock(key)
	defer s.mu.Unlock()
	slot := s.slot(bucket, tag)
	if slot.tag() != tag {
		return b, false
	}
	r := s.record(slot.place())
	if r == nil || r.tenure() != t || !bytes.Equal(r.key(), key) {
		return b, false
	}
	return append(b, r.value()...), true
}

// Set makes head and tail, joined, the record of a key.
func (c *Cache) Set(t Generation, key, head, tail []byte) {
	s, bucket, tag := c.lock(key)
	defer s.mu.Unlock()
	binary.LittleEndian.PutUint64(bucket, c.settled.Load()+1)
	s.store(bucket, tag, t, key, head, tail)
}

// Offer is Set for the newest record in a view, unless the key may have been Set since.
func (c *Cache) Offer(seen Round, t Generation, key, head, tail []byte) {
	s, bucket, tag := c.lock(key)
	defer s.mu.Unlock()
	if Round(binary.LittleEndian.Uint64(bucket)) <= seen {
		s.store(bucket, tag, t, key, head, tail)
	}
}

func (c *Cache) lock(key []byte) (s *shard, bucket []byte, tag uint64) {
	hash := xxhash.Sum64(key)
	s = &c.shards[hash%shardCount]
	s.mu.Lock()
	n := uint64(uint32(hash>>8)) * uint64(len(s.buckets)/bucketBytes) >> 32
	return s, s.buckets[n*bucketBytes:][:bucketBytes], hash >> placeBits
}

// slot returns the only slot that a key with the tag can have: that of the same tag,
// or else the oldest.
func (s *shard) slot(bucket []byte, tag uint64) (oldest slot) {
	oldest = bucket[8:]
	for rest := slot(bucket[8:]); len(rest) > 0; rest = rest[8:] {
		if rest.tag() == tag {
			return rest
		}
		if s.age(rest.place()) > s.age(oldest.place()) {
			oldest = rest
		}
	}
	return oldest
}

func (s *shard) age(place uint64) uint64 { return s.head - place }

// record returns nil if the ring has moved past the place.
func (s *shard) record(place uint64) record {
	if size := uint64(len(s.ring)); s.age(place) <= size {
		return s.ring[place%size:]
	}
	return nil
}

func (s *shard) store(bucket []byte, tag uint64, t Generation, key, head, tail []byte) {
	slot, size := s.slot(bucket, tag), headerBytes+len(key)+len(head)+len(tail)
	if size > min(maxRecord, len(s.ring)) {
		if slot.tag() == tag {
			slot.set(tag, 0)
		}
		return
	}
	var r record
	if slot.tag() == tag {
		r = s.record(slot.place())
	}
	if r == nil || r.size() < size {
		r = s.grow(size)
		slot.set(tag, s.head-uint64(size))
	}
	binary.LittleEndian.PutUint64(r, uint64(t))
	binary.LittleEndian.PutUint16(r[8:], uint16(len(key)))
	binary.LittleEndian.PutUint16(r[10:], uint16(len(head)+len(tail)))
	copy(r.key(), key)
	copy(r.value()[copy(r.value(), head):], tail)
}

func (s *shard) grow(size int) record {
	ring := uint64(len(s.ring))
	if s.head >= 1<<placeBits-2*ring { // places would no longer fit their slots
		for rest := s.buckets; len(rest) > 0; rest = rest[bucketBytes:] {
			clear(rest[8:bucketBytes])
		}
		s.head = 2 * ring
	}
	if left := ring - s.head%ring; left < uint64(size) {
		s.head += left
	}
	r := s.ring[s.head%ring:]
	s.head += uint64(size)
	return r
}

type slot []byte

func (s slot) tag() uint64   { return binary.LittleEndian.Uint64(s) >> placeBits }
func (s slot) place() uint64 { return binary.LittleEndian.Uint64(s) & (1<<placeBits - 1) }

func (s slot) set(tag, place uint64) { binary.LittleEndian.PutUint64(s, tag<<placeBits|place) }

type record []byte

func (r record) tenure() Generation { return Generation(binary.LittleEndian.Uint64(r)) }
func (r record) keyEnd() int        { return headerBytes + int(binary.LittleEndian.Uint16(r[8:])) }
func (r record) size() int          { return r.keyEnd() + int(binary.LittleEndian.Uint16(r[10:])) }
func (r record) key() []byte        { return r[headerBytes:r.keyEnd()] }
func (r record) value() []byte      { return r[r.keyEnd():r.size()] }
