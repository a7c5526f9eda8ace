package mvcc

import (
	"bytes"
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

// A transaction may commit only if nothing that it read has been written since. That is
// checked in two places, both by findConflict: as a one-phase commit or a prewrite applies
// (Batch.Changed), and when a coordinator validates its reads at the commit timestamp
// (Reader.Changed).

// versionSource is the versions of keys as of one timestamp.
type versionSource interface {
	// version returns the newest version of key up to a timestamp.
	version(gen rowcache.Generation, key []byte, at kv.Timestamp) (store.Version, bool)
	// changes yields that version for each key in span, if it is above after. It may yield older
	// ones too.
	changes(gen rowcache.Generation, span kv.Span, after, at kv.Timestamp) iter.Seq2[[]byte, store.Version]
}

// findConflict returns a copy of a key in span that was written or deleted in the
// interval (readTS, through], or nil if there is none.
func findConflict(source versionSource, gen rowcache.Generation, tombstones RangeTombstones, span kv.Span, readTS kv.OracleTS, through kv.Timestamp) []byte {
	after := readTS.Timestamp()
	if key := tombstones.deletedBetween(span, after, through); key != nil {
		return bytes.Clone(key)
	}
	if !span.IsPoint() {
		return firstNewer(source.changes(gen, span, after, through), after)
	}
	if ver, ok := source.version(gen, span.Start, through); ok && after.Less(ver.TS) {
		return bytes.Clone(span.Start)
	}
	return nil
}

// firstNewer returns a copy of the first key with a version above a timestamp. It is a
// function of its own so that only scans pay for the variables that its loop captures.
func firstNewer(versions iter.Seq2[[]byte, store.Version], after kv.Timestamp) []byte {
	for key, ver := range versions {
		if after.Less(ver.TS) {
			return bytes.Clone(key)
		}
	}
	return nil
}

// Changed returns a key in spans that was written after readTS and up to r.At, if any was.
func (r *Reader) Changed(v *View, spans kv.Spans, readTS kv.OracleTS) []byte {
	for _, span := range spans {
		if key := findConflict(v, r.CacheGeneration, r.RangeTombstones, span, readTS, r.At); key != nil {
			return key
		}
	}
	return nil
}

// ChangedInTwoPhases returns a key in spans that a two-phase commit wrote after readTS, if any.
func (r *Reader) ChangedInTwoPhases(v *View, spans kv.Spans, readTS kv.OracleTS) []byte {
	after := readTS.Timestamp()
	for _, span := range spans {
		for part := range v.betweenGaps(r.CacheGeneration, span, after, false) {
			for key, ver := range v.History(part) {
				if !ver.Local && after.Less(ver.TS) {
					return bytes.Clone(key)
				}
			}
		}
	}
	return nil
}

// Changed returns a key in span that has been written after readTS, if any has. The
// batch's own writes count.
func (b *Batch) Changed(gen rowcache.Generation, tombstones RangeTombstones, span kv.Span, readTS kv.OracleTS) []byte {
	return findConflict(b, gen, tombstones, span, readTS, kv.MaxTimestamp)
}
