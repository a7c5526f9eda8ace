package store

import (
	"bytes"
	"errors"
	"fmt"
)

// The first byte of an engine key says what the key belongs to. This is the whole table, and
// docs/storage.md has the layout under each prefix.
//
// A multiraft host uses only replicaPrefix. A shardd node uses all but appPrefix.
const (
	deadlinePrefix         = 'd' // when keys expire
	rangeTombstonePrefix   = 'e' // range tombstones, by first key
	replicaTombstonePrefix = 'g' // the lowest ID that a new replica of a range may have
	lockPrefix             = 'l' // locks and transaction records
	nodePrefix             = 'n' // the node's own records
	replicaPrefix          = 'r' // each replica's own records, and its Raft log
	systemPrefix           = 's' // the system range's records
	userPrefix             = 'u' // the versions of user keys
	appPrefix              = 'x' // other programs' state machines; see AppKey
)

// The key of a replica's own record is replicaPrefix, the range ID and one of these kinds.
const (
	appliedKind    = 'a'
	stateKind      = 'd'
	hardStateKind  = 'h'
	entryKind      = 'l' // followed by the entry's index
	quarantineKind = 'q'
	truncatedKind  = 't'
)

// replicaKeySize is the length of such a key, up to and including the kind.
const replicaKeySize = 1 + 8 + 1

// ErrReservedKey is the error of a batch or a table that was given a key, or an extent, that
// would collide with the engine's own records. Nothing of the batch is written, and the
// engine remains usable.
var ErrReservedKey = errors.New("reserved key")

// AppKey returns the engine key under which a state machine other than shardd's can keep
// key. These keys are never reserved, whatever bytes they hold, and they sort as key does.
//
// A state machine may also write keys without this prefix, except for two kinds: those that
// begin with 'r', and those that begin with 'u' and have the bytes 0x00 0x01 just before their
// last 17 bytes.
func AppKey(key []byte) []byte { return append([]byte{appPrefix}, key...) }

// AppExtent is the AppKey of every key that begins with prefix.
func AppExtent(prefix []byte) Extent {
	lower := AppKey(prefix)
	last := len(lower) - 1
	for lower[last] == 0xff { // appPrefix ends the search
		last--
	}
	upper := bytes.Clone(lower[:last+1])
	upper[last]++
	return Extent{lower, upper}
}

// prefixExtent is every key that begins with a byte. After 0xff there is no upper bound.
func prefixExtent(prefix byte) Extent {
	if prefix == 0xff {
		return Extent{Lower: []byte{prefix}}
	}
	return Extent{[]byte{prefix}, []byte{prefix + 1}}
}

// checkKey refuses a key that the engine would mistake for a Raft record or an MVCC version.
func checkKey(key []byte) error {
	switch {
	case len(key) == 0:
		return reservedKey(key, "is empty")
	case key[0] == replicaPrefix && !isReplicaKey(key):
		return reservedKey(key, "begins with 'r', as the Raft logs and records do")
	case hasVersionLayout(key) && !isVersionKey(key):
		// Pebble requires keys to sort by their prefix (see PrefixLen) first, and this key would
		// not.
		return reservedKey(key, "begins with 'u' and has 0x00 0x01 before its last 17 bytes, as a version of a shardd key does")
	default:
		return nil
	}
}

func reservedKey(key []byte, why string) error {
	return fmt.Errorf("%w: %q %s; use store.AppKey", ErrReservedKey, string(key), why)
}

// checkExtent refuses an extent that covers both Raft records and other keys.
func checkExtent(e Extent) error {
	for _, boundary := range []string{string(replicaPrefix), string(replicaPrefix + 1)} {
		if string(e.Lower) < boundary && boundary < string(e.Upper) {
			return fmt.Errorf("%w: the keys from %q to %q include the Raft logs and records, which begin with 'r'; use store.AppExtent",
				ErrReservedKey, string(e.Lower), string(e.Upper))
		}
	}
	return nil
}

// isReplicaKey reports whether a key with replicaPrefix is that of a replica's record.
func isReplicaKey(key []byte) bool {
	if len(key) < replicaKeySize {
		return false
	}
	switch key[replicaKeySize-1] {
	case entryKind:
		return len(key) == replicaKeySize+8
	case appliedKind, stateKind, hardStateKind, quarantineKind, truncatedKind:
		return len(key) == replicaKeySize
	default:
		return false
	}
}
