package mvcc

import (
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/mvcc/rowcache"
	"github.com/shardd/shardd/store"
)

// View is a view of the engine, with the row cache in front of it. One goroutine uses it.
// Versions that it returns are valid until its next call, and may lack their Writer.
//
// The cache may still have a tombstone that has been collected, which reads as an absent
// key does. Anything else that changes a range's data without updating the cache must
// give the range a new cache generation: a snapshot, a merge, or the collection of a
// range tombstone.
type View struct {
	*store.View
	rows *rowcache.Cache
	// round is the cache's round just before the engine's view was opened.
	round rowcache.Round
	// commits is the count of commits at that time, for the gaps that the view finds.
	commits rowcache.Commits
	scratch []byte
}

// NewView returns a view of the engine as it is now. The caller must close it.
func NewView(engine store.Engine, rows *rowcache.Cache) *View {
	round := rows.Round() // both must come first; see rowcache.Cache.Offer
	commits := rows.Gaps.Commits()
	return &View{View: store.NewView(engine), rows: rows, round: round, commits: commits}
}

// appendRowHeader encodes what precedes a version's value in the row cache.
func appendRowHeader(b []byte, ver *store.Version) []byte {
	b = wire.AppendFixed(b, ver.TS.Oracle)
	b = wire.AppendFixed(b, ver.TS.Logical)
	b = wire.AppendBool(b, ver.Tombstone)
	b = wire.AppendBool(b, ver.Local)
	return wire.AppendBool(b, ver.Expires)
}

// cached returns the newest version of key, if the row cache has it.
func (v *View) cached(gen rowcache.Generation, key []byte) (ver store.Version, ok bool) {
	v.scratch, ok = v.rows.Get(v.scratch[:0], gen, key)
	if !ok {
		return ver, false
	}
	r := wire.NewReader(v.scratch)
	return store.Version{
		TS:        kv.Timestamp{Oracle: kv.OracleTS(r.Fixed()), Logical: r.Fixed()},
		Tombstone: r.Bool(),
		Local:     r.Bool(),
		Expires:   r.Bool(),
		Value:     r.Rest(),
	}, true
}

// stored returns the engine's newest version of key, and offers it to the row cache.
func (v *View) stored(gen rowcache.Generation, key []byte) (store.Version, bool) {
	ver, ok := v.At(key, kv.MaxTimestamp)
	if ok && v.Err() == nil {
		v.scratch = appendRowHeader(v.scratch[:0], &ver)
		v.rows.Offer(v.round, gen, key, v.scratch, ver.Value)
	}
	return ver, ok
}

// newest returns the newest version of key. It may be a tombstone.
func (v *View) newest(gen rowcache.Generation, key []byte) (store.Version, bool) {
	if ver, ok := v.cached(gen, key); ok {
		return ver, true
	}
	return v.stored(gen, key)
}

// version returns the newest version of key up to a timestamp. It may be a tombstone.
func (v *View) version(gen rowcache.Generation, key []byte, at kv.Timestamp) (store.Version, bool) {
	ver, ok := v.newest(gen, key)
	if ok && at.Less(ver.TS) {
		return v.At(key, at)
	}
	return ver, ok
}

// scan yields what version would return for each key in span.
func (v *View) scan(gen rowcache.Generation, span kv.Span, at kv.Timestamp, reverse bool) iter.Seq2[[]byte, store.Version] {
	cached := func(key []byte) (store.Version, bool) { return v.cached(gen, key) }
	return v.ScanCached(store.ScanHooks{Cached: cached}, span, at, reverse)
}

// changes yields what scan would at a timestamp, less some keys that were deleted by after.
func (v *View) changes(gen rowcache.Generation, span kv.Span, after, at kv.Timestamp) iter.Seq2[[]byte, store.Version] {
	scan := &gapScan{view: v, gen: gen, at: at, settled: after}
	return scan.over(span)
}

// Measure returns the size of all versions in span.
func Measure(v *store.View, span kv.Span) (size int64) {
	for _, ver := range v.VersionInfos(span) {
		size += ver.Size
	}
	return size
}
