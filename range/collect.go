package ranges

import (
	"bytes"
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/store"
)

// Garbage is collected through the log, so replicas stay equal:
//
//  1. The leader takes a Mark.
//  2. It waits out the history setting, and any reader pinned below the mark's tick.
//  3. It reads the range, and logs what to delete in as many Collects as it takes.
//
// A key's garbage goes in one entry, so a sweep that stops half way harms nothing.

// AgeMark tells the age of versions, which their stamps alone do not: all local ones
// up to Stamp had been written when Tick was handed out.
type AgeMark struct {
	MaxWriteTS kv.Timestamp
	OracleTS   kv.OracleTS
}

func (m AgeMark) max(other AgeMark) AgeMark {
	return AgeMark{m.MaxWriteTS.Max(other.MaxWriteTS), max(m.OracleTS, other.OracleTS)}
}

// GC deletes versions that no read at Mark.Tick or later can see.
type GC struct {
	Generation kv.Generation
	Threshold  AgeMark
	// Garbage holds packed pairs: an engine key and nil, or the bounds of an extent.
	Garbage []byte
	// Quiet is set if the extents hold only garbage while nothing more is written.
	Quiet bool
	Freed int64
	// Last ends the sweep. It corrects the range's estimates by what the sweep counted.
	Last                bool
	Bytes, GarbageBytes int64
}

func (GC) kind() kind { return kindCollect }

func (c GC) check() error {
	r := wire.NewReader(c.Garbage)
	for r.More() {
		r.Bytes()
		r.Bytes()
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("its list of keys: %w", err)
	}
	return nil
}

func (c GC) apply(b *batch, s *State, e *Effect) error {
	if err := s.CheckServing(c.Generation); err != nil {
		return err
	}
	if c.Quiet && (s.MaxWriteTS != c.Threshold.MaxWriteTS || s.Locked) {
		return ErrStale
	}
	for r := wire.NewReader(c.Garbage); r.More(); {
		if lower, upper := r.Bytes(), r.Bytes(); upper == nil {
			b.writer().Delete(lower)
		} else {
			b.writer().Clear(store.Extent{Lower: lower, Upper: upper})
		}
	}
	s.GCThreshold, e.MetadataChanged = s.GCThreshold.max(c.Threshold), true
	s.Bytes, s.GarbageBytes = max(0, s.Bytes-c.Freed+c.Bytes), max(0, s.GarbageBytes+c.GarbageBytes)
	s.SizeEstimated = s.SizeEstimated && !c.Last
	if c.Last && s.RangeTombstones.Len() > 0 {
		kept := s.RangeTombstones.keep(s.Desc.Span, c.Threshold.MaxWriteTS)
		s.RangeTombstones.replace(b.writer(), kept)
		s.RangeTombstones, s.CacheGeneration = kept, b.rows.NewGeneration()
	}
	b.engine.Reclaim(store.UserExtent(s.Desc.Span), c.Freed)
	return nil
}

const (
	collectBytes = 128 << 10
	// Every range deletion slows reads, so one must replace at least this many
	// versions of a key, or this many bytes of a Collect.
	extentVersions = 32
	extentBytes    = 16 << 10
)

// FindGarbage gives emit the commands that collect a range's garbage, as a view holds it.
// With a zero mark nothing is garbage, and it only counts.
func FindGarbage(v *store.View, s *State, mark AgeMark, emit func(GC) error) error {
	sw := sweep{mark: mark, erasures: s.RangeTombstones}
	sw.next = GC{Generation: s.Desc.Generation, Threshold: mark, Quiet: s.MaxWriteTS == mark.MaxWriteTS && !s.Locked}
	for key, ver := range v.VersionInfos(s.Desc.Span) {
		if !bytes.Equal(key, sw.key) {
			sw.endKey()
			if sw.run == nil && len(sw.next.Garbage) >= collectBytes {
				if err := sw.flush(v, emit); err != nil {
					return err
				}
			}
			sw.key, sw.versions, sw.shadowed = append(sw.key[:0], key...), 0, false
		}
		sw.visit(ver)
	}
	sw.endKey()
	sw.endRun(s.Desc.Span.End)
	sw.next.Last, sw.next.Bytes, sw.next.GarbageBytes = true, sw.bytes-s.Bytes, sw.dirty-s.GarbageBytes
	return sw.flush(v, emit)
}

type sweep struct {
	mark         AgeMark
	erasures     RangeTombstones
	next         GC
	bytes, dirty int64 // of all versions, and of the garbage that is too young

	// The key being visited.
	key      []byte
	versions int
	shadowed bool           // a version up to the mark has been met
	dead     []kv.Timestamp // the first few of its oldest versions, all garbage
	deadN    int

	run *run
}

// run is neighbouring keys that are wholly garbage.
type run struct {
	start  []byte
	offset int  // in Doomed
	long   bool // it will be one extent
}

func (sw *sweep) visit(ver store.VersionInfo) {
	size, old := ver.Size, !sw.mark.MaxWriteTS.Less(ver.TS)
	sw.bytes += size
	switch {
	case old && (sw.shadowed || ver.Tombstone || ver.TS.Less(sw.erasures.last(sw.key, sw.mark.MaxWriteTS))):
		sw.next.Freed += size
		sw.deadN++
		if sw.deadN <= extentVersions {
			sw.dead = append(sw.dead, ver.TS)
		}
	case sw.versions > 0 || ver.Tombstone:
		sw.dirty += size
	}
	sw.versions++
	sw.shadowed = sw.shadowed || old
}

func (sw *sweep) endKey() {
	if sw.deadN == 0 || sw.deadN < sw.versions || !sw.next.Quiet {
		sw.endRun(sw.key)
	} else if sw.run == nil {
		sw.run = &run{start: bytes.Clone(sw.key), offset: len(sw.next.Garbage)}
	}
	switch {
	case sw.run != nil && (sw.run.long || len(sw.next.Garbage)-sw.run.offset > extentBytes):
		sw.run.long, sw.next.Garbage = true, sw.next.Garbage[:sw.run.offset]
	case sw.deadN > extentVersions:
		sw.doom(store.VersionExtent(sw.key, sw.dead[0]))
	default:
		for _, stamp := range sw.dead {
			sw.doom(store.Extent{Lower: store.VersionKey(sw.key, stamp)})
		}
	}
	sw.dead, sw.deadN = sw.dead[:0], 0
}

func (sw *sweep) endRun(end []byte) {
	if sw.run != nil && sw.run.long {
		sw.doom(store.UserExtent(kv.Span{Start: sw.run.start, End: end}))
	}
	sw.run = nil
}

func (sw *sweep) doom(e store.Extent) {
	sw.next.Garbage = wire.AppendBytes(wire.AppendBytes(sw.next.Garbage, e.Lower), e.Upper)
}

func (sw *sweep) flush(v *store.View, emit func(GC) error) error {
	if err := v.Err(); err != nil {
		return err
	}
	c := sw.next
	sw.next.Garbage, sw.next.Freed = nil, 0
	return emit(c)
}
