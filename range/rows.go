package ranges

import (
	"iter"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/rowcache"
	"github.com/shardd/shardd/store"
)

// View is a view of the engine, with the cache of newest versions in front of it.
// Versions that it returns last until its next call, and do not name their writer.
//
// The cache may still have a tombstone that has been collected, which reads as an
// absent key does. Whatever else changes a range's data behind the cache's back, as
// a snapshot, a merge or the end of an erasure does, gives the range a new tenure.
type View struct {
	*store.View
	rows    *rowcache.Cache
	seen    rowcache.Round
	scratch []byte
}

// NewView returns a view of the node's replicas as they are now.
func (m *Machine) NewView() *View { return m.batch.newView() }

func (b *batch) newView() *View {
	v := &View{rows: b.rows, seen: b.rows.Settled()}
	v.View = store.NewView(b.engine)
	return v
}

func appendRow(b []byte, ver *store.Version) []byte {
	b = wire.AppendFixed(wire.AppendFixed(b, ver.TS.Oracle), ver.TS.Logical)
	return wire.AppendBool(wire.AppendBool(b, ver.Tombstone), ver.Local)
}

func (v *View) cached(t rowcache.Generation, key []byte) (ver store.Version, ok bool) {
	if v.scratch, ok = v.rows.Get(v.scratch[:0], t, key); ok {
		r := wire.NewReader(v.scratch)
		ver = store.Version{TS: kv.Timestamp{Oracle: kv.OracleTS(r.Fixed()), Logical: r.Fixed()}, Tombstone: r.Bool(), Local: r.Bool(), Value: r.Rest()}
	}
	return ver, ok
}

// stored returns the engine's newest version of key, and offers it to the cache.
func (v *View) stored(t rowcache.Generation, key []byte) (store.Version, bool) {
	ver, ok := v.At(key, kv.MaxTimestamp)
	if ok && v.Err() == nil {
		v.scratch = appendRow(v.scratch[:0], &ver)
		v.rows.Offer(v.seen, t, key, v.scratch, ver.Value)
	}
	return ver, ok
}

// version returns the newest version of key up to a timestamp.
func (v *View) version(t rowcache.Generation, key []byte, at kv.Timestamp) (store.Version, bool) {
	ver, ok := v.cached(t, key)
	if !ok {
		ver, ok = v.stored(t, key)
	}
	if ok && at.Less(ver.TS) {
		return v.At(key, at)
	}
	return ver, ok
}

// scan yields what version would return for each key in span.
func (v *View) scan(t rowcache.Generation, span kv.Span, at kv.Timestamp, reverse bool) iter.Seq2[[]byte, store.Version] {
	return v.ScanBeside(func(key []byte) (store.Version, bool) { return v.cached(t, key) }, span, at, reverse)
}
