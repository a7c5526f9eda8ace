// Package rowcache keeps the newest record of recently used keys. A lookup reads
// two locations in memory, where one in the engine reads dozens even if every block
// is cached.
//
// One writer, the apply goroutine, keeps the cache current. It calls Set or Refresh for each
// key that it changes, then commits to the engine, then calls EndRound. Readers, on any
// goroutine, may add what they find in the engine with Offer. A record that is found is
// therefore the key's newest, committed or about to be.
//
// The cache also knows [Gaps], the spans whose keys have all been deleted.
package rowcache

import (
	"bytes"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// Generation tags every record, and Get finds only records of the generation that it is given.
// Whoever changes keys without calling Set takes a new generation, which invalidates all
// their old records at once.
type Generation uint64

// Round counts the calls of EndRound.
type Round uint64

// Cache is safe for concurrent use. Its memory is outside the Go heap, and is taken
// only as it fills; then new records overwrite the oldest.
type Cache struct {
	// Gaps is the spans that are known to have no keys.
	Gaps Gaps

	shards      [shardCount]shard
	free        func()
	generations atomic.Uint64
	rounds      atomic.Uint64
}

const (
	shardCount = 16
	// A bucket is one cache line: the round of its last Set, and slots. A slot is
	// part of a key's hash above the offset of its record.
	bucketBytes = 64
	offsetBits  = 48
	// bucketShare is how many bytes of the ring there are for each bucket.
	bucketShare = 1024
	// A record is its generation, the lengths of its key and value, and then those.
	headerBytes = 12
	maxRecord   = 16 << 10
)

// shard is a hash table, in buckets, over records that are written in turn around a ring.
type shard struct {
	mu      sync.Mutex
	buckets []byte
	ring    []byte
	// head is the offset of the next record. Offsets only rise, and the ring holds the last
	// len(ring) of them.
	head uint64
}

// New returns a cache of about the given size.
func New(size int) (*Cache, error) {
	buckets := max(1, size/shardCount/(bucketShare+bucketBytes))
	indexBytes := buckets * bucketBytes
	ringBytes := buckets * bucketShare
	ringStarts := make([]int, shardCount)
	for i := range ringStarts {
		ringStarts[i] = shardCount*indexBytes + i*ringBytes
	}
	// A few records would otherwise take a huge page in every ring.
	memory, free, err := allocate(shardCount*(indexBytes+ringBytes), ringStarts)
	if err != nil {
		return nil, err
	}
	c := &Cache{free: sync.OnceFunc(free)}
	for i := range c.shards {
		s := &c.shards[i]
		s.buckets = memory[i*indexBytes:][:indexBytes]
		s.ring = memory[ringStarts[i]:][:ringBytes]
		s.head = 2 * uint64(len(s.ring)) // so that an empty slot's offset, zero, counts as overwritten
	}
	return c, nil
}

// Close frees the cache, which nobody may be using.
func (c *Cache) Close() { c.free() }

// NewGeneration returns a generation that no record has.
func (c *Cache) NewGeneration() Generation { return Generation(c.generations.Add(1)) }

// EndRound records that the engine has everything that has been Set.
func (c *Cache) EndRound() { c.rounds.Add(1) }

// Round returns how many rounds have ended.
func (c *Cache) Round() Round { return Round(c.rounds.Load()) }

// Get appends a key's record to b, if it is there.
func (c *Cache) Get(b []byte, gen Generation, key []byte) ([]byte, bool) {
	s, bucket, tag := c.lock(key)
	defer s.mu.Unlock()
	slot := s.slot(bucket, tag)
	if slot.tag() != tag {
		return b, false
	}
	r := s.record(slot.offset())
	if r == nil || r.generation() != gen || !bytes.Equal(r.key(), key) {
		return b, false
	}
	return append(b, r.value()...), true
}

// Set makes head and tail, joined, the record of a key.
func (c *Cache) Set(gen Generation, key, head, tail []byte) {
	s, bucket, tag := c.lock(key)
	defer s.mu.Unlock()
	binary.LittleEndian.PutUint64(bucket, c.rounds.Load()+1)
	s.store(bucket, tag, gen, key, head, tail)
}

// Refresh is Set for a key that is not worth another's place. It is stored only if it has a place
// already, or if the cache has room that it has never used.
func (c *Cache) Refresh(gen Generation, key, head, tail []byte) {
	s, bucket, tag := c.lock(key)
	defer s.mu.Unlock()
	binary.LittleEndian.PutUint64(bucket, c.rounds.Load()+1)
	slot := s.slot(bucket, tag)
	if slot.tag() == tag || (slot.offset() == 0 && s.hasUnusedRoom(recordSize(key, head, tail))) {
		s.store(bucket, tag, gen, key, head, tail)
	}
}

// Offer is Set for a reader, with the newest record in its view of the engine. It does nothing
// if the key may have been Set since. seen must be the Round from before the view was opened.
func (c *Cache) Offer(seen Round, gen Generation, key, head, tail []byte) {
	s, bucket, tag := c.lock(key)
	defer s.mu.Unlock()
	if Round(binary.LittleEndian.Uint64(bucket)) <= seen {
		s.store(bucket, tag, gen, key, head, tail)
	}
}

// lock locks a key's shard, and returns it with the key's bucket and tag.
func (c *Cache) lock(key []byte) (s *shard, bucket []byte, tag uint64) {
	hash := xxhash.Sum64(key)
	s = &c.shards[hash%shardCount]
	s.mu.Lock()
	n := uint64(uint32(hash>>8)) * uint64(len(s.buckets)/bucketBytes) >> 32
	return s, s.buckets[n*bucketBytes:][:bucketBytes], hash >> offsetBits
}

// slot returns the only slot that a key with the tag can have: that of the same tag,
// or else the oldest.
func (s *shard) slot(bucket []byte, tag uint64) (oldest slot) {
	oldest = bucket[8:]
	for rest := slot(bucket[8:]); len(rest) > 0; rest = rest[8:] {
		if rest.tag() == tag {
			return rest
		}
		if s.age(rest.offset()) > s.age(oldest.offset()) {
			oldest = rest
		}
	}
	return oldest
}

// hasUnusedRoom reports whether size bytes still fit in the ring's first lap, which begins at twice
// its length.
func (s *shard) hasUnusedRoom(size int) bool { return s.head+uint64(size) <= 3*uint64(len(s.ring)) }

func (s *shard) age(offset uint64) uint64 { return s.head - offset }

// record returns nil if the ring has moved past the offset.
func (s *shard) record(offset uint64) record {
	if size := uint64(len(s.ring)); s.age(offset) <= size {
		return s.ring[offset%size:]
	}
	return nil
}

// store writes a key's record, over its old one if that is large enough. A record too large to
// cache only invalidates the old one.
func (s *shard) store(bucket []byte, tag uint64, gen Generation, key, head, tail []byte) {
	slot := s.slot(bucket, tag)
	size := recordSize(key, head, tail)
	if size > min(maxRecord, len(s.ring)) {
		if slot.tag() == tag {
			slot.set(tag, 0)
		}
		return
	}
	var r record
	if slot.tag() == tag {
		r = s.record(slot.offset())
	}
	if r == nil || r.size() < size {
		r = s.reserve(size)
		slot.set(tag, s.head-uint64(size))
	}
	binary.LittleEndian.PutUint64(r, uint64(gen))
	binary.LittleEndian.PutUint16(r[8:], uint16(len(key)))
	binary.LittleEndian.PutUint16(r[10:], uint16(len(head)+len(tail)))
	copy(r.key(), key)
	copy(r.value(), head)
	copy(r.value()[len(head):], tail)
}

// reserve returns the next size bytes of the ring. A record never wraps around its end.
func (s *shard) reserve(size int) record {
	ring := uint64(len(s.ring))
	if s.head >= 1<<offsetBits-2*ring { // offsets would no longer fit their slots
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

func (s slot) tag() uint64    { return binary.LittleEndian.Uint64(s) >> offsetBits }
func (s slot) offset() uint64 { return binary.LittleEndian.Uint64(s) & (1<<offsetBits - 1) }

func (s slot) set(tag, offset uint64) { binary.LittleEndian.PutUint64(s, tag<<offsetBits|offset) }

type record []byte

func recordSize(key, head, tail []byte) int { return headerBytes + len(key) + len(head) + len(tail) }

func (r record) generation() Generation { return Generation(binary.LittleEndian.Uint64(r)) }
func (r record) keyEnd() int            { return headerBytes + int(binary.LittleEndian.Uint16(r[8:])) }
func (r record) size() int              { return r.keyEnd() + int(binary.LittleEndian.Uint16(r[10:])) }
func (r record) key() []byte            { return r[headerBytes:r.keyEnd()] }
func (r record) value() []byte          { return r[r.keyEnd():r.size()] }
