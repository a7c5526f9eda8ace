package store

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
)

// View reads one consistent state of an engine. It belongs to one goroutine, and the bytes that
// it returns are valid until its next call. A failed read looks like a missing key, so the
// caller must not act on any result before Err or Close has returned nil.
type View struct {
	it  Iterator
	err error
	// boundPrefix is set while the iterator's bounds are those of all keys with that first byte.
	boundPrefix byte
	seek, key   []byte   // scratch
	mainFile    majority // of the files that scans have lately found values in
}

// NewView returns a view of the engine as it is now.
func NewView(e Engine) *View { return &View{it: e.NewIter()} }

// Err returns the first fault that a read met.
func (v *View) Err() error { return v.err }

// Steps counts the entries that the engine has passed for the view, even deleted ones.
func (v *View) Steps() int64 { return v.it.Steps() }

// Close frees the view and returns the first fault that a read met.
func (v *View) Close() error { return cmp.Or(v.err, v.it.Close()) }

// Fail records that the value under key could not be read or decoded. It ignores a nil error.
func (v *View) Fail(key []byte, err error) {
	if v.err == nil && err != nil {
		v.err = fmt.Errorf("reading stored key %q: %w", key, err)
	}
}

func (v *View) bound(e Extent) {
	v.boundPrefix = 0
	v.it.SetBounds(e.Lower, e.Upper)
}

// boundByPrefix keeps the bounds if it can, since the engine then seeks on from where it is.
func (v *View) boundByPrefix(prefix byte) {
	if v.boundPrefix != prefix || prefix == 0 {
		v.bound(prefixExtent(prefix))
		v.boundPrefix = prefix
	}
}

// positioned takes the result of a seek or a step, and returns it. It saves the iterator's
// error, which the next seek would clear.
func (v *View) positioned(valid bool) bool {
	if !valid && v.err == nil {
		v.err = v.it.Error()
	}
	return valid
}

func (v *View) value() []byte {
	value, err := v.it.ValueAndErr()
	if err != nil {
		v.Fail(v.it.Key(), err)
	}
	return value
}

// Get returns the record under a key that is not a user key.
func (v *View) Get(key []byte) ([]byte, bool) {
	v.boundByPrefix(key[0])
	if !v.positioned(v.it.SeekPrefixGE(key)) {
		return nil, false
	}
	return v.value(), true
}

// All yields the engine keys and values of an extent. The loop's body must not
// use the view.
func (v *View) All(e Extent) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		v.bound(e)
		for ok := v.it.SeekGE(e.Lower); v.positioned(ok) && yield(v.it.Key(), v.value()); ok = v.it.Next() {
		}
	}
}

// Replicas returns the ranges that have any record of their own here.
func (v *View) Replicas() (ids []kv.RangeID) {
	all := prefixExtent(replicaPrefix)
	v.bound(all)
	for from := all.Lower; v.positioned(v.it.SeekGE(from)); {
		id := kv.RangeID(binary.BigEndian.Uint64(v.it.Key()[1:]))
		ids = append(ids, id)
		from = ReplicaExtent(id).Upper
	}
	return ids
}

// Load decodes the record that Save put under key, and reports whether it exists.
func Load[T any](v *View, key []byte, record *T) bool {
	value, ok := v.Get(key)
	if ok {
		v.Fail(key, wire.Unmarshal(value, record))
	}
	return ok && v.err == nil
}

// Save puts a record under key, as msgpack.
func Save[T any](b Setter, key []byte, record *T) { b.Set(key, wire.Marshal(record), nil) }
