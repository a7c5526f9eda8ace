package ranges

import (
	"fmt"

	"github.com/shardd/shardd/internal/base/kv"
	"github.com/shardd/shardd/internal/base/wire"
	"github.com/shardd/shardd/internal/raftcmd"
	"github.com/shardd/shardd/store"
)

// Garbage is collected through the log, so that replicas stay equal:
//
//  1. The leader takes an AgeMark, as its pending GC threshold.
//  2. It waits out the history setting, and any protected timestamp below the mark.
//  3. It makes a pass over the range with FindGarbage, and logs what to delete in as many
//     GC commands as that takes.
//
// All of a key's garbage goes in one command, so a pass that stops half way harms nothing.

// AgeMark relates a range's own timestamps to the oracle's. A leader counts timestamps up
// without asking the oracle, so they alone do not tell how old a version is. The mark says
// that every such version up to MaxWriteTS had been written when OracleTS was handed out.
type AgeMark struct {
	MaxWriteTS kv.Timestamp
	OracleTS   kv.OracleTS
}

func (m AgeMark) max(other AgeMark) AgeMark {
	return AgeMark{MaxWriteTS: m.MaxWriteTS.Max(other.MaxWriteTS), OracleTS: max(m.OracleTS, other.OracleTS)}
}

// GC deletes versions that no read at Threshold.OracleTS or later can see.
type GC struct {
	Generation kv.Generation
	Threshold  AgeMark
	// Garbage holds packed pairs: an engine key and nil, or the bounds of an extent.
	Garbage []byte
	// Quiet is set if the range had no locks and no write above the threshold. Extents may
	// then span many keys, so the command is refused if anything has been written since.
	Quiet bool
	// Freed is the size of the versions that the command deletes.
	Freed int64
	// Last is set on the last command of a pass.
	Last bool
	// Bytes and GarbageBytes are set with Last. They are added to the range's fields of the
	// same names, to correct those by what the pass counted.
	Bytes, GarbageBytes int64
}

// Kind implements raftcmd.Command.
func (GC) Kind() raftcmd.Kind { return raftcmd.GC }

// Validate returns an error unless Garbage consists of whole pairs.
func (c GC) Validate() error {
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

func (c GC) apply(b *Batch, s *State, out *Outcome) error {
	if err := s.CheckServing(c.Generation); err != nil {
		return err
	}
	if c.Quiet && (s.MaxWriteTS != c.Threshold.MaxWriteTS || s.Locked) {
		return ErrStale
	}
	for r := wire.NewReader(c.Garbage); r.More(); {
		extent := store.Extent{Lower: r.Bytes(), Upper: r.Bytes()}
		if extent.Upper == nil {
			b.Writer().Delete(extent.Lower)
		} else {
			b.Writer().Clear(extent)
		}
	}
	s.GCThreshold = s.GCThreshold.max(c.Threshold)
	s.Bytes = max(0, s.Bytes-c.Freed+c.Bytes)
	s.GarbageBytes = max(0, s.GarbageBytes+c.GarbageBytes)
	out.MetadataChanged = true
	if c.Last {
		s.SizeEstimated = false
		out.Collected = true
	}
	if c.Last && s.RangeTombstones.Len() > 0 {
		// The pass has deleted all that the old range tombstones hid, so they can go too.
		// The row cache may still hold such versions, and so starts a new generation.
		s.RangeTombstones.Delete(b.Writer())
		s.RangeTombstones = s.RangeTombstones.Clip(s.Desc.Span).Above(c.Threshold.MaxWriteTS)
		s.RangeTombstones.Save(b.Writer())
		s.CacheGeneration = b.rows.NewGeneration()
	}
	b.engine.Reclaim(store.UserExtent(s.Desc.Span), c.Freed)
	return nil
}
