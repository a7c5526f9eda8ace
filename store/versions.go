package store

import (
	"bytes"
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// This file encodes the versions of user keys and iterates over them. Package mvcc builds
// reads and conflict checks on it, and adds range tombstones, locks and the row cache.

// Version is one state of a user key.
type Version struct {
	TS kv.Timestamp
	// Writer is the request that wrote the version. It lets a retry find the result of its first
	// attempt, whichever range holds the key by then.
	Writer    kv.RequestID
	Tombstone bool
	// Local is set when a range's leader assigned TS, and not the oracle.
	Local bool
	// Expires is set if it was written with a time to live. Package mvcc keeps the deadline.
	Expires bool
	Value   []byte
}

const (
	tombstoneFlag = 1 << iota
	localFlag
	expiresFlag
)

// keyOverhead is what the encoding adds to a key without zeros.
const keyOverhead = 3 + suffixSize

// Size is what a version of key counts for in its range's size.
func (ver *Version) Size(key []byte) int64 {
	var writer [24]byte
	return int64(len(key) + keyOverhead + 1 + len(ver.Writer.Append(writer[:0])) + len(ver.Value))
}

// VersionInfo is what is known of a version without reading its value.
type VersionInfo struct {
	TS        kv.Timestamp
	Tombstone bool
	Size      int64
}

// VersionWriter adds versions to batches. Its zero value is ready for use. It reuses its
// buffers, so it belongs to one goroutine.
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
	if ver.Expires {
		flags |= expiresFlag
	}
	w.head = ver.Writer.Append(append(w.head[:0], flags))
	b.Set(w.encode(key, ver.TS), w.head, ver.Value)
}

func (w *VersionWriter) encode(key []byte, ts kv.Timestamp) []byte {
	w.key = appendSuffix(appendUserKey(w.key[:0], key), ts)
	return w.key
}

// version decodes the version that the iterator is on.
func (v *View) version() Version {
	r := wire.NewReader(v.value())
	flags := r.Byte()
	ver := Version{
		TS:        decodeSuffix(v.it.Key()),
		Writer:    kv.ReadRequestID(r),
		Tombstone: flags&tombstoneFlag != 0,
		Local:     flags&localFlag != 0,
		Expires:   flags&expiresFlag != 0,
		Value:     r.Rest(),
	}
	if err := r.Err(); err != nil {
		v.Fail(v.it.Key(), err)
	}
	return ver
}

// prefix returns the engine key that the iterator is on, without its timestamp.
func (v *View) prefix() []byte {
	key := v.it.Key()
	return key[:len(key)-suffixSize]
}

// seekVersion moves to the newest version of key up to a timestamp, if there is one.
func (v *View) seekVersion(key []byte, at kv.Timestamp) bool {
	v.boundByPrefix(userPrefix)
	v.seek = appendSuffix(appendUserKey(v.seek[:0], key), at)
	return v.positioned(v.it.SeekPrefixGE(v.seek))
}

// At returns the newest version of key up to a timestamp. It may be a tombstone.
func (v *View) At(key []byte, at kv.Timestamp) (Version, bool) {
	if !v.seekVersion(key, at) {
		return Version{}, false
	}
	return v.version(), true
}

// Versions yields the versions of key, newest first.
func (v *View) Versions(key []byte) iter.Seq[Version] {
	return func(yield func(Version) bool) {
		for ok := v.seekVersion(key, kv.MaxTimestamp); ok; ok = v.positioned(v.it.Next()) {
			if !yield(v.version()) {
				return
			}
		}
	}
}

// Scan yields what At would return for each key in span.
func (v *View) Scan(span kv.Span, at kv.Timestamp, reverse bool) iter.Seq2[[]byte, Version] {
	return v.ScanCached(ScanHooks{}, span, at, reverse)
}

// ScanHooks connect a scan to its caller's caches. Either may be nil.
type ScanHooks struct {
	// Cached is asked before a value is fetched from a blob file other than the one that has most
	// of the scan's values, which is slow. Its answer is used if it has the same timestamp.
	Cached func(key []byte) (Version, bool)
	// Newer is told of a key that has a version above the scan's timestamp, before the key is
	// yielded or passed.
	Newer func(key []byte)
}

func (h ScanHooks) newer(key []byte) {
	if h.Newer != nil {
		h.Newer(key)
	}
}

// read returns the version that the iterator is on, which is one of the current key.
func (v *View) read(hooks ScanHooks) Version {
	if hooks.Cached != nil && v.valueIsScattered() {
		if ver, ok := hooks.Cached(v.key); ok && ver.TS == decodeSuffix(v.it.Key()) {
			return ver
		}
	}
	return v.version()
}

// valueIsScattered reports whether the iterator's value is in another file than most have lately
// been. A file has its values in key order, so reading on in one is quicker than any lookup.
func (v *View) valueIsScattered() bool {
	file := v.it.ValueFile()
	return file != 0 && !v.mainFile.vote(file)
}

