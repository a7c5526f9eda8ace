package ranges

import (
	"bytes"
	"fmt"

	"github.com/shardd/shardd/internal/kv"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/store"
)

// Garbage is collected through the log, so replicas stay equal:
//
//  1. The leader takes a Mark.
//  2. It waits out the history setting, and any reader pinned below the mark's tick.
//  3. It reads the range, and logs what to delete in as many Collects as it takes.
//
// A key's garbage goes in one entry, so a sweep that stops half way harms nothing.

// Mark tells the age of versions, which their stamps alone do not: all local ones
// up to Stamp had been written when Tick was handed out.
type Mark struct {
	Stamp kv.Timestamp
	Tick  kv.Tick
}

func (m Mark) max(other Mark) Mark { return Mark{m.Stamp.Max(other.Stamp), max(m.Tick, other.Tick)} }

// Collect deletes versions that no read at Mark.Tick or later can see.
type Collect struct {
	Generation kv.Generation
	Mark       Mark
	// Doomed holds packed pairs: an engine key and nil, or the bounds of an extent.
	Doomed []byte
	// Quiet is set if the extents hold only garbage while nothing more is written.
	Quiet bool
	Freed int64
	// Last ends the sweep. It corrects the range's estimates by what the sweep counted.
	Last         bool
	Bytes, Dirty int64
}

func (Collect) kind() kind { return kindCollect }

func (c Collect) check() error {
	r := wire.NewReader(c.Doomed)
	for r.More() {
		r.Bytes()
		r.Bytes()
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("its list of keys: %w", err)
	}
	return nil
}

func (c Collect) apply(b *batch, s *State, e *Effect) error {
	if err := s.Open(c.Generation); err != nil {
		return err
	}
	if c.Quiet && (s.Stamp != c.Mark.Stamp || s.Locked) {
		return ErrStale
	}
	for r := wire.NewReader(c.Doomed); r.More(); {
		if lower, upper := r.Bytes(), r.Bytes(); upper == nil {
			b.writer().Delete(lower)
		} else {
			b.writer().Clear(store.Extent{Lower: lower, Upper: upper})
		}
	}
	s.Swept, e.Reshaped = s.Swept.max(c.Mark), true
	s.Bytes, s.Dirty = max(0, s.Bytes-c.Freed+c.Bytes), max(0, s.Dirty+c.Dirty)
	s.Guessed = s.Guessed && !c.Last
	if c.Last && s.Erasures.Len() > 0 {
		kept := s.Erasures.keep(s.Desc.Span, c.Mark.Stamp)
		s.Erasures.replace(b.writer(), kept)
		s.Erasures, s.Tenure = kept, b.rows.NewTenure()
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

// Sweep gives emit the commands that collect a range's garbage, as a view holds it.
// With a zero mark nothing is garbage, and it only counts.
func Sweep(v *store.View, s *State, mark Mark, emit func(Collect) error) error {
	sw := sweep{mark: mark, erasures: s.Erasures}
	sw.next = Collect{Generation: s.Desc.Generation, Mark: mark, Quiet: s.Stamp == mark.Stamp && !s.Locked}
	for key, ver := range v.Outlines(s.Desc.Span) {
		if !bytes.Equal(key, sw.key) {
			if sw.endKey(); sw.run == nil && len(sw.next.Doomed) >= collectBytes {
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
	sw.next.Last, sw.next.Bytes, sw.next.Dirty = true, sw.bytes-s.Bytes, sw.dirty-s.Dirty
	return sw.flush(v, emit)
}

type sweep struct {
	mark         Mark
	erasures     Erasures
	next         Collect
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

func (sw *sweep) visit(ver store.Outline) {
	size, old := ver.Size, !sw.mark.Stamp.Less(ver.Stamp)
	switch sw.bytes += size; {
	case old && (sw.shadowed || ver.Tombstone || ver.Stamp.Less(sw.erasures.last(sw.key, sw.mark.Stamp))):
		sw.next.Freed += size
		if sw.deadN++; sw.deadN <= extentVersions {
			sw.dead = append(sw.dead, ver.Stamp)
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
		sw.run = &run{start: bytes.Clone(sw.key), offset: len(sw.next.Doomed)}
	}
	switch {
	case sw.run != nil && (sw.run.long || len(sw.next.Doomed)-sw.run.offset > extentBytes):
		sw.run.long, sw.next.Doomed = true, sw.next.Doomed[:sw.run.offset]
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
	sw.next.Doomed = wire.AppendBytes(wire.AppendBytes(sw.next.Doomed, e.Lower), e.Upper)
}

func (sw *sweep) flush(v *store.View, emit func(Collect) error) error {
	if err := v.Err(); err != nil {
		return err
	}
	c := sw.next
	sw.next.Doomed, sw.next.Freed = nil, 0
	return emit(c)
}
