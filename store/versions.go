package store

import (
	"bytes"
	"iter"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
)

// Version is one state of a user key.
type Version struct {
	Stamp kv.Timestamp
	// Writer lets a retry find its first result wherever the key has moved.
	Writer    kv.RequestID
	Tombstone bool
	// Local is set when Stamp came from a leader's floor and not from the oracle.
	Local bool
	Value []byte
}

const (
	tombstoneFlag = 1 << iota
	localFlag
)

// versionOverhead is about what the encoding adds to a key and its value.
const versionOverhead = 32

// Size is what a version of key counts for in its range's size.
func (ver *Version) Size(key []byte) int64 { return int64(len(key) + len(ver.Value) + versionOverhead) }

// VersionWriter adds versions to batches. Its zero value is ready for use.
type VersionWriter struct {
	key, head []byte
}

// Put adds a version of key to b.
func (w *VersionWriter) Put(b Batch, key []byte, ver *Version) {
	var flags byte
	if ver.Tombstone {
		flags |= tombstoneFlag
	}
	if ver.Local {
		flags |= localFlag
	}
	w.head = wire.AppendUint(wire.AppendFixed(append(w.head[:0], flags), ver.Writer.Client), ver.Writer.Seq)
	b.Set(w.encode(key, ver.Stamp), w.head, ver.Value)
}

func (w *VersionWriter) encode(key []byte, stamp kv.Timestamp) []byte {
	w.key = appendSuffix(appendUserKey(w.key[:0], key), stamp)
	return w.key
}

// version decodes the version that the iterator is on.
func (v *View) version() Version {
	r := wire.NewReader(v.value())
	flags := r.Byte()
	ver := Version{
		Stamp:     decodeSuffix(v.it.Key()),
		Writer:    kv.RequestID{Client: kv.ClientID(r.Fixed()), Seq: r.Uint()},
		Tombstone: flags&tombstoneFlag != 0,
		Local:     flags&localFlag != 0,
		Value:     r.Rest(),
	}
	if err := r.Err(); err != nil {
		v.Fail(v.it.Key(), err)
	}
	return ver
}

func (v *View) prefix() []byte {
	key := v.it.Key()
	return key[:len(key)-suffixSize]
}

func (v *View) seekNewest(key []byte) bool {
	if !v.wholeUser {
		v.bound(prefixExtent(userPrefix))
		v.wholeUser = true
	}
	v.seek = appendUserKey(v.seek[:0], key)
	return v.at(v.it.SeekPrefixGE(v.seek))
}

// Latest returns the newest version of key, which may be a tombstone.
func (v *View) Latest(key []byte) (Version, bool) {
	if !v.seekNewest(key) {
		return Version{}, false
	}
	return v.version(), true
}

// Versions yields the versions of key, newest first.
func (v *View) Versions(key []byte) iter.Seq[Version] {
	return func(yield func(Version) bool) {
		for ok := v.seekNewest(key); ok && yield(v.version()); ok = v.at(v.it.Next()) {
		}
	}
}

// Scan yields the newest version of each key in span, tombstones too.
func (v *View) Scan(span kv.Span, reverse bool) iter.Seq2[[]byte, Version] {
	return func(yield func([]byte, Version) bool) {
		if span.Empty() {
			return
		}
		e := UserExtent(span)
		v.bound(e)
		if reverse {
			v.scanBackward(e, yield)
		} else {
			v.scanForward(e, yield)
		}
	}
}

// enter notes the user key that the iterator is on, in v.seek and v.key.
func (v *View) enter() {
	v.seek = append(v.seek[:0], v.prefix()...)
	v.key = decodeUserKey(v.key[:0], v.seek)
}

// Both directions step once and then seek: most keys have one version, and a
// hot one may have millions.

func (v *View) scanForward(e Extent, yield func([]byte, Version) bool) {
	for ok := v.at(v.it.SeekGE(e.Lower)); ok; {
		v.enter()
		if !yield(v.key, v.version()) {
			return
		}
		if ok = v.at(v.it.Next()); ok && bytes.Equal(v.prefix(), v.seek) {
			v.seek = appendSuccessor(v.seek[:0], v.prefix())
			ok = v.at(v.it.SeekGE(v.seek))
		}
	}
}

func (v *View) scanBackward(e Extent, yield func([]byte, Version) bool) {
	value := []byte{}
	keep := func() Version {
		ver := v.version()
		value = append(value[:0], ver.Value...)
		ver.Value = value
		return ver
	}
	for ok := v.at(v.it.SeekLT(e.Upper)); ok; {
		v.enter()
		ver := keep() // the oldest, and usually the only one
		if ok = v.at(v.it.Prev()); ok && bytes.Equal(v.prefix(), v.seek) {
			if !v.at(v.it.SeekGE(v.seek)) {
				return
			}
			ver = keep()
			ok = v.at(v.it.Prev())
		}
		if !yield(v.key, ver) {
			return
		}
	}
}

// History yields every version in span: keys ascending, each newest first.
func (v *View) History(span kv.Span) iter.Seq2[[]byte, Version] {
	return func(yield func([]byte, Version) bool) {
		if span.Empty() {
			return
		}
		for range v.All(UserExtent(span)) {
			v.enter()
			if !yield(v.key, v.version()) {
				return
			}
		}
	}
}