// ScanCached is Scan for a caller with caches.
func (v *View) ScanCached(hooks ScanHooks, span kv.Span, at kv.Timestamp, reverse bool) iter.Seq2[[]byte, Version] {
	return func(yield func([]byte, Version) bool) {
		if span.Empty() {
			return
		}
		e := UserExtent(span)
		v.bound(e)
		if reverse {
			v.scanBackward(e, at, hooks, yield)
		} else {
			v.scanForward(e, at, hooks, yield)
		}
	}
}

// setCurrentKey makes the user key that the iterator is on the current key. It is cached
// encoded in v.seek, and decoded in v.key.
func (v *View) setCurrentKey() {
	v.seek = append(v.seek[:0], v.prefix()...)
	v.key = decodeUserKey(v.key[:0], v.seek)
}

// onCurrentKey reports whether the iterator, after a move, is still on the current key.
func (v *View) onCurrentKey(valid bool) bool { return valid && bytes.Equal(v.prefix(), v.seek) }

// seekInCurrentKey moves to the current key's newest version up to a timestamp, or past the key.
func (v *View) seekInCurrentKey(at kv.Timestamp) bool {
	target := appendSuffix(v.seek, at)
	v.seek = target[:len(v.seek)]
	return v.positioned(v.it.SeekGE(target))
}

// scanSteps is how many of a key's versions a scan steps over before it seeks.
// Most keys have few, and a hot one may have millions.
const scanSteps = 4

func (v *View) scanForward(e Extent, at kv.Timestamp, hooks ScanHooks, yield func([]byte, Version) bool) {
	for ok := v.positioned(v.it.SeekGE(e.Lower)); ok; {
		v.setCurrentKey()
		if at.Less(decodeSuffix(v.it.Key())) {
			hooks.newer(v.key)
			ok = v.seekInCurrentKey(at)
			if !v.onCurrentKey(ok) {
				continue
			}
		}
		if !yield(v.key, v.read(hooks)) {
			return
		}
		ok = v.positioned(v.it.Next())
		for steps := 1; v.onCurrentKey(ok); steps++ {
			if steps == scanSteps {
				v.seek = appendSuccessor(v.seek[:0], v.prefix())
				ok = v.positioned(v.it.SeekGE(v.seek))
				break
			}
			ok = v.positioned(v.it.Next())
		}
	}
}

func (v *View) scanBackward(e Extent, at kv.Timestamp, hooks ScanHooks, yield func([]byte, Version) bool) {
	value := []byte{}
	for ok := v.positioned(v.it.SeekLT(e.Upper)); ok; {
		v.setCurrentKey()
		var ver Version
		found := false
		newer := false
		// keep remembers the version that the iterator is on, unless it is too new.
		keep := func() {
			if at.Less(decodeSuffix(v.it.Key())) {
				newer = true
				return
			}
			ver = v.read(hooks)
			found = true
			value = append(value[:0], ver.Value...)
			ver.Value = value
		}
		for steps := 0; v.onCurrentKey(ok); steps++ { // from the oldest version on
			if steps == scanSteps {
				if v.onCurrentKey(v.seekInCurrentKey(kv.MaxTimestamp)) {
					keep()
				}
				if newer && v.onCurrentKey(v.seekInCurrentKey(at)) {
					keep()
				}
				ok = v.positioned(v.it.SeekLT(v.seek))
				break
			}
			keep()
			ok = v.positioned(v.it.Prev())
		}
		if newer {
			hooks.newer(v.key)
		}
		if found && !yield(v.key, ver) {
			return
		}
	}
}

// VersionInfos yields every version in span: keys ascending, each newest first.
func (v *View) VersionInfos(span kv.Span) iter.Seq2[[]byte, VersionInfo] {
	return history(v, span, func() VersionInfo {
		length, flags := v.it.Peek()
		return VersionInfo{
			TS:        decodeSuffix(v.it.Key()),
			Tombstone: flags&tombstoneFlag != 0,
			Size:      int64(len(v.key) + keyOverhead + length),
		}
	})
}

// Current returns the whole of the version that VersionInfos has just yielded.
func (v *View) Current() Version { return v.version() }

// History is like VersionInfos, but reads each whole version.
func (v *View) History(span kv.Span) iter.Seq2[[]byte, Version] { return history(v, span, v.version) }

func history[T any](v *View, span kv.Span, read func() T) iter.Seq2[[]byte, T] {
	return func(yield func([]byte, T) bool) {
		if span.Empty() {
			return
		}
		e := UserExtent(span)
		v.bound(e)
		for ok := v.it.SeekGE(e.Lower); v.positioned(ok); ok = v.it.Next() {
			v.setCurrentKey()
			if !yield(v.key, read()) {
				return
			}
		}
	}
}
