package mvcc

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/shardd/shardd/store"
)

// stagedVersions holds a batch's versions back until it commits, so that they can be
// written in key order, which Pebble inserts faster.
type stagedVersions struct {
	list []stagedVersion // in the order of their writes
	// byKey maps a key to one more than the index of its newest version in list[:indexed].
	// It is built on the first lookup, so blind writes never pay for it.
	byKey   map[string]int32
	indexed int

	order  []int32 // scratch
	writer store.VersionWriter
}

type stagedVersion struct {
	key []byte
	store.Version
	// older is the index of the key's previous staged version, or noVersion. It is set
	// when the version is indexed.
	older int32
}

// noVersion is the index of a version that is not staged.
const noVersion = -1

func (s *stagedVersions) add(key []byte, ver *store.Version) {
	s.list = append(s.list, stagedVersion{key: key, Version: *ver})
}

// newest returns the index of a key's newest staged version, or noVersion.
func (s *stagedVersions) newest(key []byte) int32 {
	if s.byKey == nil {
		s.byKey = map[string]int32{}
	}
	for ; s.indexed < len(s.list); s.indexed++ {
		v := &s.list[s.indexed]
		v.older = s.byKey[string(v.key)] - 1
		s.byKey[string(v.key)] = int32(s.indexed) + 1
	}
	return s.byKey[string(key)] - 1
}

// flush moves the versions to b in the engine's order: by key, and then newest first.
func (s *stagedVersions) flush(b store.Batch) {
	s.order = s.order[:0]
	for i := range s.list {
		s.order = append(s.order, int32(i))
	}
	slices.SortFunc(s.order, func(i, j int32) int {
		return cmp.Or(bytes.Compare(s.list[i].key, s.list[j].key), int(j-i))
	})
	for _, i := range s.order {
		s.writer.Put(b, s.list[i].key, &s.list[i].Version)
	}
	clear(s.list)
	clear(s.byKey)
	s.list = s.list[:0]
	s.indexed = 0
}
